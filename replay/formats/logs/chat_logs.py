"""Chat logs: lists of messages in any dialect, alone or in the requests that held them."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ledger.replay.formats.input_file import InputFile
from ledger.replay.formats.logs.blocks import arguments_of
from ledger.replay.formats.logs.bodies import (
    HISTORY_KEYS,
    at_list_price,
    read_request,
    read_response,
    unreadable,
    usage_in,
)
from ledger.replay.formats.logs.conversation import Conversation, LogFormat
from ledger.replay.formats.logs.dialects import Reading, is_message
from ledger.replay.formats.logs.loose_json import as_json, fields_of, first_of, is_set, listed
from ledger.replay.formats.logs.requests import Requests
from ledger.run.models.base import Spent
from ledger.support.values import make_id

_RESPONSE_KEYS = ("output", "choices", "candidates")
_CALLS_APART = {"tool_calls", "function_calls", "tool_uses", "actions", "intermediate_steps"}
_CONVERSATION_KEYS = ("conversation_id", "session_id", "thread_id", "conversation")


class ChatLogs(LogFormat):
    def recognises(self, file: InputFile) -> bool:
        first = next(iter(listed(file.document)), None)
        # A record that lacks a key must be told so, and not be read as a log.
        if fields_of(first).keys() & {"ended", "reference"}:
            return False
        return is_message(first) or read_request(_request_in(first)) is not None

    def conversations(self, file: InputFile) -> Iterator[Conversation]:
        lines = [_read(value, number) for number, value in enumerate(_values(file), 1)]
        file.line = 0
        return map(_joined, _chains(lines))


@dataclass
class _Line:
    """A whole conversation, or one request of it."""

    number: int
    about: dict[str, Any]
    history: Reading
    answer: Reading | None
    spent: list[Spent]

    @property
    def name(self) -> str:
        """The conversation that it names, if any."""
        return _name_in(self.about)

    @cached_property
    def marks(self) -> list[str]:
        """A hash of each beginning of its conversation, but for system prompts, which vary."""
        # Without a response, its id and model are the conversation's and not a request's.
        own = None if self.answer else [self.about.get("id"), self.name or self.about["model"]]
        marks = [make_id(self.name, self.about.get("task"), own)]
        for turn in self.history.turns + (self.answer.turns if self.answer else []):
            if turn.role != "system" and (turn.text or turn.calls):
                calls = [(call.tool, arguments_of(call)) for call in turn.calls]
                marks.append(make_id(marks[-1], turn.role, calls or turn.text.strip()))
        return marks[1:]


def _name_in(about: dict[str, Any]) -> str:
    return str(first_of(fields_of(about.get("metadata")) | about, *_CONVERSATION_KEYS) or "")


def _values(file: InputFile) -> Iterator[Any]:
    """Yield each conversation or request. Messages on lines of their own are gathered by name."""
    loose: dict[str, list[Any]] = defaultdict(list)
    name, takes_turns, lacks_a_name = "", False, False
    for value in file.documents():
        if is_message(value) or (loose and "type" in fields_of(value)):
            own = _name_in(fields_of(value))
            takes_turns |= own not in ("", name) and own in loose
            lacks_a_name |= bool(name) and not own and is_message(value)
            if takes_turns and lacks_a_name:
                raise ValueError("a message names no conversation, and several are interleaved")
            loose[name := own or name].append(value)
        elif isinstance(value, list) and not any(map(is_message, value)):
            yield from value
        else:
            yield value
    # What comes before any name, such as a system prompt, is of the first conversation.
    before = loose.pop("", []) if len(loose) > 1 else []
    for place, (name, messages) in enumerate(loose.items()):
        yield {"conversation_id": name, "messages": messages if place else before + messages}


def _request_in(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    fields = fields_of(value)
    # Bedrock's invocation logs nest both bodies one level deeper.
    inner = fields_of(fields.get("input")).get("input_body_json")
    return fields | fields_of(as_json(inner or first_of(fields, "request", "request_body")))


def _read(value: Any, number: int) -> _Line:
    request = _request_in(value)
    about = fields_of(request)
    if (history := read_request(request)) is None and "previous_response_id" not in about:
        raise ValueError("a conversation is a list of messages, or an object with `messages`")
    history = history or Reading()
    history.unseen += [f"a message has the unknown role {r!r}" for r in history.strange_roles]
    response = fields_of(about.get("output")).get("output_body_json")
    response = as_json(response or first_of(about, "response", "response_body"))
    if response is None and about.keys() & set(_RESPONSE_KEYS):
        response = about
    answer = None
    if response is not None:
        answer = read_response(response) or unreadable("a response", response)
        about["response_id"] = fields_of(response).get("id")
    names = ("model", "model_version", "model_id")
    model = str(first_of(fields_of(response), *names) or first_of(about, *names) or "")
    counted = [response or about]
    if usage_in(counted[0]) is None:
        counted = listed(first_of(about, *HISTORY_KEYS) or value)
    spent = [Spent(usage, 0, model) for each in counted if (usage := usage_in(each))]
    own = fields_of(value)
    about["is_request"] = bool(own.keys() & {"request", "request_body"}) or is_set(own.get("error"))
    about["is_request"] |= "input_body_json" in fields_of(own.get("input"))
    calls = sum(len(turn.calls) for turn in history.turns + (answer.turns if answer else []))
    for key in own.keys() & _CALLS_APART:
        if isinstance(apart := as_json(own[key]), list) and len(apart) > calls:
            history.unseen.append(f"it lists calls under {key!r}, apart from its messages")
    about["model"] = first_of(about, *names) or model
    return _Line(number, about, history, answer, spent)


def _chains(lines: list[_Line]) -> list[list[_Line]]:
    """Group the lines of each conversation, in the order in which they happened."""
    chains = _chains_by_history(
        [line for line in lines if "previous_response_id" not in line.about]
    )
    by_response = {line.about.get("response_id"): chain for chain in chains for line in chain}
    for line in lines:
        if (previous := line.about.get("previous_response_id")) is not None:
            if (chain := by_response.get(previous)) is None:
                line.history.unseen.append(f"it continues {previous}, which is not before it")
                chains.append(chain := [])
            chain.append(line)
            by_response[line.about.get("response_id")] = chain
    # What is left of one name had its history trimmed, or kept by the provider.
    joined: dict[object, list[_Line]] = defaultdict(list)
    for chain in sorted(chains, key=lambda chain: min(line.number for line in chain)):
        joined[chain[0].name or id(chain)] += chain
    return list(joined.values())


def _chains_by_history(lines: list[_Line]) -> list[list[_Line]]:
    """Join each line to the one whose messages are its beginning."""
    chains: list[list[_Line]] = []
    open_ends: dict[str, deque[list[_Line]]] = defaultdict(deque)
    # Shortest first, since a log may list the newest request first.
    for line in sorted(lines, key=lambda line: len(line.history.entries)):
        earlier = (open_ends[mark] for mark in reversed(line.marks[:-1]) if open_ends.get(mark))
        if waiting := next(earlier, None):
            chain = waiting.popleft()
        else:
            chains.append(chain := [])
        chain.append(line)
        for mark in line.marks[-1:]:
            open_ends[mark].append(chain)
    return chains


def _joined(chain: list[_Line]) -> Conversation:
    first, last = chain[0], chain[-1]
    requests = Requests()
    for line in chain:
        requests.asked(line.history, in_a_new_turn=True)
        if line.answer is not None:
            requests.answered(line.answer)
    conversation = requests.conversation
    if last.about["is_request"] and last.answer is None and not requests.awaits_user():
        conversation.unseen.append("the log lacks the response to its last request")
    conversation.id = first.name or str(first.about.get("id") or first.number)
    conversation.task = str(first.about.get("task") or "")
    conversation.agent = str(last.about["model"])
    # Lines without a response repeat the tokens of their earlier messages.
    counted = [line for line in chain if line.answer is not None or line is last]
    conversation.spent = [at_list_price(spent) for line in counted for spent in line.spent]
    return conversation
