"""A trial as a list of typed entries, which the terminal, the viewer and the causes all read."""

from bisect import bisect_right
from typing import Literal, assert_never

from msgspec import Struct

from ledger.core import events
from ledger.core.events import ToolCalled, TrialEvent
from ledger.core.trial import Trial

EntryKind = Literal[
    "system", "user", "greeting", "agent", "aside", "musing", "call",
    "fault", "guard", "check", "judge", "ended", "verdict",
]  # fmt: skip
"""An `aside` is a turn of the agent that has calls, and a `musing` one of the user. The other
side hears neither."""


class Entry(Struct, frozen=True):
    kind: EntryKind
    text: str
    """What was said; of a call, its result."""
    event: TrialEvent
    version: int
    """The event's place in its stream, from 1."""
    message: int = 0
    """Its place among the record's messages, from 1; 0 if it is none of them."""

    @property
    def call(self) -> ToolCalled | None:
        return self.event if isinstance(self.event, ToolCalled) else None


class Transcript:
    def __init__(self, trial: Trial) -> None:
        self.entries: list[Entry] = []
        self.messages: dict[int, Entry] = {}
        """By number. The system prompt is message 1, and is no entry."""
        self.asked_in: dict[int, int] = {}
        """By a call's number, the message that made it."""
        self.result_of: dict[int, Entry] = {}
        self.turns: list[int] = []
        """The message of each of the agent's turns."""
        message = asking = int(trial.started.prompt_digest is not None)
        for version, event in enumerate(trial.events, 2):
            if (described := _described(event)) is None:
                continue
            if not isinstance(event, events.Message):
                self.entries.append(Entry(*described, event, version))
                continue
            message += 1
            self.messages[message] = entry = Entry(*described, event, version, message)
            self.entries.append(entry)
            if isinstance(event, ToolCalled):
                self.asked_in[event.number], self.result_of[event.number] = asking, entry
            elif isinstance(event, events.AgentSaid | events.UserActed):
                asking = message
            if isinstance(event, events.AgentSaid):
                self.turns.append(message)

    def of(self, *kinds: EntryKind, before: int | None = None) -> list[Entry]:
        """Return the messages of these kinds, or only those before a message."""
        return [
            entry
            for number, entry in self.messages.items()
            if entry.kind in kinds and (before is None or number < before)
        ]

    def shown_to_agent(self, before: int | None = None) -> list[Entry]:
        """Return what anyone had told the agent, which excludes the user's own calls."""
        told = self.of("system", "user", "call", before=before)
        return [entry for entry in told if entry.call is None or entry.call.by == "agent"]

    def turns_until(self, message: int) -> int:
        """Return how many turns the agent had taken by the end of a message."""
        return bisect_right(self.turns, message)


def _described(event: TrialEvent) -> tuple[EntryKind, str] | None:
    """Return an event's kind and text, or `None` if a transcript leaves it out."""
    match event:
        case events.SystemSaid():
            return "system", event.text
        case events.UserSaid():
            return "user", event.text
        case events.AgentGreeted():
            return "greeting", event.text
        case events.AgentSaid():
            return "aside" if event.calls else "agent", event.text
        case events.UserActed():
            return "musing", event.text
        case ToolCalled():
            return "call", event.result
        case events.FaultInjected():
            return "fault", f"{event.fault}, in call {event.call}"
        case events.GuardDecided():
            call = "" if event.call is None else f" call {event.call}"
            why = f": {event.reason}" if event.reason else ""
            return "guard", f"{event.guard} {event.decision}{call}{why}"
        case events.AssertionChecked():
            return "check", f"{'holds' if event.held else 'fails'}: {event.text}"
        case events.ReplyJudged():
            return "judge", f"{event.question}\n{'yes' if event.answer else 'no'}: {event.reason}"
        case events.TrialEnded():
            detail = f": {event.detail}" if event.detail else ""
            return "ended", f"{event.reason.replace('_', ' ')}{detail}"
        case events.TrialGraded():
            return "verdict", event.verdict
        case (
            events.TokensSpent()
            | events.TokensSampled()
            | events.TrialReviewed()
            | events.CauseJudged()
        ):
            return None
        case _:
            assert_never(event)
