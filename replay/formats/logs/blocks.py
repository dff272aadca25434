"""The blocks of a message's content, in every dialect.

A block is understood, is known to be harmless, or comes back as `Unknown`. The kinds are those of
the SDKs of OpenAI, Anthropic, Bedrock, Gemini, LangChain, Vercel, Pydantic AI and Inspect, and of
OpenTelemetry's GenAI conventions.
"""

import ast
import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from ledger.replay.formats.logs.conversation import CallResult, LoggedCall
from ledger.replay.formats.logs.loose_json import (
    as_json,
    excerpt,
    fields_of,
    first_of,
    is_set,
    listed,
    snake_case,
)


class Thought(NamedTuple):
    text: str


class Unknown(NamedTuple):
    what: str


_PRINTED_CALL = "ResponseFunctionToolCall("
Block = str | Thought | LoggedCall | CallResult | Unknown


def _kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


_TEXTS = _kinds("text input_text output_text refusal guard_content citations_content")
_THOUGHTS = _kinds("thinking redacted_thinking reasoning reasoning_content redacted_reasoning")
_CALLS = _kinds(
    "tool_use tool_call function_call function mcp_tool_use mcp_call custom_tool_call custom"
    " invalid_tool_call"
)
# The client executes these, so each is a call of a tool that is named after its kind.
_CLIENT_CALLS = _kinds("computer_call shell_call local_shell_call apply_patch_call")
_RESULTS = _kinds(
    "tool_result tool_call_response function_response mcp_tool_result tool_return retry_prompt"
    " tool_error"
) | {f"{kind}_output" for kind in ("function_call", "custom_tool_call", *_CLIENT_CALLS)}
_MEDIA = _kinds(
    "image image_url input_image audio input_audio output_audio video file input_file document"
    " blob uri inline_data file_data search_result container_upload text_plain media"
    " document_url video_url audio_url"
)
# Bookkeeping, and tools that ran at the provider, where no backend of the user's is in reach.
_HARMLESS = _kinds(
    "cache_point source step_start server_tool_use web_search_tool_result web_fetch_tool_result"
    " code_execution_tool_result bash_code_execution_tool_result advisor_tool_result"
    " text_editor_code_execution_tool_result tool_search_tool_result web_search_call"
    " file_search_call code_interpreter_call image_generation_call tool_search_call"
    " tool_search_output mcp_list_tools mcp_approval_request mcp_approval_response"
    " mcp_tool_listing additional_tools tool_addition tool_removal executable_code"
    " code_execution_result thought thought_signature media_resolution part_metadata"
    " video_metadata cache_control"
)
# LangChain, Pydantic AI and OpenTelemetry have one kind for these tools and for MCP connectors.
_HOSTED = _kinds(
    "server_tool_call server_tool_result server_tool_call_response builtin_tool_call"
    " builtin_tool_return"
)
_PROVIDERS_OWN_TOOLS = _kinds(
    "web_search web_fetch file_search code_execution code_interpreter image_generation"
    " google_search_web google_search_image url_context google_maps"
)


def read_blocks(content: Any) -> Iterator[Block]:
    """Yield what a message's content holds, leaving out what is harmless."""
    for given in listed(content):
        fields = fields_of(given)
        if isinstance(given, str):
            yield _printed_call(given) if given.startswith(_PRINTED_CALL) else given
        elif kind := first_of(fields, "type", "part_kind", "block_type"):
            yield from _read(snake_case(str(kind)), fields)
        elif fields.get("thought") is True:
            yield Thought(str(fields.pop("text", "")))
            yield from read_blocks({**fields, "thought": None})
        elif isinstance(given, dict):
            # Bedrock and Gemini name a block's kind by its key.
            for key, body in fields.items():
                yield from _read(key, fields_of(body) or {"text": body})
        else:
            yield Unknown(f"a block {excerpt(given)}")


def read_call(given: Any) -> LoggedCall | Unknown:
    """Read a call, whose name and arguments may be nested under `function`."""
    outer = fields_of(given)
    fields = outer | fields_of(first_of(outer, "function", "custom"))
    name = first_of(fields, "name", "tool_name", "function_name", "function")
    if not isinstance(name, str) or not name:
        return Unknown(f"a call that names no tool, {excerpt(given)}")
    key = first_of(fields, "call_id", "tool_use_id", "tool_call_id", "id")
    arguments = first_of(fields, "arguments", "input", "args", "parameters")
    return LoggedCall(name, arguments, str(key or ""))


def read_result(fields: dict[str, Any]) -> CallResult:
    """Read a tool's result from the fields of its block or message."""
    content = first_of(fields, "content", "response", "result", "output")
    failed = any(is_set(fields.get(flag)) for flag in ("is_error", "tool_call_error", "error"))
    failed |= str(first_of(fields, "status", "outcome")).lower() in ("error", "failed", "denied")
    match content:
        case {"type": str(kind), "value": value}:
            content, failed = value, failed or kind.startswith("error")
        case {"type": "execution-denied"}:
            failed = True
    if failed and not content:
        content = fields.get("error")
    key = first_of(fields, "tool_use_id", "tool_call_id", "call_id", "id")
    tool = first_of(fields, "tool_name", "name")
    return CallResult(result_content(content), failed, str(key or ""), str(tool or ""))


def result_content(content: Any) -> Any:
    """Return a result's text where it is all text blocks, and otherwise the result as it is."""
    blocks = [fields_of(block) for block in content] if isinstance(content, list) else []
    if len(blocks) == 1 and blocks[0].keys() == {"json"}:
        return blocks[0]["json"]
    texts = [block.get("text") for block in blocks if "type" in block or len(block) == 1]
    if blocks and len(texts) == len(blocks) and all(isinstance(text, str) for text in texts):
        return "\n".join(map(str, texts))
    return content


def is_block(given: Any) -> bool:
    """Return whether a value is a block of a kind that Ledger knows."""
    return bool(fields_of(given)) and not any(isinstance(b, Unknown) for b in read_blocks(given))


def _read(kind: str, fields: dict[str, Any]) -> Iterator[Block]:
    if kind in _TEXTS or kind in ("user_prompt", "system_prompt"):
        text = first_of(fields, "text", "content", "refusal")
        yield from read_blocks(text)
    elif kind in _THOUGHTS or kind.endswith("_reasoning_content"):
        yield Thought(_thought(fields))
    elif kind in _MEDIA:
        yield f"[{kind}]"
    elif kind in _HARMLESS or _ran_at_the_provider(kind, fields):
        return
    elif kind in _RESULTS:
        result = read_result(fields)
        yield result._replace(failed=result.failed or kind in ("retry_prompt", "tool_error"))
    elif kind in _CLIENT_CALLS:
        yield read_call({**fields, "name": kind, "input": first_of(fields, "action", "operation")})
    elif kind in _CALLS:
        call = read_call(fields)
        # An MCP connector's call holds its own result.
        if isinstance(call, LoggedCall) and kind != "invalid_tool_call":
            has_result = fields.keys() & {"output", "result", "error"}
            call.result = read_result(fields) if has_result else None
        yield call
    else:
        yield Unknown(f"a block of the kind {kind!r}")


def _printed_call(text: str) -> LoggedCall | Unknown:
    """Read a call that an instrumentation of the OpenAI Agents SDK recorded as its `repr`."""
    try:
        printed: Any = ast.parse(text, mode="eval").body
        return read_call(
            {each.arg: getattr(each.value, "value", None) for each in printed.keywords}
        )
    except (SyntaxError, ValueError, AttributeError, RecursionError, MemoryError):
        return Unknown(f"a call, {excerpt(text)}")


def _ran_at_the_provider(kind: str, fields: dict[str, Any]) -> bool:
    if kind not in _HOSTED:
        return str(fields.get("tool_type")).lower() in _PROVIDERS_OWN_TOOLS
    name = first_of(fields, "name", "tool_name")
    # A result is harmless in itself: its call says whether a backend was reached.
    return not kind.endswith("_call") or str(name) in _PROVIDERS_OWN_TOOLS


def _thought(fields: dict[str, Any]) -> str:
    text = first_of(fields, "thinking", "reasoning", "reasoning_text", "text", "content", "summary")
    parts = (fields_of(part).get("text", part) for part in listed(text))
    return "\n".join(part for part in parts if isinstance(part, str))


def arguments_of(call: LoggedCall) -> str:
    """Return a call's arguments in one spelling, whether the log has them as text or an object."""
    return json.dumps(as_json(call.arguments or {}), sort_keys=True, default=_plain_number)


def _plain_number(number: Decimal) -> float | int:
    return int(number) if number == number.to_integral() and abs(number) < 2**63 else float(number)
