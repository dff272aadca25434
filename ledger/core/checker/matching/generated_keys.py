"""Telling where a row refers to a row whose key was generated during the trial."""

import re
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ledger.core.checker.meaning import DEFAULT_COMPARISON
from ledger.core.rows import Row, RowId
from ledger.core.task import Comparison

_WORD = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[^\W_A-Z]+|[A-Z]")
_OWN_KEY_NAMES = ("id", "pk", "rowid", "key")
_SHORTEST_TOKEN = 8

_Rename = Callable[[RowId], Hashable]


@dataclass(frozen=True, slots=True)
class Reference:
    """Stands in a row for the generated key of `row`."""

    row: RowId


class GeneratedKeys:
    """The generated keys of one side: the solution's, or the trial's."""

    def __init__(
        self, created: Mapping[RowId, Row], tables: Mapping[str, Comparison], names: Collection[str]
    ) -> None:
        """Index `created`, the new rows of tables with generated keys. `names` are all tables."""
        self._tables, self._names = tables, frozenset(names)
        self._owners: dict[str, list[str]] = {}
        self._own_key: dict[str, set[str]] = {}
        for (table, key), row in created.items():
            self._owners.setdefault(key, []).append(table)
            holding = {field for field, value in row.items() if _as_key(value) == key}
            self._own_key[table] = self._own_key.get(table, holding) & holding
        for table, fields in self._own_key.items():
            types = tables[table].types
            declared = {field for field in fields if types.get(field) == "key"}
            plain = {field for field in fields if "".join(_words(field)) in _OWN_KEY_NAMES}
            named = {field for field in fields if _table_of_id(field, self._names) == table}
            self._own_key[table] = declared or plain or named

    def rewrite(self, table: str, row: Row, rename: _Rename = Reference) -> Row:
        """The row with each reference replaced by `rename(target)`."""
        if not (owners := self._owners):
            return row
        return {
            field: value
            if value is None or (type(value) is str and value not in owners)
            else self._rewritten(table, field, value, rename)
            for field, value in row.items()
        }

    def _rewritten(self, table: str, field: str, value: Any, rename: _Rename) -> Any:
        if isinstance(value, list):
            return [self._rewritten(table, field, item, rename) for item in value]
        if isinstance(value, dict):
            return {
                # The id of a nested object is named by the field that holds the object.
                self._rewritten(table, field, name, rename): self._rewritten(
                    table, f"{field}.id" if name == "id" else name, item, rename
                )
                for name, item in value.items()
            }
        key = _as_key(value)
        if key is None or key not in self._owners:
            return value
        target = self._target(table, field, key)
        return rename((target, key)) if target in self._owners[key] else value

    def _target(self, table: str, field: str, key: str) -> str | None:
        declared = self._tables.get(table, DEFAULT_COMPARISON).references.get(field)
        if declared is not None:
            return declared
        owners = self._owners[key]
        within = field in self._own_key.get(table, ()) or _words(field) == ("parent", "id")
        if within and table in owners:
            return table
        named = _table_of_id(field, self._names)
        if not _is_distinctive(key):
            # Beside its own key, a line's `line_id` is as likely its place in the order.
            beside_own_key = named == table and _is_named(_words(field)[:-1], _words(table))
            return None if beside_own_key else named
        return named or _table_of(_words(field), owners) or _only(owners)


def is_own_key(field: str, value: object, key: str) -> bool:
    """Return whether a field holds its row's own key. It picks a finding, never a verdict."""
    return _as_key(value) == key and (
        not key.isdigit() or field.lower().endswith(("id", "key", "number"))
    )


def _as_key(value: object) -> str | None:
    return str(value) if type(value) in (str, int) else None


@lru_cache(maxsize=4096)
def _is_distinctive(key: str) -> bool:
    """Return whether a key can be recognised by its text alone.

    R-17 can only be that row; 17 may as well be a quantity, and B a grade.
    """
    has_letter, has_digit = any(map(str.isalpha, key)), any(map(str.isdigit, key))
    return has_letter and (has_digit or len(key) >= _SHORTEST_TOKEN)


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


@lru_cache(maxsize=4096)
def _table_of_id(field: str, tables: frozenset[str]) -> str | None:
    """The one table that a field such as `refund_id` or `originalRefundIds` names."""
    words = _words(field)
    return _table_of(words[:-1], tables) if words[-1:] in (("id",), ("ids",)) else None


def _table_of(noun: tuple[str, ...], tables: Collection[str]) -> str | None:
    """Return the table that a noun names: `line` is `lines` rather than `order_lines`."""
    named = [t for t in tables if _is_named(noun, _words(t)) or _is_named(_words(t), noun)]
    exact = [table for table in named if len(_words(table)) == len(noun)]
    return _only(exact or named)


def _is_named(short: tuple[str, ...], long: tuple[str, ...]) -> bool:
    """Whether `long` ends in the words of `short`, singular or plural."""
    if not short or len(short) > len(long) or short[:-1] != long[-len(short) : -1]:
        return False
    one, other = sorted((short[-1], long[-1]), key=len)
    return other in (one, one + "s", one + "es", one[:-1] + "ies")


def _only(tables: list[str]) -> str | None:
    return tables[0] if len(tables) == 1 else None
