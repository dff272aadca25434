"""A struct type as a table: the way from its structs to stored rows, and back."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ledger.core.native.field_types import field_types, is_flat
from ledger.core.rows import Row
from ledger.support.values import decode, encode, plain, with_sorted_sets

# Copying a struct is several times quicker than decoding it, which tells from this many on.
_FEWEST_REMEMBERED = 8
_MOST_REMEMBERED = 20_000


class Table:
    def __init__(self, name: str, kind: type[Struct], key: str) -> None:
        self.name, self.kind, self.key = name, kind, key
        self.types = field_types(kind)
        self._list: Any = list[kind]  # type: ignore[valid-type]
        self._is_flat = is_flat(kind)
        self._decoded: dict[int, tuple[Row, Any]] = {}
        """By identity, rows that were read, each with a struct that no tool ever holds."""

    def check(self, row: object) -> tuple[str, Row]:
        """The key and stored form of a struct or mapping. Raises `msgspec.ValidationError`."""
        stored: Row = self._stored(decode(encode(row), self.kind))
        return str(stored[self.key]), stored

    def check_all(self, rows: Sequence[object]) -> dict[str, Row]:
        """Return what `check` gives for each row, in a fraction of the time."""
        stored = self._stored(decode(encode(list(rows)), self._list))
        return {str(row[self.key]): row for row in stored}

    def structs(self, rows: list[Row]) -> list[Any]:
        """Return a new struct for each stored row, which its holder may edit."""
        if not (self._is_flat and _FEWEST_REMEMBERED <= len(rows) <= _MOST_REMEMBERED):
            decoded: list[Any] = decode(encode(rows), self._list)
            return decoded
        known = self._decoded
        if new := [row for row in rows if id(row) not in known]:
            if len(known) + len(new) > _MOST_REMEMBERED:
                # Not cleared, since a slow tool may still be reading it on its own thread.
                known, new = {}, rows
            pairs = zip(new, decode(encode(new), self._list), strict=True)
            known.update(zip(map(id, new), pairs, strict=True))
            self._decoded = known
        return [known[id(row)][1].__copy__() for row in rows]

    def _stored(self, typed: object) -> Any:
        return plain(typed if self._is_flat else with_sorted_sets(typed))
