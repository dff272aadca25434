"""Values reduced to their meaning: hashable, and equal exactly when they count as the same."""

from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import Any, Final, cast

from ledger.core.rows import Row
from ledger.core.task import Comparison

Meaning = dict[str, Hashable]
"""The compared fields of a row."""

ABSENT: Final = ("absent",)
DEFAULT_COMPARISON: Final = Comparison()

# A float that prints with this many digits carries the rounding of the sums that made it.
_NOISY_DIGITS = 14
_KEPT_DIGITS = 12
_FEWEST_PLACES, _MOST_PLACES = 4, 9

_THEIR_OWN_MEANING = {str, int, type(None)}
"""Unless a field's type says more."""

_Types = dict[str | None, Any]
"""A tree of field names and list places, with a value's own type under `None`."""


def meaning(value: Any) -> Hashable:
    """Return the form in which a value is compared.

    12 equals 12.0, but neither equals `True` or "12".
    """
    return value if type(value) in _THEIR_OWN_MEANING else _meaning(value, {}, False)


def row_meaning(row: Row, how: Comparison) -> Meaning:
    types = _type_tree(tuple(how.types.items()), tuple(how.unordered))
    ignore, only = how.ignore, how.only
    return {
        field: value
        if type(value) in _THEIR_OWN_MEANING and field not in types
        else _meaning(value, types.get(field, {}), how.unordered_lists)
        for field, value in row.items()
        if field not in ignore and (only is None or field in only)
    }


def field_meaning(field: str, value: Any, how: Comparison) -> Hashable:
    """Return what a field's value means, even if the comparison leaves that field out."""
    if type(value) in _THEIR_OWN_MEANING and field not in how.types:
        return cast(Hashable, value)
    types = _type_tree(tuple(how.types.items()), tuple(how.unordered))
    return _meaning(value, types.get(field, {}), how.unordered_lists)


def differing_fields(one: Meaning, other: Meaning) -> list[str]:
    return [f for f in {**one, **other} if one.get(f, ABSENT) != other.get(f, ABSENT)]


def multiset(members: Iterable[Hashable]) -> Hashable:
    return ("multiset", frozenset(Counter(members).items()))


def _meaning(value: Any, types: _Types, unordered_lists: bool) -> Hashable:
    if isinstance(value, str):
        return _instant(value) if types.get(None) == "time" else value
    if isinstance(value, bool):
        return ("bool", value)
    if isinstance(value, Decimal):
        return value if types.get(None) == "decimal" else _without_float_noise(value)
    if isinstance(value, dict):
        items = ((k, _meaning(v, _within(types, k), unordered_lists)) for k, v in value.items())
        return ("object", frozenset(items))
    if isinstance(value, list | tuple):
        members = tuple(
            _meaning(item, _within(types, str(place)), unordered_lists)
            for place, item in enumerate(value)
        )
        is_plain = unordered_lists and not any(isinstance(v, dict | list | tuple) for v in value)
        return multiset(members) if is_plain or types.get(None) == "set" else ("list", members)
    scalar: Hashable = value
    return scalar


def _within(types: _Types, name: str) -> _Types:
    return types.get(name) or types.get("*", {})  # type: ignore[no-any-return]


@lru_cache(maxsize=1024)
def _type_tree(types: tuple[tuple[str, str], ...], unordered: tuple[str, ...]) -> _Types:
    tree: _Types = {field: {None: "set"} for field in unordered}
    for path, kind in types:
        branch = tree
        for name in path.split("."):
            branch = branch.setdefault(name, {})
        branch[None] = kind
    return tree


def _instant(text: str) -> Hashable:
    """Return an ISO text as a time, and any other as it is.

    Python's times are equal, and hash alike, across zones.
    """
    for kind in (datetime, time):
        with suppress(ValueError):
            return kind.fromisoformat(text)
    return text


def _without_float_noise(number: Decimal) -> Decimal:
    """Round away a float's noise, so that 31.650000000000002 is 31.65.

    A number that no float prints as is exact, and stays so.
    """
    if len(str(number)) < _NOISY_DIGITS and abs(number.adjusted()) < _KEPT_DIGITS:
        return number
    printed = Decimal(repr(float(number)))
    if printed != number or len(printed.as_tuple().digits) < _NOISY_DIGITS:
        return number
    places = min(max(_KEPT_DIGITS - 1 - number.adjusted(), _FEWEST_PLACES), _MOST_PLACES)
    return Decimal(repr(round(float(number), places)))
