"""Whether the agent can see every value that a task requires of it."""

import re
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from typing import Any

from ledger.core.events import ToolCalled
from ledger.core.task import ACTING_AS
from ledger.lint.damage import Argument
from ledger.lint.problem import Problem
from ledger.run.case import Case
from ledger.support.values import to_text

_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?", re.ASCII)
_SMALL_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()


def unseen_problems(
    case: Case, calls: Sequence[ToolCalled], free: Collection[Argument]
) -> Iterator[Problem]:
    """Yield a problem for the first argument of the reference that the agent could not know.

    The reference is the proof: what its earlier calls returned counts as seen.
    """
    task = case.task
    words = (task.opening, task.brief, *task.user_words())
    seen = [text.casefold() for text in (*words, to_text(case.backend.schemas), case.prompt)]
    # The agent must find these, though a benchmark's reference leaves its searches out.
    seen += [text.casefold() for each in task.documents for text in (each.title, *each.passages)]
    computed = []
    for index, call in enumerate(calls):
        for name, argument in (call.arguments or {}).items():
            if name in task.computed:
                computed.append(to_text(argument).casefold())
            elif (index, name) not in free and name != ACTING_AS:
                for value in _values(argument):
                    # A read may search for any words, but may not know a row's values beforehand.
                    if not _occurs(value, seen) and (call.changes or _is_stored(value, case)):
                        where = f"{name}={to_text(value)[:80]} in step {call.number} ({call.tool})"
                        yield _unseen(task.name, where)
                        return
        seen.append(call.result.casefold())
    for line in task.clause.splitlines():
        # Only a policy that is kept in rows has to be looked up.
        if _is_stored(line, case) and not _occurs(line, seen):
            yield _unseen(task.name, f"the clause {to_text(line[:80])}")
            return
    for phrase in task.must_say:
        spoken = phrase.replace(",", "")
        value = Decimal(spoken) if _NUMBER.fullmatch(spoken) else phrase
        if phrase not in task.computed and not _occurs(value, [*computed, *seen]):
            yield _unseen(task.name, f"the phrase {to_text(phrase[:80])} in `must_say`")
            return


def _unseen(task: str, what: str) -> Problem:
    return Problem(
        task,
        "unseen_value",
        f"{what} is in nothing that the agent reads before it;"
        " add the lookup to the reference, or list it under `computed`."
        " If it is free text, `ignore` its column",
    )


def _values(argument: Any) -> Iterator[str | Decimal]:
    if isinstance(argument, dict | list):
        for item in argument.values() if isinstance(argument, dict) else argument:
            yield from _values(item)
    elif argument not in (None, "") and not isinstance(argument, bool):
        yield argument if isinstance(argument, str) else Decimal(argument)


def _occurs(value: str | Decimal, texts: Sequence[str]) -> bool:
    """Return whether a value is in the texts as a whole: neither 5 nor "L-2" is in "L-25"."""
    # The latest text is the likeliest, and the first are the longest.
    if isinstance(value, Decimal):
        size = abs(value)
        numbers = (found[0] for text in reversed(texts) for found in _NUMBER.finditer(text))
        if any(Decimal(found.replace(",", "")) == size for found in numbers):
            return True
        is_small = size < len(_SMALL_NUMBERS) and size % 1 == 0
        return is_small and _occurs(_SMALL_NUMBERS[int(size)], texts)
    # As it is, and as a JSON result holds it.
    spellings = {value.casefold(), to_text(value)[1:-1].casefold()}
    return any(_holds(text, spelling) for text in reversed(texts) for spelling in spellings)


def _holds(text: str, word: str) -> bool:
    at = text.find(word)
    while at >= 0:
        before, after = text[max(0, at - 1) : at], text[at + len(word) : at + len(word) + 1]
        is_day_of_time = after == "t" and word[-1].isdigit()
        if not (before.isalnum() and word[0].isalnum()) and (
            not (after.isalnum() and word[-1].isalnum()) or is_day_of_time
        ):
            return True
        at = text.find(word, at + 1)
    return False


def _is_stored(value: str | Decimal, case: Case) -> bool:
    return any(
        str(value) in rows
        or (isinstance(value, str) and any(value in r.values() for r in rows.values()))
        for rows in case.start.values()
    )
