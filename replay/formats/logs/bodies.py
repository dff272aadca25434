"""The bodies of a request to a model and of its response: their messages and their tokens."""

from typing import Any

from ledger.core.events import TokensSpent
from ledger.replay.formats.logs.blocks import is_block, read_blocks
from ledger.replay.formats.logs.conversation import Turn
from ledger.replay.formats.logs.dialects import (
    Reading,
    is_message,
    note_announced_calls,
    read_messages,
)
from ledger.replay.formats.logs.loose_json import as_json, excerpt, fields_of, first_of, listed
from ledger.run.models.base import Spent, Usage
from ledger.run.models.prices import list_price
from ledger.run.players.meter import tokens_spent

_MOST_TOKENS = 2**40
HISTORY_KEYS = ("messages", "contents", "conversations", "input")


def read_request(body: Any) -> Reading | None:
    """Return a request's system prompt and history, or `None` if it is of no known shape."""
    fields = fields_of(body)
    history = first_of(fields, *HISTORY_KEYS) if fields and not is_message(body) else body
    match history:
        case str() if fields:
            history = [{"role": "user", "content": history}]
        case [[dict(), *_] as only]:
            # LangChain sends a batch of one.
            history = only
    if not any(is_message(each) or "parts" in fields_of(each) for each in listed(history)):
        return None
    options = fields_of(fields.get("config")) | fields
    prompt = first_of(options, "system", "instructions", "system_instruction")
    return with_prompt(fields_of(prompt).get("parts", prompt), read_messages(history))


def with_prompt(prompt: Any, reading: Reading) -> Reading:
    """Put a system prompt that was sent apart from the messages before them."""
    if text := "\n".join(block for block in read_blocks(prompt) if isinstance(block, str)):
        reading.entries.insert(0, Turn("system", text))
    return reading


def read_response(body: Any) -> Reading | None:
    """Return what a model answered, or `None` if the response is of no known shape."""
    fields = fields_of(body)
    stop = first_of(fields, "stop_reason", "finish_reason")
    match fields or body:
        case {"choices": [dict(choice), *others]} | {"candidates": [dict(choice), *others]}:
            reading = read_response(choice)
            if reading and others:
                reading.unseen.append("a response has several choices, and none is marked as used")
            return reading
        case {"generations": [[dict(choice), *_], *_] | [dict(choice), *_]}:
            return read_response(choice.get("message", choice.get("text")))
        case {"output": {"message": dict(message)}} | {"message": dict(message)}:
            messages: Any = [message]
        case {"content": {"parts": _} as message}:
            messages = [message]
        case {"output": list(messages)}:
            pass
        case str():
            messages = [{"content": body}]
        case [dict(first), *_] if "toolName" in first and "type" not in first:
            messages = [{"role": "assistant", "tool_calls": body}]
        case [first, *_] if is_message(first) or is_block(first):
            messages = body
        case _ if is_message(body):
            messages = [body]
        case _:
            return None
    reading = read_messages(messages, as_answer=True)
    note_announced_calls(reading, stop)
    return reading


def unreadable(what: str, value: Any) -> Reading:
    return Reading(unseen=[f"Ledger cannot read {what}: {excerpt(value)}"])


def usage_in(body: Any) -> Usage | None:
    """Return the tokens that a response or a message states."""
    fields = fields_of(body)
    for wrapper in ("kwargs", "data"):
        fields = fields_of(fields.get(wrapper)) | fields
    match fields:
        case {"generations": [[{"message": message}, *_], *_]}:
            return usage_in(message)
    return read_usage(first_of(fields, "usage", "usage_metadata"))


def read_usage(given: Any) -> Usage | None:
    """Read token counts under any provider's names. `Usage.input` includes cached tokens."""
    fields = fields_of(given)
    for details in [value for name, value in fields.items() if name.endswith("_details")]:
        fields = fields_of(details) | fields

    def count(*names: str) -> int:
        found = first_of(fields, *names)
        return found if type(found) is int and 0 <= found < _MOST_TOKENS else 0

    read = count("prompt_tokens", "input_tokens", "prompt_token_count")
    written = count("completion_tokens", "output_tokens", "candidates_token_count")
    written += count("thoughts_token_count")
    # Anthropic, Bedrock and Inspect count these beside the input, unless a total says otherwise.
    beside = (
        count("cache_read_input_tokens", "input_tokens_cache_read"),
        count(
            "cache_creation_input_tokens", "cache_write_input_tokens", "input_tokens_cache_write"
        ),
    )
    if count("total_tokens") != read + written or read < sum(beside):
        read += sum(beside)
    cached = count("cached_tokens", "cached_content_token_count", "cache_read", "cache_read_tokens")
    stored = count("cache_write_tokens", "cache_creation")
    reasoning = count("reasoning_tokens", "thoughts_token_count", "reasoning")
    usage = Usage(read, beside[0] or cached, beside[1] or stored, written, reasoning)
    return usage if any(usage) else None


def at_list_price(spent: Spent) -> TokensSpent:
    return tokens_spent("agent", spent, list_price(spent.model, spent.seller))


def langfuse_usage(details: Any) -> Usage | None:
    """Read Langfuse's counts, in which each kind of token is apart from the others."""
    counts = {name: n for name, n in fields_of(as_json(details)).items() if type(n) is int}

    def total(*words: str) -> int:
        return sum(n for name, n in counts.items() if all(word in name for word in words))

    written = total("cache", "creation") + total("cache", "write")
    usage = Usage(
        total("input"), total("cache") - written, written, total("output"), total("reason")
    )
    return usage if usage.input or usage.output else read_usage(counts)
