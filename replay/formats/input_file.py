"""A file that is being imported: a look at its start, and then one pass over all of it."""

import gzip
import hashlib
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from ledger.support import files
from ledger.support.errors import LedgerError
from ledger.support.values import parse

_BETWEEN_DOCUMENTS = re.compile(r"\n(?<=\}\n)(?=\{\n)")
_CHUNK = 65_536
_MOST_CHARACTERS = 256_000_000


class InputFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.line = 0
        """The one being read, for messages."""
        self.content = hashlib.sha256()
        # Opened only once, since it may be a pipe.
        self._rest = ((n, text) for n, line in files.lines(path) if (text := line.strip()))
        self._first: list[tuple[int, str]] = []
        self._unreadable: LedgerError | None = None
        try:
            self._first += islice(self._rest, 1)
        except LedgerError as error:
            # A line that is too long may be a whole document, which `chunks` can read.
            self._unreadable = error

    @cached_property
    def first_line(self) -> object:
        """Return the first line as JSON, or `None` if it is not."""
        with suppress(ValueError, IndexError):
            return parse(self._first[0][1])
        return None

    @cached_property
    def head(self) -> bytes:
        """Return the file's first 64 KB; of a pipe, no more than its first line."""
        if not self.path.is_file():
            return "".join(text for _, text in self._first).encode()[:_CHUNK]
        with suppress(LedgerError):
            return next(self._chunks(), b"")
        return b""

    @cached_property
    def start(self) -> str:
        """About as much as `head`, as text, in whichever encoding it was saved."""
        return self.head.decode(json.detect_encoding(self.head), "ignore").replace("\r", "\n")

    @cached_property
    def is_spread(self) -> bool:
        """Whether it begins as one JSON document over many lines."""
        opening = self._first[0][1] if self._first else ""
        return self.first_line is None and opening[:1] in "[{" and opening[-1:] in set("[{,")

    @cached_property
    def document(self) -> object:
        """Return the file's first JSON value, on one line or over many, or `None`."""
        with suppress(ValueError):
            return next(self.documents()) if self.is_spread else self.first_line
        return None

    def documents(self) -> Iterator[object]:
        """Yield the value on each line, or those that are each spread over many."""
        if not self.is_spread:
            yield from self.json_lines()
        elif isinstance(self._whole, ValueError):
            raise self._whole
        else:
            yield from self._whole

    @cached_property
    def _whole(self) -> list[object] | ValueError:
        """The documents of a spread file, or why it has none: it can be read only once."""
        lines, size = [], 0
        for line in self._lines():
            if (size := size + len(line)) > _MOST_CHARACTERS:
                most = f"{_MOST_CHARACTERS:,} characters"
                return ValueError(f"a JSON document may have {most}; use JSON Lines")
            lines.append(line)
        self.line = 0
        try:
            # Within one document, a comma would stand between these.
            return list(map(parse, _BETWEEN_DOCUMENTS.split("\n".join(lines))))
        except ValueError as error:
            cause = "it is cut off" if "truncated" in str(error) else error
            return ValueError(f"cannot read the file as JSON: {cause}")

    def json_lines(self) -> Iterator[object]:
        return map(_json, self._lines())

    def chunks(self) -> Iterator[bytes]:
        """Yield the file's bytes, unzipped, for a parser that reads one large document as a
        stream."""
        if not self.path.is_file():
            yield from (f"{line}\n".encode() for line in self._lines())
            return
        for chunk in self._chunks():
            self.content.update(chunk)
            yield chunk

    def _lines(self) -> Iterator[str]:
        if self._unreadable:
            raise self._unreadable
        for number, line in chain(self._first, self._rest):
            self.line = number
            self.content.update(line.encode() + b"\n")
            yield line

    def _chunks(self) -> Iterator[bytes]:
        try:
            with self.path.open("rb") as raw:
                stream = gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw  # noqa: SIM115
                yield from iter(lambda: stream.read(_CHUNK), b"")
        except (EOFError, zlib.error, OSError) as error:
            raise LedgerError(f"cannot read {self.path}: {error}") from None


def _json(line: str) -> object:
    try:
        return parse(line)
    except ValueError as error:
        if "truncated" in str(error):
            raise ValueError("the line is cut off; each record is one whole line") from None
        raise ValueError(f"cannot read it as JSON: {error}") from None
