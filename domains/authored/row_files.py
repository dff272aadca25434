"""Start rows from YAML, JSON, CSV and SQLite files."""

import base64
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import inspect

from ledger.core.native.table import Table
from ledger.core.rows import Row
from ledger.core.store.sqlite_file import read_only
from ledger.domains.authored import document, sheet
from ledger.domains.authored.document import Node, read_document
from ledger.domains.authored.spelling import Spelling
from ledger.domains.authored.typed import (
    DATES,
    NUMBERS,
    Reader,
    folded,
    known_name,
    match_name,
    members,
)
from ledger.support import files
from ledger.support.errors import LedgerError, did_you_mean

Listed = dict[str, list[Row]]

SUFFIXES = (*document.SUFFIXES, *sheet.SUFFIXES, ".db", ".sqlite", ".sqlite3")


class Shape(NamedTuple):
    """What a file needs to know of a table."""

    fields: Sequence[inspect.Field]
    check: Callable[[Row], tuple[str | None, Row]]
    """Gives the key, if the row has one yet. Raises `msgspec.ValidationError`."""
    words: Sequence[str] = ()
    """Taken as they are in a column of any type, as `infinity` is in a database's dates."""

    @classmethod
    def of(cls, table: Table) -> "Shape":
        described = inspect.type_info(table.kind)
        assert isinstance(described, inspect.StructType)
        return cls(described.fields, table.check)


class RowReader:
    """Gathers rows from any number of places, and refuses a key that two of them have."""

    def __init__(self, shapes: Mapping[str, Shape]) -> None:
        self.rows: Listed = {}
        self._shapes = shapes
        self._places: dict[tuple[str, str], Node] = {}

    def add_file(self, path: Path, table: str | None = None) -> None:
        """Add the rows of a file.

        A CSV file, or a bare list, is for the table that the file is named after.
        """
        suffix = path.suffix.lower()
        if files.is_database(path):
            self._add_database(path, table)
        elif suffix in sheet.SUFFIXES:
            table = table or self._table_named_by(path)
            columns = [each.encode_name for each in self._shapes[table].fields]
            rows, separator = sheet.read_sheet(path, table, columns)
            self._add(table, rows, semicolons=separator == ";")
        elif suffix not in document.SUFFIXES:
            cause = "rows are read from YAML, JSON, CSV and SQLite files"
            raise LedgerError(f"{path}: {cause if path.exists() else 'there is no such file'}")
        elif isinstance((node := read_document(path)).value, list):
            self._add(table or self._table_named_by(path), node.value)
        else:
            self.add_tables(node, None)

    def add_tables(self, node: Node, folder: Path | None) -> None:
        """Rows by table. Given a `folder`, the name of a file in it may stand for rows."""
        if self._add_named_file(node, folder, None):
            return
        for name, listed in node.fields("rows").items():
            table = known_name(listed, name, self._shapes, "table")
            if not self._add_named_file(listed, folder, table):
                self._add(table, listed.items(f"the rows of {table}"))

    def _add_named_file(self, node: Node, folder: Path | None, table: str | None) -> bool:
        if folder is None or not isinstance(node.value, str) or node.is_null:
            return False
        path = folder / node.value.replace("\\", "/")
        if len(node.value) > 250 or not path.is_file():
            raise node.error(f"there is no file {str(path)[:200]}")
        self.add_file(path, table)
        return True

    def _table_named_by(self, path: Path) -> str:
        if (table := match_name(path.stem, self._shapes)) is None:
            hint = did_you_mean(path.stem, self._shapes)
            raise LedgerError(f"{path}: name the file after its table; {hint}")
        return table

    def _add_database(self, path: Path, only: str | None) -> None:
        """Add the rows of a SQLite file's known tables, of which it must hold at least one."""
        try:
            with closing(read_only(path)) as db:
                listed = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
                wanted = [only] if only else list(self._shapes)
                found = {n: table for (n,) in listed if (table := match_name(n, wanted))}
                if not found:
                    raise LedgerError(f"{path} has none of the tables {', '.join(wanted)}")
                for name, table in found.items():
                    self._add(table, list(_stored_rows(db, name, f"{path}, table {name}, row")))
        except sqlite3.Error as error:
            raise LedgerError(f"cannot read {path}: {error}") from None

    def _add(self, table: str, nodes: list[Node], *, semicolons: bool = False) -> None:
        shape = self._shapes[table]
        numbers, dates = (_cells(nodes, shape, kinds) for kinds in (NUMBERS, DATES))
        reader = Reader(Spelling.shown_by(numbers, dates, semicolons=semicolons))
        rows = self.rows.setdefault(table, [])
        for node in nodes:
            try:
                fields = _with_words_as_text(shape, node) if shape.words else shape.fields
                key, row = shape.check(reader.record(node, fields, f"a row of {table}"))
            except msgspec.ValidationError as error:
                raise node.error(str(error).replace("`$.", "`")) from None
            if key == "":
                raise node.error(f"this row of {table} has no key")
            if key is not None:
                if earlier := self._places.get((table, key)):
                    raise node.error(f"key {key[:80]!r} is used twice; first at {earlier.place}")
                self._places[table, key] = node
            rows.append(row)


def _with_words_as_text(shape: Shape, row: Node) -> list[inspect.Field]:
    cells = row.value.items() if isinstance(row.value, dict) else ()
    worded = {
        folded(name)
        for name, cell in cells
        if isinstance(cell.value, str) and cell.value.lower() in shape.words
    }
    return [
        msgspec.structs.replace(each, type=inspect.StrType())
        if folded(each.name) in worded
        else each
        for each in shape.fields
    ]


def _cells(rows: list[Node], shape: Shape, kinds: tuple[type, ...]) -> Iterator[str]:
    names = [
        each.encode_name
        for each in shape.fields
        if any(isinstance(member, kinds) for member in members(each.type))
    ]
    for row in rows:
        for name, cell in row.value.items() if isinstance(row.value, dict) else ():
            if name in names and isinstance(cell.value, str):
                yield cell.value.strip()


def _stored_rows(db: sqlite3.Connection, name: str, origin: str) -> Iterator[Node]:
    quoted = name.replace('"', '""')
    cursor = db.execute(f'SELECT * FROM "{quoted}"')
    columns = [column[0] for column in cursor.description]
    for number, values in enumerate(cursor, 1):
        cells = {}
        for column, value in zip(columns, values, strict=True):
            text = base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)
            is_text = isinstance(value, str | bytes)
            cells[column] = Node("null" if value is None else text, origin, number, is_text)
        yield Node(cells, origin, number)
