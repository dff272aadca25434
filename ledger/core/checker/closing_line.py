"""The fixed line in which an agent states each outcome, such as "Outcome: O-7 declined".

A keyword would fail honest wordings and pass "not declined". A fixed line can be checked exactly.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from ledger.core.events import Finding
from ledger.support.text import alphanumerics

FIELD = "closing line"

_MARKUP = re.compile(r"[*_`#>]")
_BETWEEN_OUTCOMES = re.compile("[;,]")


def closing_line_findings(required: str, replies: Sequence[str]) -> list[Finding]:
    """Return a finding unless the replies state just the required outcomes in such lines."""
    if not required:
        return []
    label, opening, wanted, subjects = _read(required)
    stated = []
    for line in _MARKUP.sub(" ", "\n".join(replies)).splitlines():
        before, *parts = opening.split(line) if ":" in line else [line]
        # Within a sentence the label is an ordinary word, unless a record follows it.
        stated += [
            part.strip()
            for place, part in enumerate(parts)
            if not (place or alphanumerics(before)) or alphanumerics(part).startswith(subjects)
        ]
    if _outcomes(";".join(stated)) == wanted:
        return []
    actual = f"{label}: {'; '.join(dict.fromkeys(stated))}" if stated else None
    return [Finding("answer", field=FIELD, expected=required, actual=actual)]


@lru_cache(maxsize=4096)
def _read(required: str) -> tuple[str, re.Pattern[str], set[str], tuple[str, ...]]:
    """Return a line's label, the pattern that finds it, its outcomes, and what they are about."""
    label, _, outcomes = required.partition(":")
    opening = re.compile(rf"\b{re.escape(label)}\s*:", re.IGNORECASE)
    each = filter(str.strip, _BETWEEN_OUTCOMES.split(outcomes))
    return label, opening, _outcomes(outcomes), tuple(alphanumerics(one.split()[0]) for one in each)


def _outcomes(text: str) -> set[str]:
    return set(map(alphanumerics, _BETWEEN_OUTCOMES.split(text))) - {""}
