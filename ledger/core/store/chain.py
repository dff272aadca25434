"""The hash chain: how events become stored bytes, and how those bytes are checked."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

import msgspec
from eventsourcing.persistence import Mapper, StoredEvent

from ledger.core.events import TOPICS, Event, Head, ToolCalled, TrialEnded
from ledger.support.errors import AlteredError, LedgerError
from ledger.support.secrets import scrubbed, without_credentials, without_secrets
from ledger.support.values import decode, encode

# A stored state is itself JSON, {"hash":"…","event":{…}}, so any SQL client can read it.
_BEFORE_HASH, _BEFORE_BODY = b'{"hash":"', b'","event":'
_HASH_END = len(_BEFORE_HASH) + 64
_BODY_START = _HASH_END + len(_BEFORE_BODY)


class Entry(msgspec.Struct, frozen=True, gc=False):
    """An event at its place in a stream. The first two names are `eventsourcing`'s."""

    originator_id: str
    originator_version: int
    topic: str
    body: bytes
    hash: str

    @property
    def place(self) -> str:
        stream = self.originator_id
        name = stream.replace(":", " ") if ":" in stream or stream == "store" else f"trial {stream}"
        return f"{name}, event {self.originator_version} ({self.topic})"

    def event(self) -> Event:
        try:
            return decode(self.body, TOPICS[self.topic])
        except (KeyError, ValueError, msgspec.DecodeError, RecursionError) as error:
            cause = "unknown event" if isinstance(error, KeyError) else error
            raise LedgerError(
                f"cannot read {self.place}: {cause}. A newer Ledger may have written it;"
                " `ledger verify` says whether it was altered"
            ) from None


class Stream:
    """The growing end of a chain."""

    __slots__ = ("hash", "id", "version")

    def __init__(self, id: str, last: Entry | None = None) -> None:
        self.id = id
        self.version = last.originator_version if last else 0
        self.hash = last.hash if last else ""

    @property
    def head(self) -> Head:
        return Head(self.id, self.version, self.hash)

    def add(self, event: Event) -> Entry:
        return self.add_encoded(type(event).__name__, stored_body(event))

    def add_encoded(self, topic: str, body: bytes) -> Entry:
        self.version = version = self.version + 1
        place = f"{self.hash}\n{self.id}\n{version}\n{topic}\n"
        self.hash = sha256(place.encode() + body).hexdigest()
        return Entry(self.id, version, topic, body, self.hash)


def stored_body(event: Event) -> bytes:
    """Return an event's bytes for the store, without secrets.

    Every event becomes bytes here or in `as_stored`, so that no secret gets past.
    """
    if type(event) is TrialEnded and event.reason == "error":
        event = TrialEnded(event.reason, without_secrets(event.detail))
    elif type(event) is ToolCalled and event.error:
        event = msgspec.structs.replace(event, result=without_credentials(event.result))
    return scrubbed(encode(event))


def as_stored(call: ToolCalled) -> tuple[ToolCalled, bytes]:
    """Return a call as the store will give it back, and its bytes.

    A tool could still edit the rows that it reported, so they are read back.
    """
    if call.changes or call.error is not False or type(call.result) is not str:
        body = stored_body(call)
    elif (body := scrubbed(encoded := encode(call))) is encoded:
        return call, body
    return decode(body, ToolCalled), body


def checked(entries: Iterable[Entry]) -> Iterator[Entry]:
    """One stream's entries, stopping with an error at the first that breaks its chain."""
    stream: Stream | None = None
    for entry in entries:
        stream = stream or Stream(entry.originator_id)
        expected = stream.add_encoded(entry.topic, entry.body)
        if expected.originator_version != entry.originator_version:
            raise AlteredError(f"{entry.place}: event {stream.version} before it is missing")
        if expected.hash != entry.hash:
            raise AlteredError(f"{entry.place}: edited or moved, it does not match its hash")
        yield entry


class Stored(msgspec.Struct, gc=False):
    """A row of the store. Recorders read it as their `StoredEvent`, which is slow to make."""

    originator_id: str
    originator_version: int
    topic: str
    state: bytes | bytearray


class EntryMapper(Mapper[str]):
    """Stores fixed topics and the very bytes that were hashed."""

    def to_stored_event(self, domain_event: Entry) -> Stored:  # type: ignore[override]
        entry = domain_event
        # sqlite3 binds a bytearray directly, and first looks for an adapter for bytes.
        state = bytearray().join(
            (_BEFORE_HASH, entry.hash.encode(), _BEFORE_BODY, entry.body, b"}")
        )
        return Stored(entry.originator_id, entry.originator_version, entry.topic, state)

    def to_domain_event(self, stored_event: StoredEvent | Stored) -> Entry:
        # An edit in an SQL client can leave text or NULL where bytes were.
        raw: object = stored_event.state
        state = raw if isinstance(raw, bytes) else str(raw).encode()
        framed = (
            state.startswith(_BEFORE_HASH)
            and state.startswith(_BEFORE_BODY, _HASH_END)
            and state.endswith(b"}")
        )
        return Entry(
            str(stored_event.originator_id),
            stored_event.originator_version,
            stored_event.topic,
            state[_BODY_START:-1],
            state[len(_BEFORE_HASH) : _HASH_END].decode("latin-1") if framed else "",
        )
