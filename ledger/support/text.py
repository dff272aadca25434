"""Keeping text from agents, tasks and users inert."""

import re

# Controls but for tab and newline, direction overrides, line separators and lone surrogates.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def visible(text: str) -> str:
    """Return a text with anything that a terminal would obey written out as an escape."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def visible_json(text: str) -> str:
    """Return JSON text that is safe for a terminal, with its meaning unchanged."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def one_line(text: str, width: int | None = None) -> str:
    """Visible and on one line, so that it cannot pose as a line of Ledger's own."""
    if width is not None and len(text) > width:
        text = text[: width - 1] + "…"
    if text.isprintable():
        return text
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def alphanumerics(text: str) -> str:
    """Return a text's letters and digits, in lower case."""
    return _NOT_ALPHANUMERIC.sub("", text.casefold())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
