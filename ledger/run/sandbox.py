"""One live trial: the only place where calls are executed and events are made."""

from collections.abc import Sequence
from itertools import starmap
from typing import Any, NamedTuple, cast

import anyio.lowlevel
from msgspec.structs import replace

from ledger.core.checker import grade
from ledger.core.events import (
    AssertionChecked,
    Call,
    Event,
    ToolCalled,
    TrialEnded,
    TrialGraded,
    TrialStarted,
)
from ledger.core.rows import Actor
from ledger.core.store.chain import Entry, Stream, as_stored, stored_body
from ledger.core.store.event_store import Store
from ledger.core.suite import Environment, KeepsSecrets, LooksOutside, Outcome
from ledger.core.task import Task
from ledger.core.trial import Trial
from ledger.run.case import Case, call_as, holds
from ledger.run.writer import Writer
from ledger.support.values import parse

MAX_ARGUMENT_CHARACTERS = 1_000_000


def read_arguments(raw: str) -> dict[str, Any]:
    """Read a call's arguments. Raises `ValueError` unless they are a JSON object, or empty."""
    if len(raw) > MAX_ARGUMENT_CHARACTERS:
        raise ValueError(f"longer than {MAX_ARGUMENT_CHARACTERS:,} characters")
    arguments = parse(raw) if raw.strip() else {}
    if not isinstance(arguments, dict):
        raise ValueError("they must be a JSON object")
    return arguments


def readable_arguments(raw: str) -> dict[str, Any] | None:
    try:
        return read_arguments(raw)
    except ValueError:
        return None


async def dispatch(
    environment: Environment, call: Call, number: int, by: Actor = "agent"
) -> ToolCalled:
    """Execute one call."""
    arguments = None
    try:
        arguments = read_arguments(call.raw)
    except ValueError as error:
        outcome = Outcome(f"Error: cannot read the arguments: {error}", error=True)
    else:
        # A second copy, so that the tool cannot edit what the event holds.
        is_nested = "[" in call.raw or call.raw.count("{") > 1
        own = read_arguments(call.raw) if is_nested else arguments.copy()
        outcome = await call_as(by, environment, call.tool, own)
    result, failed, changes = outcome
    return ToolCalled(
        number, call.id, call.tool, call.raw, arguments, result, failed, tuple(changes), by=by
    )


class Played(NamedTuple):
    """Calls that were executed outside any trial, and what held after them."""

    calls: Sequence[ToolCalled] = ()
    asserted: Sequence[AssertionChecked] = ()

    def as_trial(self, started: TrialStarted, *last_words: Event) -> Trial:
        trial = Trial("", started)
        for event in (*self.calls, *last_words, *self.asserted, TrialEnded("finished")):
            trial.apply(event)
        return trial


def checked(environment: Environment, task: Task) -> list[AssertionChecked]:
    return [AssertionChecked(each.text, holds(environment, each)) for each in task.assertions]


def withheld(call: Call, number: int, error: str) -> ToolCalled:
    """A call that a fault or a guard kept from its tool."""
    arguments = readable_arguments(call.raw)
    return ToolCalled(number, call.id, call.tool, call.raw, arguments, error, True, (), "call")


def is_kept(environment: Environment, recorded: ToolCalled) -> bool:
    """Return whether a recorded call stands as it is, because it read something outside."""
    return recorded.by == "agent" and looks_outside(environment, recorded.tool)


def looks_outside(environment: Environment, tool: str) -> bool:
    """Return whether a tool reads something that is no part of the trial, such as an API."""
    # Not `isinstance`, which is slow for a protocol, and this is asked of every call.
    can_tell = hasattr(environment, "keeps_result")
    return can_tell and cast(LooksOutside, environment).keeps_result(tool)


async def dispatch_again(environment: Environment, recorded: ToolCalled) -> ToolCalled:
    """Execute a recorded call, with whatever a fault or a guard did to it then."""
    if recorded.intercepted == "call" or is_kept(environment, recorded):
        return recorded
    again = await dispatch(environment, recorded.call, recorded.number, recorded.by)
    return replace(recorded, changes=again.changes) if recorded.intercepted else again


class Sandbox:
    """A trial's stream while it grows."""

    def __init__(self, case: Case, trial: Trial, stream: Stream, writer: Writer) -> None:
        self.case = case
        self.trial = trial
        self.stream = stream
        self.secrets: KeepsSecrets | None = None
        self._writer = writer
        self._waiting: list[tuple[str, bytes]] = []
        """Topics and bodies. They are hashed at the commit, since that is quicker together."""

    @classmethod
    def start(cls, case: Case, trial_id: str, started: TrialStarted, writer: Writer) -> "Sandbox":
        sandbox = cls(case, Trial(trial_id, started), Stream(trial_id), writer)
        sandbox._waiting.append((TrialStarted.__name__, stored_body(started)))
        return sandbox

    def record(self, event: Event) -> None:
        folded, body = (
            as_stored(event) if isinstance(event, ToolCalled) else (event, stored_body(event))
        )
        if self.secrets is not None:
            body = stored_body(self.secrets.concealed(event))
            if isinstance(event, ToolCalled):
                folded = replace(folded, result=self.secrets.as_answered(event.result))
        self.trial.apply(folded)
        self._waiting.append((type(event).__name__, body))

    @property
    def waiting(self) -> int:
        """How many events are not durable yet."""
        return len(self._waiting)

    async def flush(self) -> None:
        """Make every event durable. Done before anyone outside sees anything."""
        if self._waiting:
            await self._writer.commit(self._take_waiting())
        else:
            await anyio.lowlevel.checkpoint_if_cancelled()

    async def save(self) -> None:
        """Flush every event, even in a trial that is being cancelled."""
        with anyio.CancelScope(shield=True):
            await self.flush()

    def claim(self, store: Store) -> None:
        """Commit apart from other trials. Raises `ConflictError` if another process came first."""
        store.append(self._take_waiting())

    async def grade(self) -> TrialGraded:
        graded = grade(self.case.task, self.trial)
        self.record(graded)
        await self.save()
        return graded

    def _take_waiting(self) -> list[Entry]:
        waiting, self._waiting = self._waiting, []
        return list(starmap(self.stream.add_encoded, waiting))
