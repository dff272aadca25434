"""Rows, their changes, and tables that copy on write."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, Literal

from ledger.core.row_index import overlaid, rows_with, scanned
from ledger.support.values import Record

Row = dict[str, Any]
Rows = Mapping[str, Mapping[str, Row]]
"""Table, then key, then row. Rows are shared between trials and never edited in place."""

RowId = tuple[str, str]

OUTBOX = "_outbox"
"""The table of what a mounted server tried to send out, such as mail."""

Actor = Literal["agent", "user"]
"""Who makes a call."""

_NO_ROWS: Mapping[str, Row] = {}


class Change(Record, frozen=True):
    """One row before and after one call; `None` where it does not exist."""

    table: str
    key: str
    before: Row | None
    after: Row | None


class NetChanges:
    """Each row's whole change, over changes that follow one another."""

    def __init__(self, changes: Iterable[Change] = ()) -> None:
        self._net: dict[RowId, Change] = {}
        self.add(changes)

    def add(self, changes: Iterable[Change]) -> None:
        for change in changes:
            first = self._net.get(place := (change.table, change.key), change)
            self._net[place] = Change(*place, first.before, change.after)

    def __iter__(self) -> Iterator[Change]:
        return (change for change in self._net.values() if change.before != change.after)


class Tables:
    """Shared start rows under one trial's own changes."""

    def __init__(self, start: Rows) -> None:
        self._start = start
        self._changed: dict[str, dict[str, Row | None]] = {}
        self._added: dict[str, int] = defaultdict(int)
        self._held_below: dict[tuple[str, str], int] = {}

    def get(self, table: str, key: str) -> Row | None:
        changed = self._changed.get(table)
        if changed is not None and key in changed:
            return changed[key]
        return self._start.get(table, _NO_ROWS).get(key)

    def items(self, table: str) -> Iterator[tuple[str, Row]]:
        start, changed = self._start.get(table, {}), self._changed.get(table, {})
        for key, row in start.items():
            if (current := changed.get(key, row)) is not None:
                yield key, current
        for key, added in changed.items():
            if added is not None and key not in start:
                yield key, added

    def first_row(self, table: str) -> Row | None:
        """Return a table's oldest row, without reading the others."""
        keys = chain(self._start.get(table, ()), self._changed.get(table, ()))
        return next((row for key in keys if (row := self.get(table, key)) is not None), None)

    def find(
        self, table: str, values: Mapping[str, Any], pending: Mapping[str, Row | None] = {}
    ) -> list[tuple[str, Row]]:
        """Return the keys and rows whose fields have these values, oldest first.

        `pending` are writes to the table that have not been applied yet.
        """
        start = self._start.get(table, {})
        found = rows_with(start, values)
        if not (pending or table in self._changed):
            return found
        changed = {**self._changed.get(table, {}), **pending}
        return overlaid(found, start, changed, scanned(changed, values))

    def untouched(self, table: str) -> Mapping[str, Row] | None:
        """Return a table's start rows, or `None` if the trial has changed any."""
        return None if table in self._changed else self._start.get(table, _NO_ROWS)

    def ever_held(self, table: str, key: str) -> bool:
        return key in self._changed.get(table, ()) or key in self._start.get(table, ())

    def size_hint(self, table: str) -> int:
        """How many keys the table has ever held."""
        return len(self._start.get(table, ())) + self._added[table]

    def unused_number(self, table: str, prefix: str, first: int) -> int:
        """The lowest number past the table's size that no key such as `R-1003` has ever had."""
        number = max(first + self.size_hint(table), self._held_below.get((table, prefix), 0))
        while self.ever_held(table, f"{prefix}-{number}"):
            number += 1
        self._held_below[table, prefix] = number
        return number

    def apply(self, changes: Iterable[Change]) -> None:
        for change in changes:
            self._added[change.table] += not self.ever_held(change.table, change.key)
            self._changed.setdefault(change.table, {})[change.key] = change.after

    def snapshot(self) -> dict[str, dict[str, Row]]:
        return {table: dict(self.items(table)) for table in {**self._start, **self._changed}}
