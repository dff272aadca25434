"""From what a copy reports to changes of rows, at a cost that follows what changed."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count, zip_longest

from ledger.core.rows import Change, NetChanges, Row, RowId, Rows
from ledger.core.store.chunked_rows import Patched
from ledger.domains.mounted.capture.secret_cells import Cell, Conceal
from ledger.domains.mounted.capture.view import (
    SCHEMA_TABLE,
    IgnoredValue,
    View,
    content_key,
    schema_rows,
    views_of,
)
from ledger.domains.mounted.config import Config
from ledger.domains.mounted.credentials import HIDDEN
from ledger.domains.mounted.outside.outbox import LAYOUT, OUTBOX, Outbox, without_free_text
from ledger.domains.mounted.state.copy import NetRows
from ledger.domains.mounted.state.several import Copies
from ledger.support.values import decode, encode

Keyed = Iterable[tuple[str, Row]]


def _hidden(_: Cell) -> str:
    return HIDDEN


class Tracker:
    """Follows one trial. At first the copy holds the rows of `base`, and the outbox none."""

    def __init__(
        self,
        copy: Copies,
        base: Rows,
        config: Config,
        conceal: Conceal = _hidden,
        masked_message: Callable[[Row], Row] = dict,
    ) -> None:
        self.outbox = Outbox()
        self.conceal = conceal
        self.has_seen_a_write = False
        self.touched: dict[RowId, tuple[bool, bool]] = {}
        """Whether each row of the latest read existed before and after, ignored ones too."""
        self._copy, self._config, self._masked_message = copy, config, masked_message
        self._base = base
        self._own: dict[str, dict[str, Row | None]] = {}
        self._layouts = copy.layouts
        self._views = views_of(copy.layouts, config, conceal)
        # Its rows come masked.
        self._outbox_view = View(OUTBOX, LAYOUT, config, lambda cell: cell.value)
        self._sent = count(1)
        self._net = NetChanges()
        self._latest: list[tuple[View, NetRows]] = []

    def await_writers(self) -> bool:
        return self._copy.await_writers()

    def is_free_form(self, table: str) -> bool:
        return table in self._layouts and self._layouts[table].is_free_form

    def unseen(self) -> str | None:
        return self._copy.unseen()

    def changes(self, *, patient: bool = True) -> list[Change]:
        """Return the changes since the last time. If `patient`, open writes are waited for."""
        changes: list[Change] = []
        if patient:
            self.await_writers()
        with self._copy.news() as news:
            if self._copy.layouts is not self._layouts:
                changes += self._follow_schema()
            for name, view in self._views.items():
                if view.is_ignored:
                    continue
                if name in news.unwatched:
                    now = view.keyed(self._copy.rows(name, view.columns))
                    changes += differences(name, self._known(name).items(), now)
                elif name in news.written:
                    changes += self._changes_of(name, view, news.written[name])
        self._latest += [(self._views[name], rows) for name, rows in news.written.items()]
        self.touched = dict(self._touched(news.written))
        self.has_seen_a_write |= bool(news.written or changes)
        for change in changes:
            self._own.setdefault(change.table, {})[change.key] = change.after
        self._net.add(changes)
        return changes + list(self._messages())

    def net_changes(self) -> list[Change]:
        """Return each row's whole change since the start."""
        return list(self._net)

    def forget_ignored_values(self) -> None:
        self._latest = []

    def ignored_values(self) -> Iterator[IgnoredValue]:
        """Yield the ignored values that the latest call wrote. They are never stored."""
        for view, (removed, added) in self._latest:
            earlier = Counter(found for row in removed for found in view.ignored(row))
            now = Counter(found for row in added for found in view.ignored(row))
            yield from now - earlier

    def _messages(self) -> Iterator[Change]:
        view, sent = self._outbox_view, [self._masked_message(row) for row in self.outbox.take()]
        if sent:
            free = {v.value for v in self.ignored_values() if v.is_named and v.table != OUTBOX}
            sent = [without_free_text(row, free) for row in sent]
        self._latest.append((view, NetRows([], sent)))
        for row in view.rows([raw[c] for c in view.columns] for raw in sent if not view.is_ignored):
            filled = {name: value for name, value in row.items() if value is not None}
            yield Change(OUTBOX, str(next(self._sent)), None, filled)

    def _touched(self, written: Mapping[str, NetRows]) -> Iterator[tuple[RowId, tuple[bool, bool]]]:
        for name, sides in written.items():
            key = self._layouts[name].key
            before, after = ({repr([row[c] for c in key] or row) for row in side} for side in sides)
            yield from (((name, row), (row in before, row in after)) for row in before | after)

    def _known(self, table: str) -> Patched:
        return Patched(self._base.get(table, {}), self._own.get(table, {}))

    def _follow_schema(self) -> Iterator[Change]:
        earlier, self._layouts = self._views, self._copy.layouts
        self._views = views_of(self._layouts, self._config, self.conceal)
        listed = schema_rows(self._views).items()
        yield from differences(SCHEMA_TABLE, self._known(SCHEMA_TABLE).items(), listed)
        for name in earlier.keys() - self._views.keys():
            yield from differences(name, self._known(name).items(), ())

    def _changes_of(self, name: str, view: View, written: NetRows) -> Iterator[Change]:
        before: dict[str, Row] = {}
        after: dict[str, Row] = {}
        keyless: Counter[bytes] = Counter()
        for rows, side, sign in ((written.removed, before, -1), (written.added, after, 1)):
            for row in view.rows([raw[column] for column in view.columns] for raw in rows):
                if (key := view.key(row)) is None:
                    keyless[encode(row)] += sign
                else:
                    side[key] = row
        yield from differences(name, before.items(), after.items())
        for content, more in keyless.items():
            row = decode(content, Row)
            held = next(n for n in count() if content_key(row, n + 1) not in self._known(name))
            for number in range(held + 1, held + more + 1):
                yield Change(name, content_key(row, number), None, row)
            for number in range(held + more + 1, held + 1):
                yield Change(name, content_key(row, number), row, None)


def differences(table: str, before: Keyed, after: Keyed) -> Iterator[Change]:
    """Yield the changes between two readings, in little memory if their orders agree."""
    old: dict[str, Row] = {}
    new: dict[str, Row] = {}
    for one, other in zip_longest(before, after):
        old.update([one] if one else ())
        new.update([other] if other else ())
        for key, _ in filter(None, (one, other)):
            if key in old and key in new and (was := old.pop(key)) != (now := new.pop(key)):
                yield Change(table, key, was, now)
    yield from (Change(table, key, row, None) for key, row in old.items())
    yield from (Change(table, key, None, row) for key, row in new.items())


def changes_between(before: Rows, after: Rows) -> Iterator[Change]:
    for table in {**before, **after}:
        yield from differences(table, before.get(table, {}).items(), after.get(table, {}).items())


def all_rows(
    copy: Copies, config: Config, conceal: Conceal = _hidden
) -> Iterator[tuple[str, Keyed]]:
    """Yield each table with its rows, which must be read before the next is asked for."""
    views = views_of(copy.layouts, config, conceal)
    yield SCHEMA_TABLE, schema_rows(views).items()
    for name, view in views.items():
        if not view.is_ignored:
            yield name, view.keyed(copy.rows(name, view.columns))
