"""A struct type as a table: the way from its structs to stored rows, and back."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from ledger.core.native.field_types import field_types, is_flat
from ledger.core.row_index import rows_with
from ledger.core.rows import Row
from ledger.support.values import decode, encode, plain, with_sorted_sets

_MOST_ROWS_REMEMBERED = 30_000
# What remembering a lookup costs beside its rows.
_ROWS_FOR_A_LOOKUP = 4


class _Lookup(NamedTuple):
    source: object
    """The table or row. It is kept, so that no other comes to have its `id`."""
    rows: list[Row]
    originals: Any
    """Flat structs to copy, or else the JSON to decode them from."""


class Table:
    def __init__(self, name: str, kind: type[Struct], key: str) -> None:
        self.name, self.kind, self.key = name, kind, key
        self.types = field_types(kind)
        self._list: Any = list[kind]  # type: ignore[valid-type]
        self._copy: Any = kind.__copy__ if is_flat(kind) else None  # type: ignore[attr-defined]
        self._lookups: dict[Hashable, _Lookup] = {}
        self._remembered = 0

    def check(self, row: object) -> tuple[str, Row]:
        """The key and stored form of a struct or mapping. Raises `msgspec.ValidationError`."""
        [stored] = self._stored([decode(encode(row), self.kind)])
        return str(stored[self.key]), stored

    def check_all(self, rows: list[Any]) -> dict[str, Row]:
        """Return what `check` gives for each row, in a fraction of the time."""
        stored = self._stored(self.structs(rows))
        return {str(row[self.key]): row for row in stored}

    def structs(self, rows: list[Any]) -> list[Any]:
        decoded: list[Any] = decode(encode(rows), self._list)
        return decoded

    def struct(self, row: Row, *, lasts: bool) -> Any:
        """Return a new struct for a stored row. One that `lasts` will be asked for again."""
        if not (lasts and self._copy):
            return decode(encode(row), self.kind)
        if (found := self._lookups.get(id(row))) is None:
            found = self._remember(id(row), row, [row])
        return self._copy(found.originals[0])

    def look_up(
        self, start: Mapping[str, Row], values: Mapping[str, Hashable]
    ) -> tuple[list[Any], list[Row]]:
        """Return new structs for the start rows with these values, and those rows.

        Start rows never change, so every page and every trial after the first finds them ready.
        """
        if (found := self._lookups.get(asked := (id(start), *values.items()))) is None:
            rows = [row for _, row in rows_with(start, values)]
            if len(rows) > _MOST_ROWS_REMEMBERED:
                return self.structs(rows), rows
            found = self._remember(asked, start, rows)
        if self._copy:
            return list(map(self._copy, found.originals)), found.rows
        return decode(found.originals, self._list), found.rows

    def _remember(self, asked: Hashable, source: object, rows: list[Row]) -> _Lookup:
        self._remembered += len(rows) + _ROWS_FOR_A_LOOKUP
        if self._remembered > _MOST_ROWS_REMEMBERED:
            self._lookups, self._remembered = {}, len(rows)
        originals = self.structs(rows) if self._copy else encode(rows)
        self._lookups[asked] = found = _Lookup(source, rows, originals)
        return found

    def _stored(self, structs: list[Any]) -> list[Row]:
        rows: list[Row] = plain(structs if self._copy else list(map(with_sorted_sets, structs)))
        return rows
