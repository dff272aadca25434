"""The event store: an `eventsourcing` application over SQLite or PostgreSQL."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar, cast

from eventsourcing.persistence import IntegrityError, PersistenceError

from ledger.core.events import FORMAT, TOPICS, TrialStarted
from ledger.core.store import sqlite_file
from ledger.core.store.chain import Entry, EntryMapper, Stored, Stream, checked
from ledger.core.store.location import Named, PostgresUrl, locate
from ledger.core.trial import Trial
from ledger.support.errors import AlteredError, ConflictError, LedgerError, NoStoreError
from ledger.support.values import decode, digest

T = TypeVar("T")

# Trial ids are bare hex; these begin with other letters, so each kind has its own key range.
RUN, SHARED = "run:", "shared:"

_BEFORE_CONTENT = b'{"content":'
_PAGE = 2000
_TRIALS_IN_A_QUERY = 32


class Store:
    """Opens for reading, or for writing, which creates the store if need be."""

    def __init__(self, location: Named = None, *, write: bool = False):
        self.location = locate(location)
        with self._translated("open"):
            if isinstance(self.location, PostgresUrl):
                from ledger.core.store import postgres

                app = postgres.open_events(self.location, write=write)
            else:
                app = sqlite_file.open_events(self.location, write=write)
        if app is None:
            raise NoStoreError(
                f"there is no store at {self.location}; make one with `ledger run` or"
                " `ledger import`, or name one with --store"
            )
        self._app = app
        self.id = self._check_format()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._app.close()

    def append(self, entries: Sequence[Entry]) -> None:
        """Commit all of them, or none."""
        with self._translated("write to"):
            self._app.events.put(entries)

    def holds(self, entries: Iterable[Entry]) -> bool:
        """Whether these very entries are stored. The last of each stream vouches for the rest."""
        heads = {entry.originator_id: entry for entry in entries}.values()
        return all(self.entry(e.originator_id, e.originator_version) == e for e in heads)

    def share(self, contents: Iterable[bytes]) -> None:
        """Store each JSON value under its digest, unless it is there already."""
        streams = {SHARED + digest(content): content for content in contents}
        while new := [stream for stream in streams if self.last(stream) is None]:
            with suppress(ConflictError):
                self.append(
                    [
                        Stream(s).add_encoded("ContentStored", _BEFORE_CONTENT + streams[s] + b"}")
                        for s in new
                    ]
                )
                return

    def shared(self, content_digest: str, kind: type[T]) -> T:
        return decode(self.shared_bytes(content_digest), kind)

    def shared_bytes(self, content_digest: str) -> bytes:
        entry = self.last(SHARED + content_digest)
        if entry is None:
            raise AlteredError(f"shared {content_digest} is missing")
        content = entry.body[len(_BEFORE_CONTENT) : -1]
        if digest(content) != content_digest:
            raise AlteredError(f"{entry.place}: edited, it does not match its hash")
        return content

    def entries(self, stream: str) -> Iterator[Entry]:
        after = None
        while True:
            page = self._select(stream, gt=after, limit=_PAGE if stream[:4] != RUN else 8)
            if not page:
                return
            yield from page
            after = page[-1].originator_version

    def last(self, stream: str) -> Entry | None:
        return next(iter(self._select(stream, desc=True, limit=1)), None)

    def existing(self, streams: Sequence[str]) -> set[str]:
        """Return those of up to 999 streams that have an event."""
        marks = ", ".join("?" * len(streams))
        query = "SELECT originator_id FROM {events} WHERE originator_version = 1"
        rows = self._query(f"{query} AND originator_id IN ({marks})", streams) if streams else []
        return {row["originator_id"] for row in rows}

    def entry(self, stream: str, version: int) -> Entry | None:
        return next(iter(self._select(stream, gt=version - 1, lte=version)), None)

    def trial(self, trial_id: str) -> Trial:
        """The trial with exactly this id, its chain checked."""
        return _folded(trial_id, self._select(trial_id))

    def trials(self, ids: Sequence[str]) -> Iterator[Trial]:
        """Yield what `trial` gives for each id, reading several in a query."""
        to_entry = cast(EntryMapper, self._app.mapper).to_domain_event
        for first in range(0, len(ids), _TRIALS_IN_A_QUERY):
            some = ids[first : first + _TRIALS_IN_A_QUERY]
            streams: dict[str, list[Entry]] = {trial_id: [] for trial_id in some}
            for row in self._query(
                "SELECT originator_id, originator_version, topic, state FROM {events}"
                f" WHERE originator_id IN ({', '.join('?' * len(some))}) ORDER BY 1, 2",
                some,
            ):
                entry = to_entry(Stored(*(row.values() if type(row) is dict else row)))
                streams[entry.originator_id].append(entry)
            yield from (_folded(trial_id, streams[trial_id]) for trial_id in some)

    def log(
        self, after: int = 0, until: int | None = None, topics: Sequence[str] = ()
    ) -> Iterator[list[tuple[int, Entry]]]:
        """Pages of the entries between two log positions, each with its own position.

        Given `topics`, only those; but an unknown topic among the rest is still an error.
        """
        to_entry = cast(EntryMapper, self._app.mapper).to_domain_event
        if topics:
            self._refuse_unknown_topics(after, self.position() if until is None else until)
        while True:
            with self._translated("read"):
                page = self._app.recorder.select_notifications(after + 1, _PAGE, until, topics)
            if not page:
                return
            yield [(found.id, to_entry(found)) for found in page]
            after = page[-1].id

    def hash_at(self, position: int) -> str | None:
        with self._translated("read"):
            found = self._app.recorder.select_notifications(position, 1, stop=position)
        return cast(Entry, self._app.mapper.to_domain_event(found[0])).hash if found else None

    def position(self) -> int:
        with self._translated("read"):
            return self._app.recorder.max_notification_id() or 0

    def streams(self, prefix: str = "", limit: int = _PAGE) -> Iterator[str]:
        """The ids that start with `prefix`, in order, read `limit` at a time."""
        comparison, low = ">=", prefix
        while True:
            rows = self._query(
                "SELECT DISTINCT originator_id FROM {events}"
                f" WHERE originator_id {comparison} ? AND originator_id < ?"
                " ORDER BY originator_id LIMIT ?",
                (low, prefix + "~", limit),
            )
            page = [row["originator_id"] for row in rows]
            yield from page
            if len(page) < limit:
                return
            comparison, low = ">", page[-1]

    def find_trial(self, prefix: str) -> str:
        return self._resolve("trial", "", prefix)

    def find_run(self, prefix: str) -> str:
        return self._resolve("run", RUN, prefix)

    def names_a_run(self, prefix: str) -> bool:
        """Return whether an id names a run rather than a trial. A prefix of both is an error."""
        wanted = prefix.strip().lower()
        if not _is_hex(wanted) or next(self.streams(RUN + wanted, 1), None) is None:
            return False
        if next(self.streams(wanted, 1), None) is not None:
            raise LedgerError(
                f"{prefix!r} is ambiguous in {self.location}: a run and a trial start so"
            )
        return True

    def _resolve(self, noun: str, namespace: str, given: str) -> str:
        prefix, shown = given.strip().lower(), 5
        found: list[str] = []
        if _is_hex(prefix):
            matches = zip(range(shown + 1), self.streams(namespace + prefix, 8), strict=False)
            found = [stream.removeprefix(namespace) for _, stream in matches]
        if not found:
            raise LedgerError(
                f"{self.location} has no {noun} whose id starts with {given[:80]!r};"
                f" `ledger {noun}s` lists them"
            )
        if len(found) > 1:
            listed = ", ".join(id[: len(prefix) + 6] for id in found[:shown])
            more = " and more" if len(found) > shown else ""
            raise LedgerError(f"{given!r} is ambiguous in {self.location}: {noun}s {listed}{more}")
        return found[0]

    def _refuse_unknown_topics(self, after: int, until: int) -> None:
        for row in self._query(
            "SELECT * FROM {events} WHERE {position} > ? AND {position} <= ?"
            f" AND topic NOT IN ({', '.join('?' * len(TOPICS))}) LIMIT 1",
            (after, until, *TOPICS),
        ):
            Entry(row["originator_id"], row["originator_version"], row["topic"], b"", "").event()

    def _query(self, sql: str, values: Sequence[object]) -> list[Any]:
        """Run SQL, for the few questions that the library's recorders cannot be asked."""
        if isinstance(self.location, PostgresUrl):
            names = {"events": "ledger.stored_events", "position": "notification_id"}
            sql = sql.replace("?", "%s")
        else:
            names = {"events": "stored_events", "position": "rowid"}
        datastore = cast(Any, self._app.recorder).datastore
        with self._translated("read"), datastore.transaction(commit=False) as cursor:
            cursor.execute(sql.format(**names), values)
            return list(cursor.fetchall())

    def _select(self, stream: str, **bounds: Any) -> list[Entry]:
        with self._translated("read"):
            return cast(list[Entry], list(self._app.events.get(stream, **bounds)))

    def _check_format(self) -> str:
        """The store's id. The marker is read loosely, since a newer format may add to it."""
        try:
            entry = cast(Entry, self.last("store"))
            marker = decode(entry.body, dict[str, Any])
            version, store_id = int(marker["format"]), str(marker["id"])
        except (ValueError, KeyError, TypeError):
            self.close()
            raise AlteredError(f"the format marker of {self.location} is damaged") from None
        if version > FORMAT:
            self.close()
            raise LedgerError(
                f"{self.location} has format {version} and this Ledger reads up to {FORMAT};"
                " upgrade ledger-sandbox"
            )
        return store_id

    @contextmanager
    def _translated(self, verb: str) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise ConflictError(f"another process is writing this run to {self.location}") from None
        except (PersistenceError, sqlite3.Error, OSError) as error:
            cause = " ".join(str(getattr(error, "strerror", None) or error).split())
            raise LedgerError(f"cannot {verb} the store {self.location}: {cause}") from None


def _folded(trial_id: str, entries: Iterable[Entry]) -> Trial:
    events = iter([entry.event() for entry in [*checked(entries)]])
    if not isinstance(started := next(events, None), TrialStarted):
        raise AlteredError(f"trial {trial_id} is missing")
    trial = Trial(trial_id, started)
    for event in events:
        trial.apply(event, stored=True)
    return trial


def _is_hex(text: str) -> bool:
    return bool(text) and not text.strip("0123456789abcdef")
