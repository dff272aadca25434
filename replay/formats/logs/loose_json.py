"""Reading JSON whose writers disagree on spelling, and on what they nest as text."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ledger.support.values import parse, to_text

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")


def as_json(value: Any) -> Any:
    """Return the structure that a text holds as JSON, and any other value as it is."""
    with suppress(ValueError):
        return parse(value) if isinstance(value, str) else value
    return value


def fields_of(value: Any) -> dict[str, Any]:
    """Return an object's fields that are not null, named in snake case; none for other values."""
    if not isinstance(value, dict):
        return {}
    return {snake_case(str(name)): each for name, each in value.items() if each is not None}


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    return _WORD_START.sub("_", name.strip()).lower().replace("-", "_")


def first_of(fields: dict[str, Any], *names: str) -> Any:
    """Return the value of the first name that has one."""
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def is_set(flag: Any) -> bool:
    """Return whether a flag is on. Some logs write every value as text."""
    return bool(flag) and str(flag).lower() not in ("false", "0", "none", "null")


def listed(value: Any) -> list[Any]:
    """Return a list as it is, nothing for null, and any other value as a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def excerpt(value: Any) -> str:
    return to_text(value)[:80]
