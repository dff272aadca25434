"""Giving the tools that read the wall clock their task's date instead."""

import re
from collections.abc import Iterable
from contextvars import ContextVar
from datetime import UTC, datetime, tzinfo
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

pinned: ContextVar[datetime | None] = ContextVar("pinned", default=None)
"""The time of the call that is running; `None` for the wall clock."""

_TIMESTAMP = re.compile(r"\d{4}-[01]\d-[0-3]\dT[0-2]\d:[0-5]\d:[0-5]\dZ")
_READS_CLOCK = re.compile(rb"\bdatetime\.now\(")


def date_of(policy: str) -> datetime | None:
    """Return the first timestamp in a policy, if any.

    A policy opens by telling the agent the date and time.
    """
    found = _TIMESTAMP.search(policy)
    try:
        return datetime.fromisoformat(found[0]) if found else None
    except ValueError:
        return None


def install(modules: Iterable[ModuleType]) -> None:
    for module in modules:
        if vars(module).get("datetime") is datetime and _reads_clock(module):
            vars(module)["datetime"] = _Pinned


@cache
def _reads_clock(module: ModuleType) -> bool:
    return bool(_READS_CLOCK.search(Path(module.__file__ or "").read_bytes()))


class _AnyDatetime(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, datetime)


class _Pinned(datetime, metaclass=_AnyDatetime):
    @classmethod
    def now(cls, tz: tzinfo | None = None) -> Any:
        if (now := pinned.get()) is None:
            return datetime.now(tz)
        return now.astimezone(tz) if tz else now.astimezone(UTC).replace(tzinfo=None)
