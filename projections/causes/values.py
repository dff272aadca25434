"""Where a value appears in a trial: in which message, and at which path of a result or a call."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal

from ledger.core.events import Evidence, ToolCalled
from ledger.core.transcript import Entry
from ledger.support.text import alphanumerics, one_line
from ledger.support.values import parse, to_text

_BESIDE = 60
_AN_ID = re.compile(r"(?=\S*\d)(?=\S*[A-Za-z])\S{3,}|#?\d{4,}|[A-Z]{5,}")
_A_TIME = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?(:\d\d)? ?[ap]m", re.IGNORECASE)


class Value:
    """A plain value that a call sent, or that the reference has there."""

    def __init__(self, value: Any, side: Literal["wrong", "required"]) -> None:
        self.value, self._side = value, side
        self.is_number = isinstance(value, int | Decimal) and not isinstance(value, bool)
        self._text = value if isinstance(value, str) else to_text(value)
        self.is_an_id = (
            isinstance(value, str) and bool(_AN_ID.fullmatch(value)) and not _A_TIME.match(value)
        )
        """It has the form of an id, so it would not turn up in a message by chance."""

    def __str__(self) -> str:
        return one_line(to_text(self.value), 60)

    def span_in(self, text: str) -> tuple[int, int] | None:
        """Find it whole, in any letter case: not inside a longer word or number."""
        sought = re.escape(self._text.lstrip("#"))
        found = sought and re.search(
            rf"(?<![^\W_])(?<!\d[.,]){sought}(?![^\W_]|[.,]\d)", text, re.I
        )
        return found.span() if found else None

    def may_be_in(self, texts: Iterable[str]) -> bool:
        """Return whether some text has its letters and digits in a row, however it is spelt."""
        bare = _bare(self._text)
        return any(bare in _bare(text) for text in texts)

    def first_in(self, entries: Iterable[Entry]) -> Entry | None:
        return next((entry for entry in entries if self.span_in(entry.text)), None)

    def quote(self, text: str, message: int | None, path: str | None = None) -> Evidence:
        """Quote the part of a line that holds it."""
        start, end = self.span_in(text) or (0, 0)
        first = max(text.rfind("\n", 0, start) + 1, start - _BESIDE)
        line = text[first : end + _BESIDE].partition("\n")[0]
        span = start - first, end - first
        return Evidence(message, line, None, path, first, self._side, span)

    def quote_message(self, entry: Entry) -> Evidence:
        return self.quote(entry.text, entry.message, self._path_in(entry))

    def quote_argument(self, call: ToolCalled, message: int, path: str) -> Evidence:
        """Quote it as the argument at a path, with its name if the two stand together."""
        name = re.escape(re.sub(r"\[\d+\]", "", path).rpartition(".")[2])
        written = re.escape(to_text(self.value))
        found = re.search(rf'(?:"{name}"\s*:\s*)({written})', call.raw)
        found = found or re.search(rf"({written})", call.raw)
        if found is None:
            return Evidence(message, call.raw[: 4 * _BESIDE], call.number, path, side=self._side)
        span = found.start(1) - found.start(), len(found[0])
        return Evidence(message, found[0], call.number, path, found.start(), self._side, span)

    def place_in(self, entry: Entry) -> str:
        """Return where a message has it, to complete "It first appears …"."""
        if entry.call is None:
            whose = "the user's words" if entry.kind == "user" else "an instruction"
            return f"in {whose} (message {entry.message})"
        at = f", at {one_line(path, 60)}" if (path := self._path_in(entry)) else ""
        return f"in the result of {entry.call.tool} (message {entry.message}{at})"

    def _path_in(self, entry: Entry) -> str | None:
        try:
            result = parse(entry.text) if entry.call else None
        except ValueError:
            return None
        return next((path for path, value in plain_values(result) if value == self.value), None)


def plain_values(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every plain value inside a structure, with its path, such as `legs[0].date`."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from plain_values(item, f"{path}.{name}" if path else str(name))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from plain_values(item, f"{path}[{index}]")
    elif value is not None:
        yield path, value


# The same prompt is searched in every trial.
_bare = lru_cache(maxsize=64)(alphanumerics)
