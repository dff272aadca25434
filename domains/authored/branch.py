"""A written task with `for_each`: one branch of a policy, and a task for each row that takes it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from msgspec import inspect

from ledger.core.suite import Backend
from ledger.core.task import Task
from ledger.domains.authored.document import Node
from ledger.domains.authored.placeholders import filled, placeholders
from ledger.domains.authored.query import Found
from ledger.domains.authored.typed import folded, known_name, members, type_of
from ledger.support.errors import LedgerError
from ledger.support.values import digest

Split = Literal["train", "test"]
FoundRow = tuple[Any, ...]

BRANCH, OUTCOME = "made_from", "outcome"
"""The attributes of a task that was made from a row."""

_SAID = ("opening", "brief", "facts", "corrections", "reactions")


@dataclass(eq=False)
class Branch:
    node: Node
    written: Mapping[str, Node]
    """The task's keys, without `for_each` and `split_by`."""
    split_by: Node | None
    found: Found
    exact: Callable[[Any, float], Any]
    read: Callable[[dict[str, Node]], Task]
    on_task: Callable[[Task], None]
    domain: str
    backend: Backend

    def __post_init__(self) -> None:
        columns = self.found.columns
        self._places = {
            name: columns.index(known_name(node, name, dict.fromkeys(columns), "column"))
            for part in self.written.values()
            for name, _, node in placeholders(part)
        }
        for name, place in self._places.items():
            if columns.count(columns[place]) > 1:
                raise self.node.error(f"the query has two columns {name!r}; rename one with AS")
        by = self.split_by
        self.split_column = (
            columns.index(known_name(by, str(by.value), columns, "column")) if by else 0
        )
        self.wordings = wordings_of(self.node, self.written)
        self.name = str(self.written["name"].value)
        self._outcomes: dict[str, str] = {}

    @cached_property
    def rows(self) -> dict[str, FoundRow]:
        """The query's distinct rows, by the name of the task that each makes."""
        rows, name = self.found.rows, self.written["name"]
        if any(placeholders(name)):
            names = [str(filled(name, self._values(row)).value) for row in rows]
        else:
            key = self.found.columns.index(self.key)
            names = [f"{self.name}-{row[key]}" for row in rows]
        if len(named := dict(zip(names, rows, strict=True))) == len(rows):
            return named
        marks = (digest(repr(row).encode())[:10] for row in rows)
        return {f"{n}-{mark}": row for n, mark, row in zip(names, marks, rows, strict=True)}

    @property
    def digest(self) -> str:
        """Return a digest of all that its tasks are made from: what is written, and the rows."""
        written = {key: _bare(node) for key, node in self.written.items()}
        return digest(repr((written, sorted(self.rows.items()))).encode(errors="replace"))

    @cached_property
    def key(self) -> str:
        """The first column that tells all rows apart, or else the first."""
        rows, columns = self.found.rows, self.found.columns
        keys = (
            c for at, c in enumerate(columns) if len({str(row[at]) for row in rows}) == len(rows)
        )
        return next(keys, columns[0])

    @cached_property
    def split(self) -> Split | None:
        """The split of all its rows, if the task names one."""
        named = self.written.get("split")
        if named is None or named.is_null:
            return None
        return (
            "test"
            if known_name(named, str(named.value), ("train", "test"), "split") == "test"
            else "train"
        )

    @cached_property
    def said_columns(self) -> set[str]:
        """The columns whose values the user says."""
        parts = (self.written[key] for key in _SAID if key in self.written)
        places = (self._places[name] for part in parts for name, _, _ in placeholders(part))
        return {self.found.columns[place] for place in places}

    def task(self, name: str, wording: Node, split: Split | None) -> Task:
        task = self._filled(name, wording)
        labels = {**task.attributes, BRANCH: self.name, OUTCOME: self.outcome(name)}
        self.on_task(task := task.replace(name=name, split=split, attributes=labels))
        return task

    def outcome(self, name: str) -> str:
        """Return a label that is the same for all tasks whose references decide alike."""
        key = repr([self.rows[name][at] for at in self._deciding]) if self._deciding else ""
        if key not in self._outcomes:
            task = self._filled(name, self.wordings[0])
            calls = dict.fromkeys(self._decisions(task))
            self._outcomes[key] = task.attributes.get(OUTCOME) or ", ".join(calls) or "no call"
        return self._outcomes[key]

    def _filled(self, name: str, wording: Node) -> Task:
        values = self._values(self.rows[name])
        try:
            parts = {**self.written, "opening": wording}
            return self.read({key: filled(part, values) for key, part in parts.items()})
        except LedgerError as error:
            raise LedgerError(f"{error} (in task {name[:200]})") from None

    def _values(self, row: FoundRow) -> Callable[[str], Any]:
        return lambda name: self.exact(row[self._places[name]], self.found.noise)

    def _decisions(self, task: Task) -> Iterator[str]:
        """Yield each step's tool with its choices, and its constants other than free text."""
        varying = {folded(key) for _, key in self._in("reference")}
        varying |= {folded(f) for how in self.backend.comparisons.values() for f in how.ignore}
        for step in task.reference:
            decided = (
                str(value)
                for key, value in sorted(step.arguments.items())
                if folded(key) in self._choices
                or not (folded(key) in varying or isinstance(value, dict) or " " in str(value))
            )
            yield " ".join([step.tool, *decided])

    @cached_property
    def _deciding(self) -> list[int]:
        """The columns that fill a choice of the reference, or the task's own `outcome`."""
        chosen = [
            at for at, key in self._in("reference") if folded(key) in {"tool", *self._choices}
        ]
        return [*chosen, *(at for at, key in self._in("attributes") if key == OUTCOME)]

    @cached_property
    def _choices(self) -> Collection[str]:
        """The arguments that take one of a few listed values."""
        return {
            folded(field.name)
            for schema in self.backend.schemas
            if isinstance(
                kind := type_of({**schema.parameters, "type": "object"}), inspect.StructType
            )
            for field in kind.fields
            if any(
                isinstance(m, inspect.LiteralType | inspect.BoolType) for m in members(field.type)
            )
        }

    def _in(self, part: str) -> list[tuple[int, str]]:
        """Return the column and the key of each placeholder in one part of the task."""
        found = placeholders(self.written[part]) if part in self.written else ()
        return [(self._places[name], key) for name, key, _ in found]


def wordings_of(node: Node, written: Mapping[str, Node]) -> Sequence[Node]:
    """Return a task's distinct openings."""
    opening = written.get("opening", replace(node, value=[]))
    listed = opening.value if isinstance(opening.value, list) else [opening]
    if "name" not in written or not listed:
        raise node.error("a task needs a `name`, and an `opening`: the user's first message")
    return list({wording_key(wording): wording for wording in listed}.values())


def _bare(node: Node) -> object:
    """Return what a node says, without where it stands in its file."""
    if isinstance(node.value, dict):
        return {key: _bare(part) for key, part in node.value.items()}
    return node.value if isinstance(node.value, str) else list(map(_bare, node.value))


def wording_key(wording: Node) -> str:
    return " ".join(str(wording.value).casefold().split())
