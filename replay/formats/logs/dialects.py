"""Messages in any dialect, read as turns and results.

Whatever in a message is neither understood nor harmless is listed in `Reading.unseen`.
"""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ledger.replay.formats.logs.blocks import (
    Block,
    Thought,
    Unknown,
    read_blocks,
    read_call,
    read_result,
)
from ledger.replay.formats.logs.conversation import CallResult, LoggedCall, Turn
from ledger.replay.formats.logs.loose_json import (
    as_json,
    excerpt,
    fields_of,
    first_of,
    listed,
    snake_case,
)

_ROLES: dict[str, Any] = {
    name: role
    for role, names in {
        "system": "system developer",
        "user": "user human customer request",
        "assistant": "assistant ai model gpt agent bot chatbot response",
        "tool": "tool function observation tool_response function_response ipython",
        "call": "function_call tool_call",
    }.items()
    for name in names.split()
}
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "function", "chat")
_CALL_KEYS = ("tool_calls", "function_call")
# A key like this may hold a call, so it is never passed over unread.
_MAY_HOLD_CALLS = re.compile(r"tool|call|function|action|invocation|(^|_)arg(ument)?s$")
_READ_KEYS = {*_CALL_KEYS, "invalid_tool_calls", "tool_call_chunks"}
_DEFINES_A_TOOL = {"parameters", "input_schema", "description"}
# What the definitions of OpenAI, Anthropic and MCP may also hold.
_BESIDE_A_DEFINITION = {"type", "name", "function", "strict", "cache_control"}
_BESIDE_A_DEFINITION |= {"title", "annotations", "output_schema"}
_CALL_STOPS = ("tool_calls", "tool_call", "tool_use", "function_call")
_SMOLAGENTS_CALLS = "Calling tools:"
# The tools that its code calls have spans of their own.
_SMOLAGENTS_INTERPRETER = "python_interpreter"


@dataclass
class Reading:
    entries: list[Turn | CallResult] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)
    strange_roles: list[str] = field(default_factory=list)
    """Roles that are none of the usual ones. Their text is kept as the system's."""

    @property
    def turns(self) -> list[Turn]:
        return [entry for entry in self.entries if isinstance(entry, Turn)]


def read_messages(messages: Any, *, as_answer: bool = False) -> Reading:
    """Read a list of messages. Those of a model's answer are its own, whatever their role."""
    reading, follows_an_item = Reading(), False
    for given in listed(messages):
        fields = _unwrapped(given)
        role = _role(fields)
        if not fields or (role is None and not fields.keys() & {"type", "content", "parts"}):
            reading.unseen.append(f"this is no message: {excerpt(given)}")
            continue
        # The Responses API has an item for each part of one turn.
        is_item = role is None and "type" in fields
        blocks = list(read_blocks(fields)) if is_item else _blocks(fields, role)
        speaker = _speaker(role, fields, blocks, reading, as_answer=as_answer or is_item)
        _append(reading, speaker, fields, blocks, joins=is_item or follows_an_item or as_answer)
        follows_an_item = is_item
    return reading


def is_message(given: Any) -> bool:
    fields = _unwrapped(given)
    return _role(fields) is not None or "call_id" in fields


def announces_calls(stop: Any) -> bool:
    """Return whether a stop reason, or one of several, says that the model called a tool."""
    return any(snake_case(str(each)) in _CALL_STOPS for each in listed(as_json(stop)))


def note_announced_calls(answer: Reading, stop: Any) -> None:
    """Mark an answer that has no call although its stop reason says so."""
    if announces_calls(stop):
        if not answer.turns:
            answer.entries.append(Turn("assistant"))
        answer.turns[-1].announces_calls = not any(turn.calls for turn in answer.turns)


def _unwrapped(given: Any) -> dict[str, Any]:
    """Return a message's fields, out of the wrappers in which LangChain saves them."""
    match given:
        case {"lc": _, "id": [*_, str(name)], "kwargs": dict(inner)}:
            return {"type": name.partition("Message")[0].lower(), **fields_of(inner)}
        case {"type": str(kind), "data": dict(inner)} if kind in _LANGCHAIN_TYPES:
            return {"type": kind, **fields_of(inner)}
        case {"kwargs": dict(inner)}:
            return fields_of(inner)
        case [str(role), content] if role in _ROLES:
            return {"role": role, "content": content}
    return fields_of(given)


def _role(fields: dict[str, Any]) -> str | None:
    kind = str(fields.get("type", "")).partition("Message")[0].lower()
    if role := fields.get("role") or ("value" in fields and fields.get("from")):
        return snake_case(str(role))
    if fields.get("kind") in ("request", "response") and "parts" in fields:
        return str(fields["kind"])
    return kind if kind in _LANGCHAIN_TYPES and "content" in fields else None


def _blocks(fields: dict[str, Any], role: str | None) -> list[Block]:
    content = first_of(fields, "parts", "content", "blocks", "value")
    if _ROLES.get(role or "") == "tool" or "tool_call_id" in fields:
        return _results(fields, content)
    blocks = list(read_blocks(content))
    if _ROLES.get(role or "") == "call":
        blocks = [each for block in blocks for each in _calls_in_text(block)]
    extra = fields_of(fields.get("additional_kwargs"))
    given = next((found for h in (fields, extra) for k in _CALL_KEYS if (found := h.get(k))), None)
    apart = [read_call(call) for call in listed(as_json(given))]
    apart += map(read_call, listed(fields.get("invalid_tool_calls")))
    # A call may be listed both among the blocks and apart.
    named = {(call.id, call.tool) for call in apart if isinstance(call, LoggedCall)}
    blocks = [b for b in blocks if not (isinstance(b, LoggedCall) and (b.id, b.tool) in named)]
    unread = [
        Unknown(f"a message with the key {key!r}")
        for key, value in (extra | fields).items()
        if key not in _READ_KEYS and _has_structure(value) and not _offers_tools(key, value)
        # A list under any key may be the content of a message that seems to have none.
        if _MAY_HOLD_CALLS.search(key)
        or (content is None and not apart and isinstance(value, list))
    ]
    reasoning = first_of(fields, "reasoning_content", "reasoning")
    thoughts = [Thought(reasoning)] if isinstance(reasoning, str) else []
    return [*thoughts, *blocks, *read_blocks(fields.get("refusal") or None), *apart, *unread]


def _offers_tools(key: str, value: Any) -> bool:
    """Return whether a message's key lists the tools on offer, by name or by definition."""
    return key == "tools" and all(
        isinstance(tool, str) or _is_definition(fields_of(tool)) for tool in listed(as_json(value))
    )


def _is_definition(tool: dict[str, Any]) -> bool:
    """Return whether this defines a tool. A logged call may have `parameters` too."""
    fields = tool | fields_of(tool.get("function"))
    own = fields.keys() - _BESIDE_A_DEFINITION
    schema = first_of(fields, "parameters", "input_schema")
    is_schema = not schema or fields_of(schema).get("type") == "object"
    return bool(own) and own <= _DEFINES_A_TOOL and is_schema


def _has_structure(value: Any) -> bool:
    return isinstance(structure := as_json(value), list | dict) and bool(structure)


def _results(fields: dict[str, Any], content: Any) -> list[Block]:
    match content:
        case {"type": "function", "function": {"parameters": _}} | {"input_schema": _, "name": _}:
            # Langfuse lists the tools on offer as messages.
            return []
    own = [block for block in read_blocks(content) if isinstance(block, CallResult)]
    # A message's `id` is its own, and not its call's.
    about = {key: value for key, value in fields.items() if key != "id"}
    if not own:
        return [read_result({**about, "content": content})]
    failed = read_result(about).failed
    return [result._replace(failed=result.failed or failed) for result in own]


def _calls_in_text(block: Block) -> list[Block]:
    """Read calls as ShareGPT writes them, in JSON, or as smolagents does, in Python."""
    if not isinstance(block, str):
        return [block]
    written = as_json(block)
    if block.startswith(_SMOLAGENTS_CALLS):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            written = ast.literal_eval(block.removeprefix(_SMOLAGENTS_CALLS).strip())
    calls = map(read_call, listed(written))
    return [c for c in calls if isinstance(c, Unknown) or c.tool != _SMOLAGENTS_INTERPRETER]


def _speaker(
    role: str | None,
    fields: dict[str, Any],
    blocks: list[Block],
    reading: Reading,
    *,
    as_answer: bool,
) -> Any:
    known = _ROLES.get(role or "")
    if known == "call" or any(isinstance(block, LoggedCall) for block in blocks):
        return "assistant"
    if known or "tool_call_id" in fields:
        return known or "tool"
    if as_answer:
        return "assistant"
    if role is None:
        # As in Gemini's requests.
        return "user"
    latest = next((e for e in reversed(reading.entries) if isinstance(e, Turn)), None)
    if latest and any(snake_case(call.tool) == role for call in latest.calls):
        # LangChain for JavaScript gives a result its tool's name as a role.
        blocks[:] = [CallResult(first_of(fields, "content", "parts"))]
        return "tool"
    reading.strange_roles.append(role)
    return "system"


def _append(
    reading: Reading, speaker: Any, fields: dict[str, Any], blocks: list[Block], *, joins: bool
) -> None:
    """Add a message's results and its turn, in the order of its blocks."""
    last = reading.entries[-1] if reading.entries else None
    goes_on = joins and isinstance(last, Turn) and last.role == speaker == "assistant"
    turn = last if goes_on and isinstance(last, Turn) else None
    for block in blocks:
        if isinstance(block, Unknown):
            reading.unseen.append(f"Ledger cannot read {block.what}")
        elif isinstance(block, CallResult):
            reading.entries.append(block)
            turn = None
        elif block and speaker != "tool":
            # What follows a connector's call and its result is the reply.
            is_reply = isinstance(block, str) and turn and turn.calls and turn.calls[-1].result
            if turn is None or is_reply:
                reading.entries.append(turn := Turn(speaker))
            _extend(turn, block)
    if announces_calls(first_of(fields, "finish_reason", "stop_reason")):
        if turn is None:
            reading.entries.append(turn := Turn("assistant"))
        turn.announces_calls = True


def _extend(turn: Turn, block: str | Thought | LoggedCall) -> None:
    if isinstance(block, LoggedCall):
        turn.calls.append(block)
    elif isinstance(block, Thought):
        turn.reasoning = "\n".join(filter(None, [turn.reasoning, block.text]))
    else:
        turn.text = "\n".join(filter(None, [turn.text, block]))
