"""The end that one side reached, the solution or the trial, as rows and the links between them."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from typing import Any

from ledger.core.checker.matching.generated_keys import GeneratedKeys, Reference, is_own_key
from ledger.core.checker.meaning import DEFAULT_COMPARISON, Meaning, multiset, row_meaning
from ledger.core.rows import Row, RowId
from ledger.core.task import Comparison

Node = RowId | int
"""A row; or, numbered, a member of an unordered list that holds references."""
Path = tuple[Hashable, ...]
Link = tuple[tuple[str, Path], Node]
"""("to" or "from", where in the referring node the reference is), and the node at the other end."""


class Side:
    def __init__(
        self,
        ends: Mapping[RowId, Row],
        created: list[RowId],
        tables: Mapping[str, Comparison],
        names: Collection[str],
    ) -> None:
        self.ends, self.created, self.tables = ends, created, tables
        self.free = {row: ends[row] for row in created if self.comparison(row[0]).generated_keys}
        """The rows whose keys mean nothing."""
        self.keys = GeneratedKeys(self.free, tables, names)
        self.fields: dict[RowId, Meaning] = {}
        """What is compared of each row that the pairing needs, with references as `Reference`s."""
        for row_id in ends if self.free else created:
            table, key = row_id
            row = ends[row_id]
            if row_id not in self.free:
                row = {f: value for f, value in row.items() if not is_own_key(f, value, key)}
            self.fields[row_id] = row_meaning(self.keys.rewrite(table, row), self.comparison(table))

    def comparison(self, table: str) -> Comparison:
        return self.tables.get(table, DEFAULT_COMPARISON)


class Graph:
    """Rows as their content apart from generated keys, and their references as links."""

    def __init__(self, fields: Mapping[RowId, Meaning]) -> None:
        self.links: dict[Node, list[Link]] = defaultdict(list)
        self.members: dict[int, Hashable] = {}
        self.linking: set[tuple[str, str]] = set()
        """Each table and field in which some row has a reference."""
        self.content = {
            row_id: {
                f: value if type(value) is str else self._shape(value, row_id, f, row_id, (f,))
                for f, value in row.items()
            }
            for row_id, row in fields.items()
        }

    def _shape(self, value: Any, row: RowId, field: str, node: Node, path: Path) -> Hashable:
        if isinstance(value, Reference):
            self.linking.add((row[0], field))
            if value.row == row:
                return ("own key",)
            self._link(node, path, value.row)
            return ("key of", value.row[0])
        if not isinstance(value, tuple) or value[0] == "bool":
            scalar: Hashable = value
            return scalar
        kind, parts = value
        if kind == "multiset":
            members = [member for member, count in parts for _ in range(count)]
        elif kind == "object" and any(isinstance(name, Reference) for name, _ in parts):
            members = [("list", part) for part in parts]
        else:
            named = enumerate(parts) if kind == "list" else parts
            shapes = ((at, self._shape(v, row, field, node, (*path, at))) for at, v in named)
            return kind, frozenset(shapes)
        return kind, multiset(self._member(each, row, field, node, path) for each in members)

    def _member(self, value: Any, row: RowId, field: str, node: Node, path: Path) -> Hashable:
        """Return the shape of a collection's member.

        A node of its own keeps together the references that one member holds.
        """
        if not isinstance(value, tuple):
            return self._shape(value, row, field, node, path)
        member = len(self.members)
        self.members[member] = None
        self.members[member] = shape = self._shape(value, row, field, member, ())
        if member in self.links:
            self._link(node, path, member)
        return shape

    def _link(self, source: Node, path: Path, target: Node) -> None:
        self.links[source].append((("to", path), target))
        self.links[target].append((("from", path), source))
