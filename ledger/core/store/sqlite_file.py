"""A store in an SQLite file. Opening harms no file that is not a store, or is read-only."""

import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, cast
from weakref import WeakSet

from eventsourcing.persistence import EventStore
from eventsourcing.sqlite import SQLiteConnection, SQLiteConnectionPool, SQLiteFactory
from eventsourcing.utils import Environment

from ledger.core.events import FORMAT, StoreCreated
from ledger.core.store.application import Events
from ledger.core.store.chain import Stream
from ledger.support.errors import LedgerError
from ledger.support.files import SQLITE_MAGIC

_WAL_FLAG = 18


def holds_data(path: Path) -> bool:
    if path.is_dir():
        raise LedgerError(f"{path} is a folder; a store is a file, such as {path / 'ledger.db'}")
    return path.exists() and path.stat().st_size > 0


def is_writable(path: Path) -> bool:
    """Return whether a file and its folder can be written.

    The mode bits count too, so that root also respects a file marked read-only.
    """
    return all(
        os.access(part, os.W_OK) and part.stat().st_mode & stat.S_IWUSR
        for part in (path, path.resolve().parent)
    )


def read_only(path: Path) -> sqlite3.Connection:
    """Someone else's database, opened so that no byte changes and no side file appears."""
    with path.open("rb") as file:
        uses_wal = file.read(100)[_WAL_FLAG : _WAL_FLAG + 1] == b"\2"
    at_rest = uses_wal and not Path(f"{path.resolve()}-wal").exists()
    reading = "immutable=1" if at_rest else "mode=ro"
    return sqlite3.connect(f"{path.resolve().as_uri()}?{reading}", uri=True)


def _address(path: Path, *, write: bool) -> str:
    """The URI by which to open an existing store, having checked that it is one."""
    path_uri = path.resolve().as_uri()
    with path.open("rb") as file:
        header = file.read(100)
    if not header.startswith(SQLITE_MAGIC) or len(header) < 100:
        raise LedgerError(f"{path} is not a Ledger store: it is not an SQLite file")
    if Path(f"{path.resolve()}-wal").exists():
        _refuse_a_foreign_log(path)
        # Commits may lie in the write-ahead log, which `immutable` would not see.
        reading = "mode=ro"
    elif is_writable(path) and header[_WAL_FLAG] == 2:
        # Unlike `ro`, this removes SQLite's side files on closing. Reading changes no byte.
        reading = "mode=rw"
    else:
        reading = "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path_uri}?{reading}", uri=True, timeout=60)) as db:
            columns = [row[1] for row in db.execute("PRAGMA table_info(stored_events)")]
            marker = "SELECT 1 FROM stored_events WHERE originator_id = 'store'"
            if "originator_id" not in columns or not db.execute(marker).fetchone():
                raise LedgerError(f"{path} is not a Ledger store: it is some other SQLite file")
    except sqlite3.Error as error:
        raise LedgerError(f"cannot read the store {path}: {error}") from None
    if write and not is_writable(path):
        raise LedgerError(f"the store {path} is read-only; name another with --store")
    return f"{path_uri}?{'mode=rw' if write else reading}"


def open_events(path: Path, *, write: bool) -> Events | None:
    """Open a file's events, or return `None` if there is no store to read."""
    if not holds_data(path):
        if not write:
            return None
        _create(path)
    return _application(_address(path, write=write), create=False)


class _DurablePool(SQLiteConnectionPool):
    _configured: WeakSet[SQLiteConnection] = WeakSet()

    def get_connection(self, *args: Any, **options: Any) -> SQLiteConnection:
        connection = super().get_connection(*args, **options)
        if connection not in self._configured:
            self._configured.add(connection)
            # Some builds of SQLite default to less, and macOS needs the second to reach the disk.
            for setting in ("synchronous = FULL", "fullfsync = ON"):
                connection.cursor().execute(f"PRAGMA {setting}")
        return connection


def _application(address: str, *, create: bool) -> Events:
    class Durable(Events):
        def construct_factory(self, env: Environment) -> Any:
            factory = cast(SQLiteFactory, super().construct_factory(env))
            factory.datastore.pool = _DurablePool(db_name=address, lock_timeout=60)
            return factory

        def construct_event_store(self) -> EventStore[str]:
            # This recorder inserts a batch at one go; the other, row by row to learn positions.
            return EventStore(self.mapper, self.factory.aggregate_recorder())

    return Durable(
        {
            "PERSISTENCE_MODULE": "eventsourcing.sqlite",
            "SQLITE_DBNAME": address,
            "CREATE_TABLE": "yes" if create else "no",
        }
    )


def _create(path: Path) -> None:
    """Build the store aside and link it in, so that nobody meets one without its marker."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    store_id = os.urandom(12).hex()
    draft = path.with_name(f".{path.name}.{store_id}")
    try:
        with closing(sqlite3.connect(draft)) as db:
            # A trial is some 9 kB, and each page that it fills costs several system calls.
            db.executescript("PRAGMA page_size = 8192; PRAGMA journal_mode = WAL")
        with _application(draft.as_uri(), create=True) as app:
            app.events.put([Stream("store").add(StoreCreated(FORMAT, store_id))])
        with _creators_lock(path.parent):
            # Another writer may have won.
            if not holds_data(path):
                # SQLite would apply to this store what a deleted one left behind.
                for suffix in ("-wal", "-shm", "-journal"):
                    Path(f"{path}{suffix}").unlink(missing_ok=True)
                _move_in(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _move_in(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError:
        # An empty file is there, this file system has no links, or it has no locks either.
        if not holds_data(path):
            draft.replace(path)


@contextmanager
def _creators_lock(folder: Path) -> Iterator[None]:
    """Lock a folder, so that nobody removes the log of a store that another has just made."""
    with ExitStack() as stack:
        # Windows has no such lock, and lets nobody remove a file that is in use.
        with suppress(ImportError, OSError):
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _refuse_a_foreign_log(path: Path) -> None:
    """Raise `LedgerError` if the file's `-wal` is another store's.

    Events are only ever added, so a file's own `-wal` keeps its first and its last.
    """
    uri = path.resolve().as_uri()
    hashes = "SELECT rowid, substr(state, 1, 80) FROM stored_events WHERE rowid"
    ends = "SELECT 1 UNION SELECT max(rowid) FROM stored_events"
    try:
        with closing(sqlite3.connect(f"{uri}?immutable=1", uri=True)) as db:
            alone = db.execute(f"{hashes} IN ({ends})").fetchall()
    except sqlite3.Error:
        # Halfway through a checkpoint, the file makes no sense without its log.
        return
    try:
        with closing(sqlite3.connect(f"{uri}?mode=ro", uri=True, timeout=60)) as db:
            if all(db.execute(f"{hashes} = ?", row[:1]).fetchone() == row for row in alone):
                return
    except sqlite3.Error as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_CORRUPT:
            return
    raise LedgerError(
        f"{path}-wal does not fit {path}: it seems to be left from a store that was here before."
        f" Move it and {path}-shm away, and try again"
    )
