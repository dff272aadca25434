"""Which passages of a task's policy a query finds."""

import re
from collections.abc import Sequence
from functools import lru_cache

from ledger.domains.builtin.desk.policy import best_matches, stems

_NUMBER = re.compile(r"\bA\d+\b|\b\d+(?:\.\d+)?\b", re.IGNORECASE)
_ONLY_NUMBERS = re.compile(rf"(?:\W|section|clause|amendments?|and|{_NUMBER.pattern})+", re.I)
_MOST_BY_WORDS = 8


# Each page of a result asks again.
@lru_cache(maxsize=4096)
def found(passages: tuple[str, ...], query: str) -> Sequence[str]:
    """Return the passages that a query finds, by kind, number or words.

    Clauses come first, and with them their amendments, but not the notices about those.
    """
    kind = query.strip().capitalize().removesuffix("s")
    if kind in ("Amendment", "Notice"):
        return [text for text in passages if text.startswith(kind)]
    if _ONLY_NUMBERS.fullmatch(query[:200]) and (numbers := _NUMBER.findall(query.upper())):
        cited = re.compile("|".join(map(_citing, numbers)))
        # Much quicker than the pattern, and it rules out most passages.
        marks = [number if number[0] == "A" else f"clause {number}" for number in numbers]
        likely = {text for mark in marks for text in passages if mark in text}
        begins = tuple(numbers)
        return [t for t in passages if (t in likely or t.startswith(begins)) and cited.match(t)]
    return best_matches({text: stems(text) for text in passages}, query, _MOST_BY_WORDS)


def _citing(number: str) -> str:
    """Return the pattern of the passages about a number, from their first character on."""
    if number.startswith("A"):
        return rf"(?s:.*?)\b{number}\b"
    clause = re.escape(number) + ("" if "." in number else r"\.\d+")
    return rf"(?:|Amendment .*\bclause ){clause}\b"
