"""The order of a trial: who speaks next, when calls run, and when it ends.

Every decision follows from the events so far, so a trial can be taken up at any of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, cast

from ledger.core.checker.meaning import row_meaning
from ledger.core.events import (
    AgentGreeted,
    AgentSaid,
    Call,
    Ending,
    ToolCalled,
    TrialEnded,
    UserActed,
    UserSaid,
)
from ledger.core.rows import Actor
from ledger.core.suite import Dialogue, Environment, KeepsSecrets
from ledger.core.task import Comparison
from ledger.core.trial import Trial
from ledger.run.sandbox import Sandbox, checked, dispatch, dispatch_again
from ledger.run.stopping import PausedError, TrialStopped
from ledger.support.errors import LedgerError
from ledger.support.log import current_call
from ledger.support.secrets import without_secrets

CALLED_END_TURN_TOOL = "the agent called the end-turn tool"
USER_RAN_OUT = "the user had no replies left"
_UNWATCHED_EVENTS = 64


class Agent(Protocol):
    async def turn(self, conversation: "Conversation") -> AgentSaid: ...


class User(Protocol):
    async def reply(self, sandbox: Sandbox) -> UserSaid | UserActed | None:
        """The opening, an answer, or calls to make before it; `None` to leave."""


class Oversight(Protocol):
    """Guards and faults."""

    async def call(self, conversation: "Conversation", call: Call, number: int) -> ToolCalled: ...

    def holds_back_the_end(self, sandbox: Sandbox) -> bool:
        """Return whether a guard gave the agent another turn. Its reminder is already recorded."""

    def has_checked(self, sandbox: Sandbox) -> bool:
        """Return whether a guard has reminded the agent, whose next reply is then its last."""


class Limits(NamedTuple):
    turns: int
    calls: int


@dataclass
class Conversation:
    sandbox: Sandbox
    environment: Environment
    user: User
    limits: Limits
    seed: str
    oversight: Oversight | None = None
    is_unwatched: bool = False
    """A script costs nothing to play again, so its turns need no commit each."""

    def __post_init__(self) -> None:
        # Not `isinstance`, which is slow for a protocol.
        if hasattr(self.environment, "as_answered"):
            self.sandbox.secrets = cast(KeepsSecrets, self.environment)

    async def play(self, agent: Agent) -> None:
        await self._restore()
        greeting = self.sandbox.case.dialogue.greeting
        if greeting and not self.sandbox.trial.events:
            self.sandbox.record(AgentGreeted(greeting))
        await self.advance()
        while self.sandbox.trial.ended is None:
            try:
                turn = await agent.turn(self)
            except TrialStopped:
                # An agent that owns its loop may raise because a limit ended the trial under it.
                if self.sandbox.trial.ended is None:
                    self.check_assertions()
                    raise
            else:
                await self.take(turn)

    def check_assertions(self) -> None:
        if not self.sandbox.trial.asserted:
            for event in checked(self.environment, self.sandbox.case.task):
                self.sandbox.record(event)

    async def take(self, turn: AgentSaid) -> Sequence[ToolCalled]:
        """Record a turn, and go on until the agent is next to speak. Gives the turn's results."""
        trial = self.sandbox.trial
        made = len(trial.calls)
        if trial.ended is None:
            self.sandbox.record(turn)
            await self.advance()
        return [call for call in trial.calls[made:] if call.by == "agent"]

    def end(self, reason: Ending, detail: str = "") -> None:
        if self.sandbox.trial.ended is None:
            self.check_assertions()
            self.sandbox.record(TrialEnded(reason, detail))

    def finish(self, detail: str = "") -> None:
        """End the trial as finished, unless a guard first gives the agent another turn."""
        trial, oversight = self.sandbox.trial, self.oversight
        may_go_on = (
            trial.ended is None and not trial.pending and len(trial.turns) < self.limits.turns
        )
        if not (may_go_on and oversight and oversight.holds_back_the_end(self.sandbox)):
            self.end("finished", detail)

    async def advance(self) -> None:
        sandbox, trial, dialogue = self.sandbox, self.sandbox.trial, self.sandbox.case.dialogue
        if (why := _closing(dialogue, trial)) is not None:
            self.finish(why)
        while trial.ended is None:
            if trial.pending or trial.user_pending:
                await self._next_call()
            elif dialogue.referee and (ruled := dialogue.referee(trial, self.limits.turns)):
                if ruled.reason == "finished":
                    self.finish(ruled.detail)
                    break
                self.end(ruled.reason, ruled.detail)
            elif trial.awaits_user and not dialogue.solo:
                if not await self._hear_the_user():
                    self.finish()
                    break
            else:
                break
        if len(trial.turns) >= self.limits.turns:
            self.end("turn_limit")
        if trial.ended is None and not (self.is_unwatched and sandbox.waiting < _UNWATCHED_EVENTS):
            await sandbox.flush()

    async def _hear_the_user(self) -> bool:
        """Record the user's next turn, and return `False` if they have left."""
        sandbox, trial = self.sandbox, self.sandbox.trial
        left = bool(trial.user_turns) and trial.user_turns[-1].final
        left = left or bool(self.oversight and self.oversight.has_checked(sandbox))
        if (said := None if left else await self.user.reply(sandbox)) is not None:
            sandbox.record(said)
        return said is not None

    async def _next_call(self) -> None:
        trial, most = self.sandbox.trial, self.limits.calls
        by: Actor = "agent" if trial.pending else "user"
        if len(trial.calls) < most or sum(call.by == by for call in trial.calls) < most:
            self.sandbox.record(await self._call((trial.pending or trial.user_pending)[0], by))
        elif by == "agent":
            self.end("call_limit")
        else:
            raise TrialStopped("error", f"the user made {most} calls, and wanted more")

    async def _restore(self) -> None:
        """Bring a fresh environment to where an interrupted trial stood."""
        for recorded in self.sandbox.trial.calls:
            again = await dispatch_again(self.environment, recorded)
            if self._compared(again) != self._compared(recorded):
                raise TrialStopped(
                    "error", f"call {recorded.number} no longer changes the same rows"
                )

    def _compared(self, call: ToolCalled) -> list[object]:
        """Return a call's changes without ignored fields, where a server may write the time."""
        tables = self.sandbox.case.task.tables
        return [
            (c.table, c.key, c.after and row_meaning(c.after, tables.get(c.table, Comparison())))
            for c in call.changes
        ]

    async def _call(self, call: Call, by: Actor) -> ToolCalled:
        number = len(self.sandbox.trial.calls) + 1
        earlier = current_call.set(number)
        try:
            if self.oversight is not None and by == "agent":
                return await self.oversight.call(self, call, number)
            return await dispatch(self.environment, call, number, by)
        except (LedgerError, TrialStopped, PausedError):
            raise
        except Exception as error:
            detail = without_secrets(f"tool {call.tool} raised {type(error).__name__}: {error}")
            raise TrialStopped("error", detail) from error
        finally:
            current_call.reset(earlier)


def _closing(dialogue: Dialogue, trial: Trial) -> str | None:
    """Why the agent's latest turn ends the trial, if the backend's dialogue says that it does."""
    for call in trial.pending:
        if call.tool in dialogue.end_turn_tools:
            return f"{CALLED_END_TURN_TOOL} {call.tool}"
    if trial.turns and trial.awaits_user:
        if dialogue.done_marker and trial.turns[-1].text.rstrip().endswith(dialogue.done_marker):
            return ""
        if dialogue.user_replies is not None and len(trial.user_turns) > dialogue.user_replies:
            return USER_RAN_OUT
    return None
