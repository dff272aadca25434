"""The messages and calls in a span's attributes, in each instrumentation's convention."""

from collections.abc import Iterator, Mapping
from typing import Any

from ledger.replay.formats.logs.blocks import is_block, result_content
from ledger.replay.formats.logs.bodies import read_request, read_response, unreadable, with_prompt
from ledger.replay.formats.logs.conversation import CallResult, LoggedCall
from ledger.replay.formats.logs.dialects import (
    Reading,
    note_announced_calls,
    read_messages,
)
from ledger.replay.formats.logs.loose_json import as_json, fields_of, first_of, listed
from ledger.run.models.spans import Span
from ledger.support.values import to_text

EVENTS = "ledger.events"
"""Where a reader keeps a span's events, as names and bodies."""

_INPUTS = ("input.value", "langfuse.observation.input", "traceloop.entity.input", "gen_ai.prompt")
_OUTPUTS = (
    *("output.value", "langfuse.observation.output"),
    *("traceloop.entity.output", "gen_ai.completion"),
)
_STOPS = ("gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason")
_HIDDEN = "__REDACTED__"


def request_in(span: Span) -> Reading | None:
    """Return the history that a model's or an agent's span was given, if it was recorded."""
    whole = span.get("gen_ai.input.messages", "ai.prompt.messages")
    prompt = as_json(span.get("gen_ai.system_instructions"))
    if isinstance(messages := as_json(whole), str):
        return _cut_off(span, "input")
    messages = (
        messages
        or list(_flat_messages(span, "llm.input_messages."))
        or list(_flat_messages(span, "gen_ai.prompt."))
        or list(_event_inputs(span))
    )
    if messages:
        return with_prompt(prompt, read_messages(messages))
    body = as_json(span.get("gcp.vertex.agent.llm_request", "ai.prompt", *_INPUTS))
    if (reading := read_request(body)) is not None or span.kind == "llm":
        return reading
    # An agent's span may have only the user's words, alone or among its arguments.
    said = first_of(fields_of(body), "task", "prompt", "query", "message", "new_message") or body
    return read_request({"input": said}) if isinstance(said, str) else read_request(said)


def answer_in(span: Span) -> Reading | None:
    """Return what a model's or an agent's span answered, if it was recorded."""
    if isinstance(messages := as_json(span.get("gen_ai.output.messages")), str):
        return _cut_off(span, "output")
    messages = (
        messages
        or list(_flat_messages(span, "llm.output_messages."))
        or list(_flat_messages(span, "gen_ai.completion."))
        or [_choice(body) for name, body in _events(span) if name == "gen_ai.choice"]
        or list(_vercel_answer(span))
    )
    # An agent's output is many turns, where a model's is one.
    as_answer = span.kind == "llm"
    reading = read_messages(messages, as_answer=as_answer) if messages else _answer_as_a_body(span)
    if reading and span.kind == "llm":
        note_announced_calls(reading, span.get(*_STOPS))
    return reading


def tool_name(span: Span) -> str:
    names = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
    return str(span.get(*names, "ledger.span_name") or "")


def call_in(span: Span) -> LoggedCall:
    """Return the call that a tool's span records."""
    events = dict(_events(span))
    key = span.get("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
    arguments = span.get(
        *("gen_ai.tool.call.arguments", "tool_arguments", "ai.toolCall.args"),
        *("gcp.vertex.agent.tool_call_args", *_INPUTS),
    ) or fields_of(events.get("gen_ai.tool.message")).get("content")
    content = span.get(
        *("gen_ai.tool.call.result", "tool_response", "ai.toolCall.result"),
        *("gcp.vertex.agent.tool_response", *_OUTPUTS),
    ) or as_json(fields_of(events.get("gen_ai.choice")).get("message"))
    result = _result(content)
    if span.failed:
        said = (span.get("ledger.error", "error.type"), result.content)
        texts = dict.fromkeys(
            each if isinstance(each, str) else to_text(each) for each in said if each
        )
        result = result._replace(content=": ".join(texts), failed=True)
    # A span that ended well is itself the sign that the call worked.
    return LoggedCall(tool_name(span), _arguments(arguments), str(key or result.call_id), result)


def _arguments(recorded: Any) -> Any:
    """Return a call's arguments, out of the wrapper in which a framework passed them."""
    match as_json(recorded):
        case {"args": [dict(only)], "kwargs": dict(named)} if not named:
            return only
        case {"kwargs": dict(named), **others} if not others.get("args"):
            return named
    return recorded


def _result(recorded: Any) -> CallResult:
    wrapped = as_json(recorded)
    message = wrapped.get("output", wrapped) if isinstance(wrapped, dict) else None
    fields = fields_of(message)
    if "tool_call_id" in fields | fields_of(fields.get("data")) | fields_of(fields.get("kwargs")):
        # LangChain records the whole message.
        for entry in read_messages([{"type": "tool", **fields}]).entries:
            if isinstance(entry, CallResult):
                return entry
    return CallResult(result_content(recorded), failed=fields.get("is_error") is True)


def _cut_off(span: Span, side: str) -> Reading:
    return Reading(unseen=[f"span {span.id}: its {side} messages are cut off, or are not JSON"])


def _answer_as_a_body(span: Span) -> Reading | None:
    recorded = span.get("gcp.vertex.agent.llm_response", *_OUTPUTS)
    if recorded is None or recorded == _HIDDEN:
        return None
    body = as_json(recorded)
    if isinstance(body, str) and body.lstrip().startswith(('{"', '[{"')):
        return _cut_off(span, "output")
    if (reading := read_response(body)) is not None:
        return reading
    if span.kind != "llm" and (history := read_request(body)) is not None:
        return history
    if isinstance(body, dict | list) and span.kind == "llm":
        return unreadable(f"the output of span {span.id}", body)
    return read_response(recorded) if isinstance(recorded, str) else None


def _flat_messages(span: Span, start: str) -> Iterator[dict[str, Any]]:
    """Yield the messages that OpenInference and OpenLLMetry flatten into indexed keys."""
    for message in _items(span.attributes, start, "message."):
        calls = [
            {name.removeprefix("function."): value for name, value in call.items()}
            for call in _items(message, "tool_calls.", "tool_call.")
        ]
        if name := first_of(message, "function_call_name", "function_call.name"):
            arguments = first_of(message, "function_call_arguments_json", "function_call.arguments")
            calls.append({"name": name, "arguments": arguments})
        content = [
            *listed(_blocks_in_text(message.get("content") or None)),
            *(each[""] for each in _items(message, "content.", "")),
            *map(_flat_block, _items(message, "contents.", "message_content.")),
        ]
        if _HIDDEN in content:
            content.append({"type": "hidden"})
        about = {key: message.get(key) for key in ("role", "tool_call_id", "finish_reason")}
        is_text = len(content) == 1 and isinstance(content[0], str)
        yield {**about, "content": content[0] if is_text else content, "tool_calls": calls}


def _flat_block(flat: dict[str, Any]) -> dict[str, Any]:
    block = {
        name.removeprefix("tool_call.").removeprefix("function."): v for name, v in flat.items()
    }
    return {"type": "text", **block}


def _blocks_in_text(content: Any) -> Any:
    """Return the blocks that an instrumentation wrote as JSON text, or else the text itself."""
    blocks = as_json(content) if isinstance(content, str) and content.startswith("[") else None
    return blocks if isinstance(blocks, list) and any(map(is_block, blocks)) else content


def _items(flat: Mapping[str, Any], start: str, noun: str) -> list[dict[str, Any]]:
    """Return the list that was flattened into keys such as `llm.input_messages.0.message.role`."""
    items: dict[int, dict[str, Any]] = {}
    for key, value in flat.items():
        if key.startswith(start):
            index, _, rest = key.removeprefix(start).partition(".")
            if index.isdecimal():
                items.setdefault(int(index), {})[rest.removeprefix(noun)] = value
    return [items[index] for index in sorted(items)]


def _events(span: Span) -> list[tuple[str, Any]]:
    # Early releases of Pydantic AI keep them in an attribute.
    kept = (fields_of(each) for each in listed(as_json(span.get("events"))))
    return [*span.attributes.get(EVENTS, ()), *((str(e.get("event.name")), e) for e in kept)]


def _event_inputs(span: Span) -> Iterator[dict[str, Any]]:
    """Yield the messages of earlier GenAI conventions, which have an event for each."""
    for name, body in _events(span):
        if name.startswith("gen_ai.") and name.endswith(".message"):
            role, fields = name.split(".")[1], fields_of(body)
            answers = {"tool_call_id": fields.get("id")} if role == "tool" else {}
            content = _blocks_in_text(fields.get("content"))
            yield {"role": role, **answers, **fields, "content": content}


def _choice(body: Any) -> dict[str, Any]:
    fields = fields_of(body)
    message = as_json(fields.get("message"))
    inner = message if isinstance(message, dict) else {"content": message}
    return {"role": "assistant", **fields, **inner}


def _vercel_answer(span: Span) -> Iterator[dict[str, Any]]:
    text = span.get("ai.response.text", "ai.result.text", "ai.response.object")
    calls = span.get("ai.response.toolCalls", "ai.result.toolCalls")
    if text or calls:
        yield {"role": "assistant", "content": text, "tool_calls": calls}
