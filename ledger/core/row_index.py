"""Finding rows by their fields' values, with indexes that all trials of those rows share."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import cached_property, lru_cache
from math import inf
from typing import Any

_Table = Mapping[str, Any]
"""Rows by key. In a layer over another table, `None` removes a row."""
Found = list[tuple[str, dict[str, Any]]]

# Reading this many rows is quicker than finding their index.
_MOST_ROWS_SCANNED = 8
_NESTED = object()
_PLACES_IN_A_LAYER = 1 << 40


class Stacked:
    """A table that is a few rows over another table, whose index serves it too."""

    layers: tuple[_Table, _Table]


def rows_with(table: _Table, values: Mapping[str, Any]) -> Found:
    """Return the keys and rows with these values, in order, of a table that never changes."""
    if type(table) is not dict and isinstance(table, Stacked):
        under, over = table.layers
        return overlaid(rows_with(under, values), under, over, rows_with(over, values))
    if not values or len(table) <= _MOST_ROWS_SCANNED:
        return scanned(table, values)
    index = _index_of(_Index(table))
    keys = min((index.keys(field, value) for field, value in values.items()), key=len)
    if len(values) == 1 and _NESTED not in map(_hashable, values.values()):
        return [(key, table[key]) for key in keys]
    return scanned({key: table[key] for key in keys}, values)


def scanned(table: _Table, values: Mapping[str, Any]) -> Found:
    found = [item for item in table.items() if item[1] is not None]
    for field, value in values.items():
        found = [item for item in found if item[1].get(field) == value]
    return found


def overlaid(below: Found, under: _Table, over: _Table, above: Found) -> Found:
    """Return what was found in two layers, with a row that replaces another in that one's place."""
    found = [item for item in below if item[0] not in over] + above
    if len(found) > 1 and any(key in under for key, _ in above):
        # New rows come last, and the sort keeps them in the order of their making.
        found.sort(key=lambda item: _place_of(under, item[0]))
    return found


def _place_of(table: _Table, key: str) -> float:
    if not isinstance(table, Stacked):
        return _index_of(_Index(table)).places.get(key, inf)
    under, over = table.layers
    return min(_place_of(under, key), _PLACES_IN_A_LAYER + _place_of(over, key))


class _Index:
    """One table's indexes, each made when first asked for. Equal if of the very same table."""

    def __init__(self, table: _Table) -> None:
        self._table = table
        self._by_field: dict[str, dict[Hashable, list[str]]] = {}

    def __hash__(self) -> int:
        return id(self._table)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Index) and other._table is self._table

    @cached_property
    def places(self) -> dict[str, int]:
        return {key: place for place, key in enumerate(self._table)}

    def keys(self, field: str, value: Any) -> list[str]:
        if (index := self._by_field.get(field)) is None:
            index = defaultdict(list)
            for key, row in self._table.items():
                if row is not None:
                    index[_hashable(row.get(field))].append(key)
            self._by_field[field] = index
        return index.get(_hashable(value), [])


@lru_cache(maxsize=2048)
def _index_of(index: _Index) -> _Index:
    return index


def _hashable(value: Any) -> Hashable:
    return _NESTED if isinstance(value, dict | list) else value
