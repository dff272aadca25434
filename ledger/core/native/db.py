"""The transaction through which a native tool reads and writes rows."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any, TypeVar

import msgspec

from ledger.core.native.table import Table
from ledger.core.rows import Change, Row, RowId, Tables
from ledger.support.errors import ToolError
from ledger.support.values import decode, encode, plain, with_sorted_sets

R = TypeVar("R", bound=msgspec.Struct)

_FIRST_ID = 1001
_PLAIN = {str, int, bool, type(None)}


class Db:
    """A tool's view of the trial's tables. Its writes count only if the tool returns."""

    def __init__(self, tables: Tables, schema: Mapping[type, Table], now: datetime) -> None:
        self.now = now
        self._tables = tables
        self._schema = schema
        self._written: dict[RowId, Row | None] = {}
        self._numbers: dict[tuple[str, str], int] = {}
        self._handed_out: dict[int, tuple[msgspec.Struct, Row]] = {}
        """By identity, each struct that the tool holds, and what it held when last seen."""
        self._found: list[tuple[list[Any], list[Row]]] = []
        """More of them, as `find` gave them. Most tools update none, and need no index."""

    @property
    def today(self) -> date:
        return self.now.date()

    def get(self, kind: type[R], key: str | int) -> R:
        """The row with this key; the call is refused if there is none."""
        table = self._schema[kind]
        row = self._row(table.name, str(key))
        if row is None:
            raise ToolError(f"{table.name} has no row {key!r}")
        is_a_start_row = not self._written and self._tables.untouched(table.name) is not None
        found: R = table.struct(row, lasts=is_a_start_row)
        return self._hand_out(found, row)

    def find(self, kind: type[R], /, **values: Any) -> list[R]:
        """The rows whose fields have these values, oldest first."""
        table = self._schema[kind]
        written: dict[str, Row | None] = {}
        if self._written:
            written = {key: row for (name, key), row in self._written.items() if name == table.name}
        is_plain = _PLAIN.issuperset(map(type, values.values()))
        if is_plain and not written and (start := self._tables.untouched(table.name)) is not None:
            found, rows = table.look_up(start, values)
        else:
            values = values if is_plain else plain(with_sorted_sets(values))
            rows = [row for _, row in self._tables.find(table.name, values, written)]
            found = table.structs(rows)
        self._found.append((found, rows))
        return found.copy()

    def new_id(self, kind: type[R], prefix: str) -> str:
        """The next unused key of a table, such as `R-1003`. The same on every execution."""
        table = self._schema[kind].name
        number = self._numbers.get((table, prefix)) or self._tables.unused_number(
            table, prefix, _FIRST_ID
        )
        while True:
            key = f"{prefix}-{number}"
            if (table, key) not in self._written and not self._tables.ever_held(table, key):
                self._numbers[table, prefix] = number
                return key
            number += 1

    def insert(self, row: R) -> R:
        table, key, stored = self._checked(row)
        if self._row(table, key) is not None:
            raise ToolError(f"{table} already has a row {key!r}")
        self._written[table, key] = stored
        return self._hand_out(row, stored)

    def update(self, row: R, /, **values: Any) -> R:
        """Write `values`, and what was changed on `row` itself, to the stored row; return it."""
        key_field = self._schema[type(row)].key
        values = {**self._edits(row, whole=not values), **values}
        if key_field in values:
            raise ValueError(f"{key_field!r} is the key: delete the row and insert another")
        updated = msgspec.structs.replace(self.get(type(row), getattr(row, key_field)), **values)
        table, key, stored = self._checked(updated)
        self._written[table, key] = stored
        return self._hand_out(updated, stored)

    def delete(self, row: R) -> None:
        table, key, _ = self._checked(row)
        self.get(type(row), key)
        self._written[table, key] = None

    def _hand_out(self, row: R, stored: Row) -> R:
        self._handed_out[id(row)] = row, stored
        return row

    def _edits(self, row: msgspec.Struct, *, whole: bool) -> dict[str, Any]:
        """Return the fields edited since a row was read, so that a stale copy undoes no later
        write."""
        while self._found:
            for found, stored in zip(*self._found.pop(), strict=True):
                self._handed_out.setdefault(id(found), (found, stored))
        fields = msgspec.structs.asdict(row)
        if id(row) not in self._handed_out:
            del fields[self._schema[type(row)].key]
            return fields if whole else {}
        seen = decode(encode(self._handed_out[id(row)][1]), type(row))
        edits = {name: value for name, value in fields.items() if value != getattr(seen, name)}
        if edits:
            self._hand_out(row, self._checked(row)[2])
        return edits

    def _changes(self) -> list[Change]:
        if not self._written:
            return []
        return [
            Change(table, key, before, after)
            for (table, key), after in self._written.items()
            if (before := self._tables.get(table, key)) != after
        ]

    def _row(self, table: str, key: str) -> Row | None:
        if (table, key) in self._written:
            return self._written[table, key]
        return self._tables.get(table, key)

    def _checked(self, row: msgspec.Struct) -> tuple[str, str, Row]:
        table = self._schema[type(row)]
        try:
            return table.name, *table.check(row)
        except msgspec.ValidationError as error:
            raise ToolError(f"{table.name} cannot hold that row: {error}") from None
