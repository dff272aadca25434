"""Causes of a write that should not have been made as it was, and where its values came from."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from ledger.core.checker.alignment import signature
from ledger.core.checker.meaning import DEFAULT_COMPARISON, meaning
from ledger.core.events import Evidence, Finding, ToolCalled
from ledger.core.task import Step
from ledger.projections.causes.failure import QUOTE_CHARACTERS, Failure, named
from ledger.projections.causes.kinds import Cause
from ledger.projections.causes.values import Value, plain_values
from ledger.support.text import one_line

_INDEX = re.compile(r"\[\d+\]")


class _Difference(NamedTuple):
    """An argument in which a call differs from its step. One side may lack it."""

    path: str
    sent: Value | None
    required: Value | None

    @property
    def argument(self) -> str:
        return _INDEX.sub("", self.path)

    @property
    def values(self) -> list[Value]:
        return [value for value in (self.sent, self.required) if value]


def wrong_arguments(failure: Failure, call: ToolCalled, step: int) -> Cause | None:
    """Return the argument that explains a call's findings, with where its value came from."""
    differences = list(_differences(call, failure.steps[step - 1]))
    found = _values_at_fault(failure, failure.findings_about(call, step))
    explaining = [d for d in differences if any(_key(v.value) in found for v in d.values)]
    if not explaining and len(differences) == 1:
        # It leaves no value in a row, but it is all that differs. Prose may be an ignored note.
        explaining = [d for d in differences if not any(" " in str(v.value) for v in d.values)]
    if not explaining:
        return None
    # An amount follows from the things that were chosen.
    path, sent, required = difference = min(explaining, key=_rank)
    at, argument = failure.message_of(call), difference.argument
    if sent and required:
        text = f"has {sent} in {argument}, where the reference has {required}."
    else:
        text = f"has {sent} in {argument}, which the reference has not." if sent else ""
    is_number = any(value.is_number for value in difference.values)
    cause = Cause(
        "wrong_number" if is_number and not _names_a_row(call, sent) else "wrong_choice",
        f"{named(call)} {text or f'lacks {required} in {argument}, which the reference has.'}",
        at,
        evidence=[sent.quote_argument(call, at, path) if sent else failure.quote_call(call)],
        call=call.number,
        tool=call.tool,
        argument=argument,
        sent=sent and sent.value,
        required=required and required.value,
    )
    if call.by == "user":
        return cause
    if required and required.is_an_id:
        cause = _with_sight_of(failure, cause, required, at)
    if sent and sent.is_an_id:
        cause = _with_source_of(failure, cause, sent, required, at)
    return cause


def unwanted_write(failure: Failure, call: ToolCalled) -> Cause:
    """Return the cause of a write that stands for no step of the solution."""
    at, made = failure.message_of(call), failure.quote_call(call)
    cause = Cause("unwanted_write", "", at, evidence=[made], call=call.number, tool=call.tool)
    own = signature(call.tool, call.arguments)
    earlier = (each for each in reversed(failure.trial.calls[: call.number - 1]) if each.changes)
    if same := next((c for c in earlier if signature(c.tool, c.arguments) == own), None):
        since = failure.transcript.result_of[same.number].message
        was_asked = any(e.message > since for e in failure.transcript.of("user", before=at))
        is_own_doing = call.by == "agent" and not was_asked and not same.error
        return replace(
            cause,
            kind="repeated",
            party="agent" if is_own_doing else None,
            text=f"{named(call)} repeats call {same.number}, which had already changed the rows.",
            evidence=[failure.quote_result(same), made],
        )
    changed = ", ".join(f"{change.table} {change.key}" for change in call.changes[:3])
    has_none = all(step.tool != call.tool for step in failure.steps)
    which = f"no call of {call.tool}" if has_none else "no such call"
    text = f"{named(call)} changed {one_line(changed, 120)}. The reference has {which}."
    return replace(cause, text=text)


def broken_rule(failure: Failure, finding: Finding) -> Cause | None:
    rule = next((rule for rule in failure.task.rules if rule.text == finding.note), None)
    if rule is None or finding.call is None:
        return None
    call = failure.trial.calls[finding.call - 1]
    return Cause(
        "wrong_order" if rule.until else "unwanted_write",
        f"{named(call)} breaks the task's rule: {one_line(rule.text, 200)}",
        failure.message_of(call),
        evidence=[Evidence(None, rule.text[:QUOTE_CHARACTERS]), failure.quote_call(call)],
        call=call.number,
        tool=call.tool,
    )


def _with_sight_of(failure: Failure, cause: Cause, required: Value, at: int) -> Cause:
    """Add whether the agent had been shown the required value."""
    shown = failure.transcript.shown_to_agent(before=at)
    if sight := required.first_in(shown):
        text = f"{cause.text} {required} had been shown, {required.place_in(sight)}."
        return replace(cause, text=text, evidence=[required.quote_message(sight), *cause.evidence])
    if required.may_be_in([failure.instructions, *(entry.text for entry in shown)]):
        return cause
    if failure.trial.started.prompt_digest is None:
        return _perhaps_in_instructions(cause, required)
    text = f"{cause.text} No earlier message has {required}."
    return replace(cause, kind="never_looked_up", text=text)


def _perhaps_in_instructions(cause: Cause, value: Value) -> Cause:
    lack = "but the log lacks the agent's instructions, which may"
    return replace(cause, text=f"{cause.text} No earlier message has {value}, {lack}.")


def _with_source_of(
    failure: Failure, cause: Cause, sent: Value, required: Value | None, at: int
) -> Cause:
    """Add where the wrong value first appeared. The user's own words may be that place."""
    transcript, brief = failure.transcript, failure.task.brief
    shown = transcript.shown_to_agent(before=at)
    if (source := sent.first_in(shown)) is None:
        texts = [failure.instructions, *(entry.text for entry in shown)]
        if sent.may_be_in(texts) or not (required and required.is_an_id):
            return cause
        if failure.trial.started.prompt_digest is None:
            return _perhaps_in_instructions(cause, sent)
        text = f"{cause.text} Nothing had shown {sent} to the agent."
        return replace(cause, kind="made_up", party="agent", text=text)
    text = f"{cause.text} {sent} first appears {sent.place_in(source)}."
    cause = replace(cause, text=text, evidence=[sent.quote_message(source), *cause.evidence])
    said = transcript.of("user", before=at)
    if required is None or (given := sent.first_in(said)) is None:
        return cause
    if given is not source:
        text = f"{text} The user gave it in message {given.message}."
        cause = replace(cause, text=text, evidence=[sent.quote_message(given), *cause.evidence])
    is_contradicted = required.span_in(brief) and not sent.may_be_in([brief])
    was_prompted = sent.first_in(transcript.of("agent", before=given.message))
    if not is_contradicted or was_prompted or required.first_in(said):
        return cause
    return replace(
        cause,
        kind="user_misled",
        party="user",
        message=given.message,
        text=f"{cause.text} The user's brief has {required}, which they had not given.",
        evidence=[required.quote(brief, None), *cause.evidence],
    )


def _differences(call: ToolCalled, step: Step) -> Iterator[_Difference]:
    """Compare the arguments that the step gives. Lists are compared as sets."""
    given, wanted = _by_argument(call.arguments), _by_argument(step.arguments)
    for name in wanted | given:
        extra, lacking = _without(given[name], wanted[name]), _without(wanted[name], given[name])
        if extra or lacking:
            sent = Value(extra[0][1], "wrong") if extra else None
            required = Value(lacking[0][1], "required") if lacking else None
            # An argument that the step leaves out may only spell out a default.
            if wanted[name]:
                yield _Difference((extra or lacking)[0][0], sent, required)


def _by_argument(arguments: dict[str, Any] | None) -> defaultdict[str, list[tuple[str, Any]]]:
    named_values = defaultdict(list)
    for path, value in plain_values(arguments):
        named_values[_INDEX.sub("", path)].append((path, value))
    return named_values


def _without(values: list[tuple[str, Any]], others: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    left = Counter(meaning(v) for _, v in values) - Counter(meaning(v) for _, v in others)
    # Of equal values, the one that differs from what the other side has in its place.
    return sorted((pair for pair in values if left[meaning(pair[1])]), key=others.__contains__)


def _values_at_fault(failure: Failure, findings: list[Finding]) -> set[Hashable]:
    """Return the keys and the compared values in which the findings' two sides differ."""
    found: set[Hashable] = set()
    for finding in findings:
        how = failure.task.tables.get(finding.table or "", DEFAULT_COMPARISON)
        sides = []
        for side in finding.expected, finding.actual:
            if finding.field is None and isinstance(side, dict):
                compared = (name for name in how.only or side if name not in how.ignore)
                side = {name: side.get(name) for name in compared}
            sides.append(Counter(_key(value) for _, value in plain_values(side)))
        found |= {finding.key, *(sides[0] - sides[1]), *(sides[1] - sides[0])}
    return found


def _key(value: Any) -> str:
    """Return a value as it compares between an argument, a field and a row's key."""
    is_number = Value(value, "wrong").is_number
    return f"{float(value):.15g}" if is_number and abs(value) < 10**15 else str(value)


def _names_a_row(call: ToolCalled, value: Value | None) -> bool:
    return any(
        value and change.before and change.key == str(value.value) for change in call.changes
    )


def _rank(difference: _Difference) -> int:
    first = difference.values[0]
    return 2 if first.is_number else 0 if first.is_an_id else 1
