"""A user's function as a guard: loading it, and asking it where it cannot hang the run."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from ledger.core.events import ToolCalled
from ledger.core.guarding import (
    GuardError,
    GuardFunction,
    TrialRows,
    checked_guard,
    conversation,
    decide,
)
from ledger.core.rows import Tables
from ledger.run.guards.guard import Guard, HeldCall, Proceed
from ledger.run.stopping import TrialStopped
from ledger.support.errors import LedgerError
from ledger.support.user_code import load_object
from ledger.support.watchdog.job import ThreadJob, Threads

T = TypeVar("T")

PREFIX = "python:"
MOST_SECONDS = 30.0
"""For one decision, unless `--timeout` is shorter."""
# Most guards have answered by then, which spares the event loop a round.
_SECONDS_BLOCKED = 0.005

_threads = Threads("ledger-guards")
_given: dict[str, GuardFunction] = {}


def name_guard(function: GuardFunction, name: str) -> str:
    """Return a `--guard` value by which this process finds a function that was given as such."""
    _given[PREFIX + name] = checked_guard(function, name)
    return PREFIX + name


def load_guard(spec: str) -> GuardFunction:
    if not spec.startswith(PREFIX):
        raise LedgerError(
            f"--guard {spec} needs a live trial; here give a function, as python:module:object"
        )
    return _given.get(spec) or checked_guard(load_object(spec.removeprefix(PREFIX)), spec)


class HungError(GuardError):
    """A guard did not return in time."""


def within(seconds: float, work: Callable[[], T]) -> T:
    """Return the result of a guard's work, done on another thread. Raises what it raises."""
    job = _threads.start(work)
    job.block_for(seconds)
    result: T = _outcome(job, seconds)
    return result


def _outcome(job: ThreadJob, seconds: float) -> T:  # type: ignore[type-var]
    if not job.done:
        job.abandon()
        raise HungError(f"the guard did not return within {seconds:g} s")
    if job.error is not None:
        raise job.error
    result: T = job.result
    return result


class FunctionGuard(Guard):
    # Outermost, so that no approver is asked about a call that the policy forbids.
    depth = -1

    def __init__(self, spec: str) -> None:
        self.name, self._function = spec, load_guard(spec)

    async def call(self, held: HeldCall, proceed: Proceed) -> ToolCalled:
        # A call whose arguments cannot be read never reaches a tool.
        if held.arguments is None or (reason := await self._reason(held)) is None:
            return await proceed()
        return self.refuse(held, f"Error: {reason}", reason)

    async def _reason(self, held: HeldCall) -> str | None:
        tables = Tables(held.start)
        for made in held.trial.calls:
            tables.apply(made.changes)
        seen = TrialRows(tables, held.start), conversation(held.policy, held.trial.events)
        job = _threads.start(
            partial(decide, self._function, held.call.tool, held.arguments or {}, *seen)
        )
        seconds = min(held.timeout, MOST_SECONDS)
        try:
            job.block_for(_SECONDS_BLOCKED)
            await job.wait(seconds)
            reason: str | None = _outcome(job, seconds)
        except GuardError as error:
            raise TrialStopped("error", str(error)) from error
        finally:
            job.abandon()
        return reason
