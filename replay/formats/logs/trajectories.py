"""Reading a trajectory in Harbor's Agent Trajectory Interchange Format."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from ledger.replay.formats.logs.blocks import result_content
from ledger.replay.formats.logs.bodies import at_list_price, read_usage
from ledger.replay.formats.logs.conversation import (
    CallResult,
    Conversation,
    LoggedCall,
    Turn,
    call_answered_by,
)
from ledger.replay.formats.logs.dialects import read_messages
from ledger.replay.formats.logs.loose_json import fields_of, first_of, is_set
from ledger.run.models.base import Spent


def is_trajectory(document: object) -> bool:
    return str(fields_of(document).get("schema_version")).upper().startswith("ATIF")


def read_trajectory(document: Any) -> Conversation:
    """Read one trajectory. Raises `AttributeError`, `LookupError` or `TypeError` if malformed."""
    given = fields_of(document)
    agent, extra = fields_of(given.get("agent")), fields_of(given.get("extra"))
    # Only in Ledger's own export do these keys have a known meaning.
    own = extra if "trial" in extra else {}
    found = Conversation(
        id=str(first_of(given, "trajectory_id", "session_id") or ""),
        task=str(own.get("task", "")),
        agent=str(first_of(agent, "model_name", "name") or ""),
        ended="finished" if own else None,
        source_passed=own.get("passed"),
    )
    if (ended := str(extra.get("ended", "finished")).lower()) == "error":
        found.unseen.append("it ended in an error")
    elif own and ended != "finished":
        found.ended = "turn_limit"
    elif ended not in ("finished", "completed", "success"):
        found.unseen.append(f"it ended as {ended[:80]!r}, which may have cut it short")
    embedded = {
        first_of(fields_of(each), "trajectory_id", "session_id"): each
        for each in given.get("subagent_trajectories", ())
    }
    steps = list(map(fields_of, given["steps"]))
    numbers = [step["step_id"] for step in steps if "step_id" in step]
    if numbers != list(range(1, len(numbers) + 1)):
        found.unseen.append("its steps are not numbered 1, 2, 3 and so on: some are missing")
    if len(steps) < fields_of(given.get("final_metrics")).get("total_steps", 0):
        found.unseen.append("it has fewer steps than its `total_steps`")
    for step in steps:
        _add_step(found, step, embedded)
    if "continued_trajectory_ref" in given or any(s.get("is_copied_context") for s in steps):
        found.unseen.append("the trajectory is one part of several")
    if embedded:
        found.unseen.append("no call refers to one of its sub-agents' trajectories")
    return found


def _add_step(found: Conversation, step: dict[str, Any], embedded: dict[Any, Any]) -> None:
    message = {**step, "role": step["source"], "content": step.get("message")}
    reading = read_messages([message])
    found.unseen += reading.unseen + [f"a step's source is {r!r}" for r in reading.strange_roles]
    found.turns += reading.turns
    calls = [call for turn in reading.turns for call in turn.calls]
    for read, listed in zip(calls, step.get("tool_calls", ()), strict=False):
        read.arguments = fields_of(listed.get("extra")).get("raw", read.arguments)
    for given in map(fields_of, fields_of(step.get("observation")).get("results", ())):
        extra = fields_of(given.get("extra"))
        # An error that changed rows, such as a timeout after the write, was no refusal.
        failed = is_set(first_of(extra, "error", "is_error")) and not extra.get("changes")
        content = result_content(given.get("content"))
        result = CallResult(content, failed, given.get("source_call_id", ""))
        call = call_answered_by(result, calls)
        inner = list(_delegated(found, given, embedded))
        if call is not None:
            calls.remove(call)
            call.result, call.inner = result, inner
            call.delegates = "subagent_trajectory_ref" in given
        elif inner:
            found.turns.append(Turn("assistant", calls=inner))
        elif step["source"] == "agent" and (result.call_id or not step.get("tool_calls")):
            found.unseen.append(f"step {step.get('step_id')} has a result, and lacks its call")
    metrics = fields_of(step.get("metrics"))
    if usage := read_usage(metrics):
        spent = at_list_price(Spent(usage, 0, step.get("model_name", found.agent)))
        stated = metrics.get("cost_usd")
        found.spent.append(spent if stated is None else replace(spent, cost=Decimal(stated)))


def _delegated(
    found: Conversation, result: dict[str, Any], embedded: dict[Any, Any]
) -> Iterator[LoggedCall]:
    for reference in map(fields_of, result.get("subagent_trajectory_ref", ())):
        name = first_of(reference, "trajectory_id", "session_id")
        if (trajectory := embedded.pop(name, None)) is None:
            found.unseen.append(f"the trajectory of the sub-agent {name} is not in this file")
            continue
        other = read_trajectory(trajectory)
        found.unseen += other.unseen
        found.spent += other.spent
        yield from (call for turn in other.turns for call in turn.calls)
