"""Tasks that repeat each other, and what the two splits have in common."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ledger.core.rows import RowId
from ledger.core.task import Task
from ledger.domains.authored.branch import BRANCH
from ledger.lint.problem import Problem
from ledger.run.case import Case
from ledger.support.values import digest, encode

_WORD = re.compile(r"\w[\w@.+-]*\w")


class _Entry(NamedTuple):
    name: str
    domain: str
    split: str | None
    situation: str
    """A digest of all that an agent could meet."""
    origin: str | None
    subjects: list[RowId]


class Census:
    """Keeps of each task only what is needed to compare it with the others."""

    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}

    def add(self, place: int, task: Task, case: Case) -> None:
        said = [task.opening or task.brief, *task.user_words()]
        words = " ".join(" ".join(said).split())
        situation = digest(encode((task.domain, words.casefold(), task.now, case.start_digest)))
        subjects = _subjects(case, words) if task.split else []
        origin = task.attributes.get("promoted_from")
        self._entries[place] = _Entry(
            task.name, task.domain, task.split, situation, origin, subjects
        )

    def problems(self) -> Iterator[Problem]:
        entries = [self._entries[place] for place in sorted(self._entries)]
        first: dict[object, _Entry] = {}
        mark: object
        for entry in entries:
            # A promoted task repeats its original on purpose.
            for mark in (entry.name, (entry.situation, entry.origin)):
                twin = first.setdefault(mark, entry)
                if twin is not entry and {twin.split, entry.split} != {"train", "test"}:
                    same = "name" if mark == entry.name else "start rows and user"
                    yield Problem(entry.name, "duplicate", f"it has the {same} of {twin.name}")
                    break
        trained: dict[object, str] = {}
        for entry in entries:
            if entry.split == "train":
                for mark, _ in _marks(entry):
                    trained.setdefault(mark, entry.name)
        for entry in entries:
            for mark, shared in _marks(entry) if entry.split == "test" else ():
                if mark in trained:
                    cause = f"it shares {shared} with the train task {trained[mark]}"
                    yield Problem(entry.name, "split_overlap", cause)
                    break


def _marks(entry: _Entry) -> Iterator[tuple[object, str]]:
    yield entry.situation, "its start rows and user"
    for table, key in entry.subjects:
        yield (entry.domain, table, key), f"the row {table} {key}"


def _subjects(case: Case, words: str) -> list[RowId]:
    """The customers and cases of a task, but not a catalogue that it merely draws on."""
    found = []
    named = {word for word in _WORD.findall(words) if not word.isdigit()}
    for step in case.task.reference:
        given = {str(value) for value in step.arguments.values()}
        found += [(c.table, c.key) for c in step.changes if c.before and c.key in given]
    if BRANCH in case.task.attributes:
        # Its author has said, by `split_by`, whom the splits keep apart.
        return found
    addresses = {word for word in named if "@" in word}
    for table, rows in case.start.items():
        found += [(table, word) for word in sorted(named) if word in rows]
        for address in sorted(addresses):
            found += [(table, key) for key, row in rows.items() if address in row.values()]
    return found
