"""A trial as the fold of its events."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, assert_never, cast

from ledger.core.events import (
    CLAIMS_QUESTION,
    AgentGreeted,
    AgentSaid,
    AssertionChecked,
    Call,
    CauseJudged,
    Event,
    FaultInjected,
    GuardDecided,
    ReplyJudged,
    SystemSaid,
    TokensSampled,
    TokensSpent,
    ToolCalled,
    TrialEnded,
    TrialEvent,
    TrialGraded,
    TrialReviewed,
    TrialStarted,
    UserActed,
    UserSaid,
)

CONVERSATION = (
    *(SystemSaid, AgentGreeted, UserSaid, UserActed, AgentSaid),
    *(ToolCalled, FaultInjected, GuardDecided),
)


@dataclass(slots=True)
class Trial:
    """One attempt at one task: its events, and what they add up to."""

    id: str
    started: TrialStarted
    events: list[TrialEvent] = field(default_factory=list)
    """Everything after `started`, in order."""
    turns: list[AgentSaid] = field(default_factory=list)
    user_turns: list[UserSaid] = field(default_factory=list)
    awaits_user: bool = True
    calls: list[ToolCalled] = field(default_factory=list)
    """The agent's and the user's, numbered together."""
    pending: list[Call] = field(default_factory=list)
    """Calls of the latest turn that have no result yet."""
    user_pending: list[Call] = field(default_factory=list)
    asserted: dict[str, bool] = field(default_factory=dict)
    judged: list[ReplyJudged] = field(default_factory=list)
    ended: TrialEnded | None = None
    graded: TrialGraded | None = None
    """The latest verdict, which is the one that stands."""
    opinions: dict[str, CauseJudged] = field(default_factory=dict)
    """Of why it failed, by model, the latest last."""

    def apply(self, event: Event, *, stored: bool = False) -> None:
        """Bring the trial up to date with an event.

        Raises `ValueError`, and changes nothing, if the event cannot come next. What is `stored`
        has happened, under whatever rules held then, so it is never refused.
        """
        if isinstance(event, TrialStarted):
            raise ValueError("a trial starts only once")
        if not stored and (self.ended or isinstance(event, TrialGraded)):
            self._check_may_follow(event)
        if TYPE_CHECKING:
            event = cast(TrialEvent, event)
        match event:
            case AgentSaid():
                self.turns.append(event)
                self.pending = list(event.calls)
                self.awaits_user = not event.calls
            case ToolCalled():
                self.calls.append(event)
                del (self.user_pending if event.by == "user" else self.pending)[:1]
            case UserActed():
                self.user_pending = list(event.calls)
            case UserSaid():
                self.user_turns.append(event)
                self.awaits_user = False
            case SystemSaid():
                self.awaits_user = self.awaits_user and not self.user_turns
            case AssertionChecked():
                self.asserted[event.text] = event.held
            case ReplyJudged():
                self.judged.append(event)
            case TrialEnded():
                self.ended = event
            case TrialGraded():
                # An opinion is about the findings that it was shown.
                if self.graded and self.graded.findings != event.findings:
                    self.opinions = {}
                self.graded = event
            case CauseJudged():
                self.opinions.pop(event.model, None)
                self.opinions[event.model] = event
            case AgentGreeted() | FaultInjected() | GuardDecided() | TrialReviewed():
                pass
            case TokensSpent() | TokensSampled():
                pass
            case _:
                assert_never(event)
        self.events.append(event)

    def _check_may_follow(self, event: Event) -> None:
        if self.ended and isinstance(event, CONVERSATION):
            raise ValueError(f"{type(event).__name__} cannot come after the trial's end")
        # Until there is a verdict it may end again, as when its judge fails.
        if self.graded and isinstance(event, TrialEnded):
            raise ValueError("a trial cannot end again after its verdict")
        if not self.ended and isinstance(event, TrialGraded):
            raise ValueError("a trial cannot be graded before its end")

    @property
    def task_digest(self) -> str:
        """Return the digest of the task by which the standing verdict was reached."""
        return (self.graded or self.started).task_digest

    @property
    def claims_judged(self) -> ReplyJudged | None:
        """A judge's standing answer on whether the rows bear out what the agent said."""
        return next((j for j in reversed(self.judged) if j.question == CLAIMS_QUESTION), None)

    @property
    def is_fully_graded(self) -> bool:
        """Whether it has a verdict that no unanswered question could change."""
        return bool(self.graded and self.graded.passed is not None and not self.graded.unjudged)

    @property
    def agent_calls(self) -> list[ToolCalled]:
        return [call for call in self.calls if call.by == "agent"]

    @property
    def replies(self) -> list[str]:
        """What the agent said to the user."""
        return [turn.text for turn in self.turns if turn.text and not turn.calls]

    @property
    def last_text(self) -> str:
        """The last thing that the agent wrote, in a turn with calls or without."""
        return next((turn.text for turn in reversed(self.turns) if turn.text), "")
