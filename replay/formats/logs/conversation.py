"""A logged conversation, and whatever in its log Ledger could not see.

Every reader of logs builds a `Conversation`, so the checks here hold for all of them.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from ledger.core.events import TokensSpent
from ledger.core.suite import Suite
from ledger.replay.formats.format import Format, Imported
from ledger.replay.formats.input_file import InputFile
from ledger.replay.formats.logs.loose_json import as_json
from ledger.replay.formats.records import Function, Message, ToolCall, TrialRecord

# How models write a call when nothing parses it for them.
_CALL_AS_TEXT = re.compile(
    r"<(tool_call|function_calls|tool_use)>|<function=|<invoke name=|\[TOOL_CALLS\]"
    r"|<\|python_tag\|>|^Action Input:",
    re.MULTILINE,
)
# With these, smolagents, Pydantic AI, OpenHands and Inspect end a turn. They touch no backend.
_ENDS_A_TURN = frozenset({"final_answer", "final_result", "finish", "submit"})
_PLAIN_VERBS = frozenset({"finish", "submit"})
# With this, Google's ADK passes the conversation to another of its agents.
_SWITCHES_AGENT = "transfer_to_agent"


class CallResult(NamedTuple):
    content: Any
    failed: bool = False
    call_id: str = ""
    tool: str = ""


@dataclass(eq=False)
class LoggedCall:
    tool: str
    arguments: Any
    id: str = ""
    result: CallResult | None = None
    inner: list["LoggedCall"] = field(default_factory=list)
    """The calls that were made while it ran."""
    delegates: bool = False
    """It ran another agent, so its effects are those of its inner calls."""
    unseen: list[str] = field(default_factory=list)
    """What the log lacks of its inner calls."""

    @property
    def belongs_to_framework(self) -> bool:
        """Whether it only ends a turn or switches agents, unless the suite has such a tool."""
        match as_json(self.result and self.result.content):
            case {"assistant": str(), **others} if not others:
                # The OpenAI Agents SDK answers a hand-off so.
                return True
        return self.tool in _ENDS_A_TURN or self.tool == _SWITCHES_AGENT


@dataclass(eq=False)
class Turn:
    role: Literal["system", "user", "assistant"]
    text: str = ""
    reasoning: str = ""
    calls: list[LoggedCall] = field(default_factory=list)
    announces_calls: bool = False
    """Its stop reason says that it has calls, whether or not any was read."""


@dataclass
class Conversation:
    id: str = ""
    task: str = ""
    agent: str = ""
    turns: list[Turn] = field(default_factory=list)
    spent: list[TokensSpent] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)
    """Why the log is no complete evidence. With any reason here, there is no verdict."""
    ended: Literal["finished", "turn_limit"] | None = None
    """Set only where the log itself says that the conversation is over."""
    source_passed: bool | None = None
    _unanswered: list[LoggedCall] = field(default_factory=list)

    def add(self, entries: Iterable[Turn | CallResult]) -> None:
        """Append turns, and give each result to the call that it answers."""
        for entry in entries:
            if isinstance(entry, Turn):
                self._add_turn(entry)
            elif call := call_answered_by(entry, self._unanswered):
                call.result = entry
                self._unanswered.remove(call)
            else:
                self.unseen.append(f"a tool's result has no call in the log: {entry.call_id!r}")

    def imported(self, suite_has: Callable[[str], bool] = lambda _: False) -> Imported:
        """Return it as a record. A tool of the suite stands for the calls made inside it."""
        unseen, harmless = [*self.unseen, *self._gaps(suite_has)], set()
        messages: list[Message] = []
        for number, turn in enumerate(self.turns):
            calls = [each for call in turn.calls for each in _flattened(call, suite_has, unseen)]
            harmless |= {c.tool for c in calls if c.delegates or c.belongs_to_framework}
            messages += _messages(turn, calls, number)
        for turn, following in pairwise(self.turns):
            # A business may well have a tool of such a name, and then the agent goes on after it.
            if following.calls:
                harmless -= _PLAIN_VERBS & {call.tool for call in turn.calls}
        record = TrialRecord(
            id=self.id,
            task=self.task,
            agent=self.agent,
            messages=messages,
            ended=self.ended or "finished",
        )
        return Imported(
            record, None, self.source_passed, self.spent, unseen=unseen, read_only=harmless
        )

    def _add_turn(self, turn: Turn) -> None:
        if turn.role == "assistant" and not (self.turns and self.turns[-1].calls):
            self._unanswered.clear()
        self.turns.append(turn)
        self._unanswered += [call for call in turn.calls if call.result is None]

    def _gaps(self, suite_has: Callable[[str], bool]) -> Iterator[str]:
        own = [turn for turn in self.turns if turn.role == "assistant"]
        if not own:
            yield "the log has no turn of the agent"
        for turn in own:
            if turn.announces_calls and not turn.calls:
                yield "a turn stopped for a tool call, and the log lacks that call"
            elif not turn.calls and _CALL_AS_TEXT.search(turn.text):
                yield "a turn has a call written as text, which may or may not have been executed"
        last = next((turn for turn in reversed(self.turns) if turn.role != "system"), None)
        final = last.calls[-1].tool if last and last.calls else None
        if final and not self.ended and (final not in _ENDS_A_TURN or suite_has(final)):
            yield f"the log stops at a call of {final}, before the agent's next turn"


class LogFormat(Format):
    """A format whose files hold conversations, with no rows and no reference."""

    is_log = True

    def conversations(self, file: InputFile) -> Iterator[Conversation]:
        """Yield the file's conversations. Raises `ValueError` if it cannot be read at all."""
        raise NotImplementedError

    def read(self, file: InputFile, suite: Suite | None) -> Iterator[Imported]:
        return (conversation.imported() for conversation in self.conversations(file))


def call_answered_by(result: CallResult, calls: list[LoggedCall]) -> LoggedCall | None:
    """Find a result's call by id; or, where either has none, by tool and then by order."""
    named = (call for call in calls if call.id and call.id == result.call_id)
    unnamed = (
        call
        for call in calls
        if not (call.id and result.call_id) and result.tool in ("", call.tool)
    )
    return next(named, None) or next(unnamed, None)


def _flattened(
    call: LoggedCall, suite_has: Callable[[str], bool], unseen: list[str]
) -> Iterator[LoggedCall]:
    if not suite_has(call.tool):
        unseen += call.unseen
        for inner in call.inner:
            yield from _flattened(inner, suite_has, unseen)
    elif call.delegates and call.inner:
        unseen.append(f"{call.tool} ran an agent with calls of its own, which a copy cannot repeat")
    yield call


def _messages(turn: Turn, calls: list[LoggedCall], number: int) -> Iterator[Message]:
    ids = [call.id or f"call_{number}_{place}" for place, call in enumerate(calls)]
    named = list(zip(calls, ids, strict=True))
    asked = [ToolCall(Function(call.tool, call.arguments), id) for call, id in named]
    yield Message(turn.role, turn.text, turn.reasoning or None, asked or None)
    for call, id in named:
        if call.result is not None:
            yield Message("tool", call.result.content, tool_call_id=id, error=call.result.failed)
