"""The extension point for guards that wrap a call, hide tools or remind the agent."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from ledger.core.events import Call, Event, GuardDecided, ToolCalled
from ledger.core.rows import Rows
from ledger.core.suite import Suite, ToolSchema
from ledger.core.trial import Trial
from ledger.support.errors import LedgerError, did_you_mean
from ledger.support.registry import Registry

Proceed = Callable[[], Awaitable[ToolCalled]]
Approver = Callable[["HeldCall"], Awaitable[tuple[bool, str]]]
"""Whether the call may go ahead, and why."""


class HeldCall(NamedTuple):
    """All that a guard gets to see."""

    call: Call
    number: int
    trial: Trial
    policy: str
    tools: Sequence[ToolSchema]
    arguments: dict[str, Any] | None
    start: Rows
    timeout: float
    record: Callable[[Event], None]
    withhold: Callable[[str], ToolCalled]
    approver: Approver
    flush: Callable[[], Awaitable[None]]


class Guard:
    forms: Sequence[str] = ("",)
    """What may follow its name: nothing, ":TOOL,…", or either."""
    depth = 0
    """Deeper guards stand nearer to the tools. Those of one depth go by name."""
    asks_approver = False

    name = ""
    tools: frozenset[str] = frozenset()
    """Those that follow its name in `--guard`. Ledger sets both."""

    def hides(self, tool: str) -> bool:
        return False

    def check(self, suite: Suite) -> None:
        """Raise `LedgerError` if it could never act, which would pass for having no effect."""
        known = {tool.name for backend in suite.backends.values() for tool in backend.schemas}
        if unknown := sorted(self.tools - known):
            hint = did_you_mean(unknown[0], known)
            raise LedgerError(f"--guard: {suite.name} has no tool {unknown[0]!r}; {hint}")

    async def call(self, held: HeldCall, proceed: Proceed) -> ToolCalled:
        """Return the outcome of a call. Each `await proceed()` makes the call once."""
        return await proceed()

    def reminder(self, trial: Trial) -> str | None:
        """What to tell an agent that is about to finish. It gets one more turn for it, once."""
        return None

    def refuse(self, held: HeldCall, error: str, reason: str = "") -> ToolCalled:
        """The outcome of a call that it keeps from its tool. The agent reads `error`."""
        if self.decision(held.trial, held.number) is None:
            held.record(GuardDecided(self.name, "refused", held.number, reason))
        return held.withhold(error)

    def decision(self, trial: Trial, call: int | None = None) -> GuardDecided | None:
        """What it has already recorded, as in a trial that is being resumed."""
        made = (event for event in trial.events if isinstance(event, GuardDecided))
        return next((each for each in made if (each.guard, each.call) == (self.name, call)), None)


GUARDS = Registry("ledger.guards", Guard)
