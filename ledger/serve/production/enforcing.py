"""`ledger.enforce`: a guard and its rows, ready to be asked before each call."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ledger.core.guarding import (
    GuardError,
    GuardFunction,
    Messages,
    NoConversation,
    RowLookup,
    Undecided,
    assistant_message,
    checked_guard,
    decide,
    tool_message,
)
from ledger.core.rows import Row
from ledger.replay.formats.logs.conversation import CallResult, Turn
from ledger.replay.formats.logs.dialects import read_messages
from ledger.serve.production import sdk_hooks
from ledger.support.values import parse, to_text, with_floats

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine


class Enforcer:
    """A guard in production. If the guard raises, so does this, and the call is not made."""

    def __init__(self, guard: GuardFunction, rows: RowLookup) -> None:
        self._guard, self._rows = guard, rows

    def __call__(
        self, tool: str, arguments: dict[str, Any] | str, messages: Iterable[Any] = ()
    ) -> str | None:
        """Return the reason for refusing a call, or `None`. Messages may be any provider's."""
        if isinstance(arguments, str):
            try:
                arguments = parse(arguments) if arguments.strip() else {}
            except ValueError as error:
                return f"cannot read the arguments: {error}"
        if not isinstance(arguments, dict):
            return "cannot read the arguments: they must be a JSON object"
        try:
            return decide(self._guard, tool, arguments, self._rows, _as_chat(messages))
        except Undecided as lack:
            raise GuardError(f"the guard reads the conversation, but {lack}") from None

    def openai_agents(self, agent: Any) -> Any:
        """Put the guard before the tools of an agent and of those it hands off to; return it."""
        sdk_hooks.guard_openai_agent(self, agent)
        return agent

    def pydantic_ai(self) -> Any:
        """Return a capability for `Agent(capabilities=[…])`."""
        return sdk_hooks.pydantic_ai_capability(self)

    def langgraph(self) -> Any:
        """Return middleware for `create_agent`. A `ToolNode` takes its `wrap_tool_call`."""
        return sdk_hooks.langgraph_middleware(self)


def enforce(guard: GuardFunction, rows: "str | URL | Engine | RowLookup") -> Enforcer:
    """Return a guard for production, on a SQLAlchemy URL or engine, or your own lookup."""
    guard = checked_guard(guard, getattr(guard, "__name__", "object"))
    if hasattr(rows, "get"):
        return Enforcer(guard, _OwnRows(rows))
    from ledger.serve.production.sql_rows import SqlRows

    return Enforcer(guard, SqlRows(rows))


class _OwnRows:
    """A user's lookup, whose rows a guard gets as it does in a trial: copied, in JSON's types."""

    def __init__(self, lookup: Any) -> None:
        self._lookup = lookup

    def get(self, table: str, key: Any) -> Row | None:
        row: Row | None = with_floats(self._lookup.get(table, key))
        return row

    def find(self, table: str, /, **values: Any) -> list[Row]:
        return list(map(with_floats, self._lookup.find(table, **values)))


def _as_chat(messages: Iterable[Any]) -> Messages:
    dumped = [m.model_dump(mode="json") if hasattr(m, "model_dump") else m for m in messages]
    reading = read_messages(dumped)
    # What was left out may be the very refusal, or the earlier call, that the guard looks for.
    if reading.unseen:
        return NoConversation(reading.unseen[0])
    return list(map(_as_message, reading.entries))


def _as_message(entry: Turn | CallResult) -> dict[str, Any]:
    if isinstance(entry, CallResult):
        return tool_message(entry.call_id, _as_text(entry.content))
    if entry.role == "assistant":
        calls = ((call.id, call.tool, _as_text(call.arguments)) for call in entry.calls)
        return assistant_message(entry.text, calls)
    return {"role": entry.role, "content": entry.text}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else to_text(value)
