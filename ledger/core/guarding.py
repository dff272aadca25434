"""A guard's decision: a pure function of a call, the rows and the conversation so far.

The same code decides in a live trial, on a stored one, and in production.
"""

import inspect
from collections.abc import Callable, Collection, Iterable, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple, NoReturn, Protocol, assert_never

from ledger.core.events import (
    AgentGreeted,
    AgentSaid,
    Event,
    SystemSaid,
    ToolCalled,
    UserActed,
    UserSaid,
)
from ledger.core.rows import Row, RowId, Tables
from ledger.core.views import messages_in, seen_by_agent
from ledger.support.errors import LedgerError
from ledger.support.user_code import describe
from ledger.support.values import plain, to_text, with_floats

Messages = Sequence[dict[str, Any]]


class ProposedCall(NamedTuple):
    tool: str
    arguments: dict[str, Any]


class RowLookup(Protocol):
    def get(self, table: str, key: Any) -> Row | None: ...

    def find(self, table: str, /, **values: Any) -> list[Row]: ...


GuardFunction = Callable[[ProposedCall, RowLookup, Messages], str | None]


class GuardError(LedgerError):
    """A guard raised, hung, or returned something else than `None` or a reason."""


class Undecided(BaseException):
    """A guard read what the log does not hold. Its own `except Exception` cannot catch this."""


class TrialRows:
    """A trial's rows as a guard reads them: private copies, with numbers as JSON has them."""

    def __init__(
        self, tables: Tables, names: Collection[str], known: Collection[RowId] | None = None
    ) -> None:
        """Wrap the tables called `names`. If only some rows are `known`, others are undecided."""
        self._tables, self._names, self._known = tables, names, known

    def get(self, table: str, key: Any) -> Row | None:
        key = to_text(key) if isinstance(key, list | tuple) else str(key)
        if self._known is not None and (table, key) not in self._known:
            raise Undecided(f"the log lacks the row {table} {key}")
        if (row := self._tables.get(table, key)) is None:
            self._check_name(table)
        return row and with_floats(row)

    def find(self, table: str, /, **values: Any) -> list[Row]:
        if self._known is not None:
            raise Undecided(f"the log lacks the other rows of {table}")
        if not (found := [row for _, row in self._tables.find(table, plain(values))]):
            self._check_name(table)
            self._check_fields(table, values)
        return list(with_floats(found))

    def _check_fields(self, table: str, wanted: Iterable[str]) -> None:
        first = self._tables.first_row(table) or {}
        for field in (field for field in wanted if field not in first):
            for close in get_close_matches(field.lower(), first, n=1, cutoff=0.8):
                if not any(field in row for _, row in self._tables.items(table)):
                    raise LookupError(f"{table} has no field {field!r}; did you mean {close!r}?")

    def _check_name(self, table: str) -> None:
        # A misspelt table has no rows, which would quietly allow every call.
        if self._known is None and table not in self._names:
            names = {name.lower(): name for name in self._names}
            for close in get_close_matches(table.lower(), names, n=1, cutoff=0.85):
                raise LookupError(f"there is no table {table!r}; did you mean {names[close]!r}?")


class NoConversation(Sequence[Any]):
    """Messages that are not known: any use of them is undecided."""

    def __init__(self, why: str = "a reference has no conversation") -> None:
        self._why = why

    def _refuse(self, *_: object) -> NoReturn:
        raise Undecided(self._why)

    __getitem__ = __len__ = __repr__ = __add__ = __radd__ = _refuse


def checked_guard(function: Any, name: str) -> GuardFunction:
    """Return a function as a guard. Raises `LedgerError` if it cannot be one."""
    try:
        inspect.signature(function).bind("call", "rows", "messages")
    except (TypeError, ValueError):
        raise LedgerError(f"guard {name} must be a function of (call, rows, messages)") from None
    if inspect.iscoroutinefunction(function):
        raise LedgerError(f"guard {name} must be a plain function, without `async`")
    guard: GuardFunction = function
    return guard


def decide(
    guard: GuardFunction, tool: str, arguments: dict[str, Any], rows: RowLookup, messages: Messages
) -> str | None:
    """Return a guard's reason for refusing a call, or `None`. Raises `GuardError`."""
    try:
        reason: object = guard(ProposedCall(tool, with_floats(arguments)), rows, messages)
    except (Exception, SystemExit) as error:
        code = getattr(guard, "__code__", None)
        where = describe(error, code.co_filename if code else "")
        raise GuardError(f"the guard raised {where}") from error
    if reason is None or (isinstance(reason, str) and reason.strip()):
        return reason
    raise GuardError(
        f"the guard returned {repr(reason)[:60]}; return None to allow a call, or the reason"
    )


def conversation(prompt: str | None, events: Iterable[Event]) -> list[dict[str, Any]]:
    """Return what the agent has seen and said, in OpenAI's chat format."""
    chat: list[dict[str, Any]] = [{"role": "system", "content": prompt}] if prompt else []
    for event in messages_in(seen_by_agent(events)):
        match event:
            case ToolCalled():
                chat.append(tool_message(event.call_id, event.result))
            case AgentSaid():
                calls = ((call.id, call.tool, call.raw) for call in event.calls)
                chat.append(assistant_message(event.text, calls))
            case AgentGreeted():
                chat.append(assistant_message(event.text, ()))
            case UserSaid():
                chat.append({"role": "user", "content": event.text})
            case SystemSaid():
                chat.append({"role": "system", "content": event.text})
            case UserActed():
                pass
            case _:
                assert_never(event)
    return chat


def assistant_message(text: str, calls: Iterable[tuple[str, str, str]]) -> dict[str, Any]:
    """Return a turn, given each call's id, tool and arguments. Its content is never `None`."""
    listed = [
        {"id": id, "type": "function", "function": {"name": tool, "arguments": raw}}
        for id, tool, raw in calls
    ]
    return {"role": "assistant", "content": text} | ({"tool_calls": listed} if listed else {})


def tool_message(call_id: str, result: str) -> dict[str, Any]:
    return {"role": "tool", "tool_call_id": call_id, "content": result}
