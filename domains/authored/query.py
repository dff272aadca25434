"""SQL queries over start rows, which are copied into an SQLite database in memory.

So a query reads alike on every kind of state, sees no secret, and cannot touch an original.
"""

import re
import sqlite3
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from ledger.core.rows import Rows
from ledger.domains.authored.row_files import Shape
from ledger.domains.authored.typed import NUMBERS, members
from ledger.support.errors import did_you_mean
from ledger.support.values import decode, to_text

MAX_ROWS = 1_000_000
MAX_SECONDS = 30

_ALLOWED = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_TIME_FUNCTIONS = {
    **{name: name for name in ("date", "time", "datetime", "julianday", "unixepoch", "strftime")},
    "current_date": "date",
    "current_time": "time",
    "current_timestamp": "datetime",
}
_ASKS_THE_TIME = re.compile(r"""['"]now['"]|current_|strftime|\(\s*\)""", re.IGNORECASE)
_A_TIME = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d| \d\d:\d\d[:.\d]*[Z+-])")
"""One that does not sort as text does beside what SQLite's `datetime` gives."""
_ROUNDING, _MOST_PLACES = 2**-50, 6
_NO_SUCH = re.compile(r"no such (table|column): (?:.*\.)?(.+)")

# SQLite has neither type. It hands a selected column's declared type to these.
sqlite3.register_converter("LEDGER_FLAG", lambda stored: stored != b"0")
sqlite3.register_converter("LEDGER_JSON", lambda stored: decode(stored, object))


class Found(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]
    tables: frozenset[str]
    """Those that the query reads."""
    noise: float
    """How far a result may be off, by the rounding of the largest decimal that the query reads."""


class StartRows:
    """Answers queries. A table is copied when a query first reads it."""

    def __init__(self, rows: Rows, shapes: Mapping[str, Shape]) -> None:
        self._rows, self._shapes = rows, shapes
        self._db = sqlite3.connect(
            ":memory:", detect_types=sqlite3.PARSE_DECLTYPES, check_same_thread=False
        )
        weakref.finalize(self, self._db.close)
        self._absent: dict[str, set[str]] = {}
        self._decimals: dict[float, Decimal] = {}
        self._largest: dict[tuple[str, str], float] = {}
        """By table and column of decimals."""
        self._db.create_collation("LEDGER_TIME", _in_order_of_time)
        for table in shapes:
            self._create(table, dict.fromkeys(self._columns(table), ""))
        # A first use reads SQLite's own tables, which a query may not.
        self._db.execute("SELECT 1 FROM json_each('[]'), json_tree('[]')")

    def query(self, sql: str, now: datetime | None) -> Found:
        """Return what a query finds. Raises `ValueError` with the cause if it cannot be run."""
        try:
            with closing(sqlite3.connect(":memory:")) as calendar:
                if _ASKS_THE_TIME.search(sql):
                    _set_clock(self._db, calendar, now or datetime.now(UTC))
                return self._run(sql, self._prepare(sql))
        except (sqlite3.Error, OverflowError) as error:
            raise ValueError(self._explained(str(error))) from None

    def exact(self, value: object, noise: float) -> Any:
        """Return a found value with a fraction as the decimal that it stands for."""
        if not isinstance(value, float):
            return value
        if value in self._decimals:
            return self._decimals[value]
        # 100.10 - 100 is off by the rounding of 100.10, which is far more than that of 0.1.
        nearby = (round(value, places) for places in range(_MOST_PLACES + 1))
        return Decimal(f"{next((n for n in nearby if abs(n - value) <= noise), value):.15g}")

    def _prepare(self, sql: str) -> set[tuple[str, str]]:
        """Check that a query only reads, copy its tables, and return the columns that it reads."""
        read: set[tuple[str, str]] = set()

        def allow(action: int, table: str | None, name: str | None, *_: object) -> int:
            if action == sqlite3.SQLITE_READ and table and table in self._shapes:
                read.add((table, name or ""))
            is_random = action == sqlite3.SQLITE_FUNCTION and name in ("random", "randomblob")
            return sqlite3.SQLITE_DENY if is_random or action not in _ALLOWED else sqlite3.SQLITE_OK

        self._db.set_authorizer(allow)
        try:
            plan = self._db.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall()
        finally:
            self._db.set_authorizer(None)
        # A table that is joined only by USING is not reported as read.
        named = {t for t in self._shapes if re.search(rf"(?i)(?<!\w){re.escape(t)}(?!\w)", sql)}
        for table in (named | {table for table, _ in read}) - self._absent.keys():
            self._copy(table)
        for table, column in sorted(read):
            if column in self._absent[table] and re.search(rf"(?i)\b{re.escape(column)}\b", sql):
                raise ValueError(f"{table}.{column} is ignored, so the start rows do not hold it")
            # SQLite indexes a join by itself, but would scan a table for each row of a subquery.
            if column and any("CORRELATED" in line[-1] for line in plan):
                index, on = _quoted(f"{table} by {column}"), _quoted(table)
                self._db.execute(f"CREATE INDEX IF NOT EXISTS {index} ON {on} ({_quoted(column)})")
        return read

    def _run(self, sql: str, read: set[tuple[str, str]]) -> Found:
        deadline = time.monotonic() + MAX_SECONDS
        self._db.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
        try:
            cursor = self._db.execute(sql)
            rows = cursor.fetchmany(MAX_ROWS + 1)
        finally:
            self._db.set_progress_handler(None, 0)
        if len(rows) > MAX_ROWS:
            raise ValueError(f"it gives more than {MAX_ROWS:,} rows")
        tables = frozenset(table for table, _ in read)
        noise = max((self._largest.get(column, 0) for column in read), default=0) * _ROUNDING
        return Found([column[0] for column in cursor.description], rows, tables, noise)

    def _columns(self, table: str) -> list[str]:
        return [field.encode_name for field in self._shapes[table].fields]

    def _create(self, table: str, types: Mapping[str, str]) -> None:
        columns = ", ".join(f"{_quoted(name)} {kind}" for name, kind in types.items())
        self._db.execute(f"DROP TABLE IF EXISTS {_quoted(table)}")
        self._db.execute(f"CREATE TABLE {_quoted(table)} ({columns or 'nothing_'})")

    def _copy(self, table: str) -> None:
        rows = [row for _, row in self._rows.get(table, {}).items()]
        types: dict[str, str] = {}
        cells: list[Sequence[object]] = []
        self._absent[table] = set()
        for field in self._shapes[table].fields:
            name = field.encode_name
            is_number = any(isinstance(kind, NUMBERS) for kind in members(field.type))
            values = [row.get(name) for row in rows]
            types[name], stored = self._stored(values, is_number)
            if decimals := {float(v): v for v in values if isinstance(v, Decimal)}:
                self._decimals |= decimals
                self._largest[table, name] = max(map(abs, decimals))
            cells.append(stored)
            if rows and not any(name in row for row in rows):
                self._absent[table].add(name)
        self._create(table, types)
        marks = ", ".join("?" * len(types))
        insert = f"INSERT INTO {_quoted(table)} VALUES ({marks})"
        self._db.executemany(insert, zip(*cells, strict=True))

    def _stored(self, values: list[Any], is_number: bool) -> tuple[str, Sequence[object]]:
        """Return a column's type and its values as SQLite takes them."""
        kinds = set(map(type, values)) - {type(None)}
        if kinds & {dict, list}:
            return "LEDGER_JSON TEXT", [None if v is None else to_text(v) for v in values]
        if Decimal in kinds:
            floats = [float(v) if isinstance(v, Decimal) else v for v in values]
            return "" if str in kinds else "REAL", floats
        if kinds == {str} and all(_A_TIME.match(v) for v in values if v is not None):
            return "TEXT COLLATE LEDGER_TIME", values
        if kinds == {bool}:
            return "LEDGER_FLAG", values
        return "NUMERIC" if is_number or kinds == {int} else "TEXT" * (kinds == {str}), values

    def _explained(self, cause: str) -> str:
        if found := _NO_SUCH.fullmatch(cause):
            columns = (name for table in self._shapes for name in self._columns(table))
            known = self._shapes if found[1] == "table" else dict.fromkeys(columns)
            return f"there is no {found[1]} {found[2]!r}; {did_you_mean(found[2], known)}"
        if "random" in cause:
            return "it must give the same rows every time; --task-seed draws other ones"
        if cause == "not authorized":
            return "it must be one SELECT"
        if cause == "interrupted":
            return f"it took more than {MAX_SECONDS} s"
        return f"{cause} (the dialect is SQLite's)"


def _set_clock(db: sqlite3.Connection, calendar: sqlite3.Connection, now: datetime) -> None:
    """Make 'now' the task's own time, so that a query gives the same rows on any day."""

    @cache
    def at_that_time(function: str, *given: object) -> Any:
        if len(given) == (function == "strftime"):
            given = (*given, "now")
        arguments = [now.isoformat() if str(v).lower() == "now" else v for v in given]
        call = f"SELECT {function}({', '.join('?' * len(arguments))})"
        return calendar.execute(call, arguments).fetchone()[0]

    for name, function in _TIME_FUNCTIONS.items():
        db.create_function(name, -1, partial(at_that_time, function), deterministic=True)


def _in_order_of_time(one: str, other: str) -> int:
    first, second = _in_utc(one), _in_utc(other)
    return (first > second) - (first < second)


@lru_cache(maxsize=65_536)
def _in_utc(text: str) -> str:
    """Return a time as SQLite's `datetime` writes it, and any other text as it is."""
    try:
        time = datetime.fromisoformat(text)
        return str(time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time)
    except (ValueError, OverflowError):
        return text


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
