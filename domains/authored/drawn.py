"""A suite's tasks where some are made from rows: their splits, and the order of their drawing."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import chain
from random import Random
from typing import Self, overload

from ledger.core.task import Task
from ledger.domains.authored.branch import Branch, Split, wording_key
from ledger.domains.authored.document import Node
from ledger.support.errors import LedgerError
from ledger.support.turns import in_turns

Entry = tuple[Branch, str]
"""A branch, and the name of one of its tasks."""

_ONE_TEST_ROW_IN, _ONE_TEST_WORDING_IN = 5, 4


class DrawnTasks(Sequence[Task]):
    """The written tasks, then those of the branches, each made only when it is asked for.

    Outcomes take turns, and within one its branches do, so any first part is even while rows last.
    """

    def __init__(self, written: Sequence[Task], branches: Sequence[Branch]) -> None:
        self.written, self.branches = written, branches
        self._wordings = _wordings_by_split(branches)
        self._made: dict[str, Task] = {}
        self._split: Split | None = None
        self._seed = 0
        self._part: list[Task | Entry] | None = None
        _require_distinct_names(written, branches)
        for branch in branches:
            # A mistake in the task is then reported as its file is read.
            for wording in branch.wordings if branch.rows else ():
                branch.task(next(iter(branch.rows)), wording, None)

    def drawn(self, split: Split | None, seed: int) -> Self:
        """Return the tasks of a split, in the order of a seed. No seed changes a task's split."""
        other = copy(self)
        other._split, other._seed, other._part = split, seed, None
        return other

    def of_domains(self, domains: Collection[str]) -> Self:
        other = self.drawn(self._split, self._seed)
        other.written = [task for task in self.written if task.domain in domains]
        other.branches = [branch for branch in self.branches if branch.domain in domains]
        return other

    def only(self, names: Iterable[str]) -> Self:
        """Return the tasks with these names, in the order that they have here."""
        wanted, other = set(names), copy(self)
        other._part = [e for e, n in zip(self._entries, self.names, strict=True) if n in wanted]
        return other

    @property
    def names(self) -> list[str]:
        return [entry.name if isinstance(entry, Task) else entry[1] for entry in self._entries]

    @property
    def branch_names(self) -> list[str | None]:
        """The branch of each task, or `None` for a written one."""
        return [None if isinstance(entry, Task) else entry[0].name for entry in self._entries]

    def counts(self) -> list[tuple[str, str, int, int]]:
        """Return each branch and outcome, with its number of train tasks and of test tasks."""
        splits: dict[tuple[str, str], Counter[Split]] = defaultdict(Counter)
        for branch, name in (entry for entry in self._entries if not isinstance(entry, Task)):
            splits[branch.name, branch.outcome(name)][split_of(branch, name)] += 1
        return [(*kind, of_one["train"], of_one["test"]) for kind, of_one in splits.items()]

    @property
    def splits(self) -> list[Split | None]:
        return [e.split if isinstance(e, Task) else split_of(*e) for e in self._entries]

    @cached_property
    def caveat(self) -> str | None:
        """What the test split does not measure, if a branch has no wording to hold out."""
        alone = [b.name for b in self.branches if len(b.wordings) == 1 and b.split is None]
        if not alone:
            return None
        return (
            f"with one wording, the test split of {', '.join(alone)} measures only new rows;"
            " list several under `opening`"
        )

    def made(self, branch: Branch, name: str) -> Task:
        if name not in self._made:
            split = split_of(branch, name)
            wordings = self._wordings[branch][split]
            wording = wordings[_number(name) % len(wordings)]
            self._made[name] = branch.task(name, wording, split)
        return self._made[name]

    def __len__(self) -> int:
        return len(self._entries)

    @overload
    def __getitem__(self, at: int) -> Task: ...
    @overload
    def __getitem__(self, at: slice) -> Self: ...
    def __getitem__(self, at: int | slice) -> Task | Self:
        if isinstance(at, slice):
            other = copy(self)
            other._part = self._entries[at]
            return other
        entry = self._entries[at]
        return entry if isinstance(entry, Task) else self.made(*entry)

    @property
    def _entries(self) -> list[Task | Entry]:
        if self._part is None:
            written = (task for task in self.written if self._split in (None, task.split))
            self._part = [*written, *self._in_turns()]
        return self._part

    def _in_turns(self) -> Iterator[Entry]:
        outcomes: dict[str, dict[Branch, list[Entry]]] = defaultdict(lambda: defaultdict(list))
        for branch in self.branches:
            names = sorted(branch.rows)
            Random(f"{self._seed}:{branch.name}").shuffle(names)
            for name in names:
                if self._split is None or self._split == split_of(branch, name):
                    outcomes[branch.outcome(name)][branch].append((branch, name))
        return in_turns(in_turns(of_one.values()) for of_one in outcomes.values())


def gathered(placed: Sequence[tuple[Task | Branch, str]]) -> Sequence[Task]:
    """Return a suite's tasks, from its written tasks and branches with the place of each."""
    places: dict[str, str] = {}
    for task, place in placed:
        if task.name in places:
            raise LedgerError(f"{place}: the name {task.name!r} is taken, at {places[task.name]}")
        places[task.name] = place
    written = [task for task, _ in placed if isinstance(task, Task)]
    branches = [branch for branch, _ in placed if isinstance(branch, Branch)]
    return DrawnTasks(written, branches) if branches else written


def names_of(tasks: Sequence[Task]) -> list[str]:
    """Return the tasks' names, without making those that are not made yet."""
    return tasks.names if isinstance(tasks, DrawnTasks) else [task.name for task in tasks]


def samples_of(tasks: Sequence[Task]) -> Sequence[Task]:
    """Return the written tasks and the first of each branch, without making the others."""
    if not isinstance(tasks, DrawnTasks):
        return tasks
    firsts: dict[str | int, int] = {}
    for place, branch in enumerate(tasks.branch_names):
        firsts.setdefault(place if branch is None else branch, place)
    return [tasks[place] for place in firsts.values()]


def named(tasks: Sequence[Task], names: Collection[str]) -> Sequence[Task]:
    """Return the tasks with these names, without making the others."""
    if isinstance(tasks, DrawnTasks):
        return tasks.only(names)
    return [task for task in tasks if task.name in names]


def split_of(branch: Branch, name: str) -> Split:
    """Return a row's split, from its value alone, so that all branches and later rows agree."""
    value = branch.rows[name][branch.split_column]
    is_test = _number(str(value).strip().casefold()) % _ONE_TEST_ROW_IN == 0
    return branch.split or ("test" if is_test else "train")


def _number(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:8])


def _wordings_by_split(branches: Sequence[Branch]) -> dict[Branch, dict[Split, Sequence[Node]]]:
    """Hold out each branch's last wordings. One that several branches share has one split."""
    splits: dict[str, Split] = {}
    by_branch: dict[Branch, dict[Split, Sequence[Node]]] = {}
    for branch in branches:
        if branch.split or len(branch.wordings) == 1:
            splits |= dict.fromkeys(map(wording_key, branch.wordings), branch.split or "train")
            by_branch[branch] = {"train": branch.wordings, "test": branch.wordings}
    for branch in (branch for branch in branches if branch not in by_branch):
        keys = list(map(wording_key, branch.wordings))
        for key in reversed(keys):
            held_out = sum(splits.get(each) == "test" for each in keys)
            is_enough = held_out >= max(1, len(keys) // _ONE_TEST_WORDING_IN)
            splits.setdefault(key, "train" if is_enough else "test")
        by_branch[branch] = {}
        split: Split
        for split in ("train", "test"):
            own = [wording for wording in branch.wordings if splits[wording_key(wording)] == split]
            if not own:
                raise branch.node.error(
                    f"other tasks leave this one no wording for the {split} split; add one"
                )
            by_branch[branch][split] = own
    return by_branch


def _require_distinct_names(written: Sequence[Task], branches: Sequence[Branch]) -> None:
    counts = Counter(chain((task.name for task in written), *(b.rows for b in branches)))
    for branch in branches if len(counts) < counts.total() else ():
        for name in (name for name in branch.rows if counts[name] > 1):
            raise branch.node.error(f"a row's task is named {name!r}, as another task is")
