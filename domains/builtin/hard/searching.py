"""Which passages of a task's policy a query finds."""

import re
from collections.abc import Sequence

from ledger.domains.builtin.desk.policy import best_matches, stems

_NUMBER = re.compile(r"\bA\d+\b|\b\d+(?:\.\d+)?\b", re.IGNORECASE)
_ONLY_NUMBERS = re.compile(rf"(?:\W|section|clause|amendments?|and|{_NUMBER.pattern})+", re.I)
_MOST_BY_WORDS = 8


def found(passages: Sequence[str], query: str) -> list[str]:
    """Return the passages that a query finds, by kind, number or words.

    Clauses come first, and with them their amendments, but not the notices about those.
    """
    kind = query.strip().capitalize().removesuffix("s")
    if kind in ("Amendment", "Notice"):
        return [text for text in passages if text.startswith(kind)]
    if _ONLY_NUMBERS.fullmatch(query[:200]) and (numbers := _NUMBER.findall(query.upper())):
        cited = re.compile("|".join(map(_citing, numbers)))
        return list(filter(cited.match, passages))
    return best_matches({text: stems(text) for text in passages}, query, _MOST_BY_WORDS)


def _citing(number: str) -> str:
    """Return the pattern of the passages about a number, from their first character on."""
    if number.startswith("A"):
        return rf"(?s:.*?)\b{number}\b"
    clause = re.escape(number) + ("" if "." in number else r"\.\d+")
    return rf"(?:|Amendment .*\bclause ){clause}\b"
