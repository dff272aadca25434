"""A native domain: tables as structs, tools as typed functions, and a written policy."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ledger.core.native.db import Db
from ledger.core.native.table import Table
from ledger.core.native.tool import Tool
from ledger.core.rows import Row, Rows, Tables
from ledger.core.store.start_rows import Layered
from ledger.core.suite import Dialogue, Environment, Outcome, Suite, ToolSchema
from ledger.core.task import Comparison, Task
from ledger.support import files
from ledger.support.errors import LedgerError, ToolError, did_you_mean
from ledger.support.values import to_repeatable_text

S = TypeVar("S", bound=type[msgspec.Struct])
F = TypeVar("F", bound=Callable[..., object])

_DEFAULT_NOW = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)


class Domain:
    """One business. Declare its tables with `@domain.table` and its tools with `@domain.tool`."""

    def __init__(self, name: str, policy: str | Path, *, now: datetime = _DEFAULT_NOW) -> None:
        self.name = name
        self.prompt = files.read_text(policy) if isinstance(policy, Path) else policy
        self.now = now
        self.comparisons: dict[str, Comparison] = {}
        self._tables: dict[type, Table] = {}
        self._tools: dict[str, Tool] = {}
        self._user_tools: dict[str, Tool] = {}
        self._hand_offs: list[str] = []
        self._tasks: list[Task] = []
        self._shared: dict[str, dict[str, Row]] = {}

    def table(
        self,
        name: str,
        *,
        key: str = "id",
        ignore: Sequence[str] = (),
        unordered: Sequence[str] = (),
        generated_keys: bool = False,
        references: Mapping[str, str] | None = None,
    ) -> Callable[[S], S]:
        """Declare a struct as a table. Put free text in `ignore`: it is never compared."""

        def declare(kind: S) -> S:
            for field in (key, *ignore, *unordered, *(references or ())):
                if field not in (fields := kind.__struct_fields__):
                    hint = did_you_mean(field, fields)
                    raise LedgerError(f"table {name} has no field {field!r}; {hint}")
            self._tables[kind] = table = Table(name, kind, key)
            self._shared[name] = {}
            self.comparisons[name] = Comparison(
                ignore=tuple(ignore),
                unordered=tuple(unordered),
                generated_keys=generated_keys,
                references=dict(references or {}),
                types=table.types if key == "id" else {key: "key", **table.types},
            )
            return kind

        return declare

    def tool(self, function: F) -> F:
        """Declare a function as a tool. Its first parameter is the `Db`."""
        self._tools[function.__name__] = Tool(function)
        return function

    def irreversible_tool(self, function: F) -> F:
        """Declare a tool whose effect cannot be taken back, so that `--guard approve` asks
        first."""
        self._tools[function.__name__] = Tool(function, irreversible=True)
        return function

    def hand_off_tool(self, function: F) -> F:
        """Declare a tool that passes the user on to someone else, so that causes can name that."""
        self._hand_offs.append(function.__name__)
        return self.tool(function)

    def user_tool(self, function: F) -> F:
        """Declare a tool that only the user has. The agent must ask them to use it."""
        self._user_tools[function.__name__] = Tool(function)
        return function

    def share(self, rows: Mapping[str, Sequence[Any]]) -> None:
        """Add rows, by table, that every task starts with."""
        for name, keyed in self._keyed(rows, f"domain {self.name}").items():
            # A new table, since the old one may have been indexed.
            self._shared[name] = self._shared[name] | keyed

    def add_tasks(self, tasks: Iterable[Task]) -> None:
        self._tasks += [task.replace(domain=self.name) for task in tasks]

    def suite(self) -> Suite:
        return Suite(self.name, list(self._tasks), {self.name: self})

    @cached_property
    def schemas(self) -> list[ToolSchema]:
        return [tool.schema for tool in self._tools.values()]

    def dialogue(self, task: Task) -> Dialogue:
        user_tools = [tool.schema for tool in self._user_tools.values()]
        return Dialogue(user_tools=user_tools, hand_off_tools=self._hand_offs)

    def start_rows(self, task: Task) -> Rows:
        if not task.rows:
            return self._shared
        return Layered(self._shared, self._keyed(task.rows, f"task {task.name}"))

    def open(self, task: Task, start: Rows) -> AbstractAsyncContextManager[Environment]:
        return nullcontext(NativeEnvironment(self, Tables(start), task.now or self.now))

    def _keyed(self, rows: Mapping[str, Sequence[Any]], owner: str) -> dict[str, dict[str, Row]]:
        tables = {table.name: table for table in self._tables.values()}
        keyed: dict[str, dict[str, Row]] = {}
        for name, listed in rows.items():
            if name not in tables:
                raise LedgerError(f"{owner}: no table {name!r}; {did_you_mean(name, tables)}")
            keyed[name] = _checked(tables[name], list(listed), owner)
        return keyed


def declared_tables(domain: Domain) -> list[Table]:
    return list(domain._tables.values())


def with_rows(domain: Domain, rows: Mapping[str, Sequence[Any]]) -> Domain:
    """A copy that shares more rows. The original belongs to a module that may be loaded again."""
    extended = copy.copy(domain)
    extended._shared = {name: dict(shared) for name, shared in domain._shared.items()}
    extended.share(rows)
    return extended


def _checked(table: Table, listed: list[Any], owner: str) -> dict[str, Row]:
    with suppress(msgspec.ValidationError):
        if len(keyed := table.check_all(listed)) == len(listed):
            return keyed
    # One by one, to name the row at fault.
    keyed = {}
    for place, row in enumerate(listed, 1):
        try:
            key, stored = table.check(row)
        except msgspec.ValidationError as error:
            raise LedgerError(f"{owner}: {table.name}, row {place}: {error}") from None
        if key in keyed:
            raise LedgerError(f"{owner}: {table.name}, row {place}: key {key!r} is used twice")
        keyed[key] = stored
    return keyed


class NativeEnvironment:
    def __init__(self, domain: Domain, tables: Tables, now: datetime) -> None:
        self.tables = tables
        self._domain = domain
        self._now = now

    async def call(self, tool: str, arguments: dict[str, Any]) -> Outcome:
        return self._run(self._domain._tools.get(tool), tool, arguments)

    async def user_call(self, tool: str, arguments: dict[str, Any]) -> Outcome:
        return self._run(self._domain._user_tools.get(tool), tool, arguments)

    def _run(self, found: Tool | None, tool: str, arguments: dict[str, Any]) -> Outcome:
        db = Db(self.tables, self._domain._tables, self._now)
        try:
            if found is None:
                raise ToolError(f"there is no tool named {tool!r}")
            returned = found.function(db, **found.bind(arguments))
        except ToolError as refusal:
            return Outcome(f"Error: {refusal}", error=True)
        result = returned if isinstance(returned, str) else to_repeatable_text(returned)
        changes = db._changes()
        self.tables.apply(changes)
        return Outcome(result, changes=changes)
