"""Folding pages of the log into the read model's tables."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, ClassVar, assert_never, cast, get_args

from msgspec.structs import asdict
from sqlalchemy import Connection, Table, bindparam, select

from ledger.core import events
from ledger.core.checker.symptoms import footprint
from ledger.core.events import Finding
from ledger.core.store.chain import Entry
from ledger.core.store.event_store import RUN, Store
from ledger.core.task import Task
from ledger.projections.causes.tracing import cause_of, instructions_of
from ledger.projections.sql import schema
from ledger.support.values import make_id, to_text

Values = dict[str, Any]
Page = Sequence[tuple[int, Entry]]

_Folded = (
    events.RunStarted
    | events.RunSealed
    | events.TrialStarted
    | events.TrialEnded
    | events.TrialGraded
    | events.TrialReviewed
    | events.TokensSpent
    | events.FaultInjected
    | events.GuardDecided
    | events.CauseJudged
)
_OPINION = ("model", "party", "message", "clause", "text")
_STARTED = (
    "run source_id task domain agent task_digest repeat attempt parent source_passed task_corrected"
).split()
_GRADED = (
    "verdict passed state_passed answer_passed looked_clean unjudged only_renumbered"
    " first_bad_call symptom claimed_success task_digest claims_checked"
).split()
_CAUSE = {"cause": "kind", "party": "party", "cause_tool": "tool", "cause_argument": "argument"}
_UNFINISHED = {**dict.fromkeys(schema.trials.c.keys()), "superseded": False}


class Calls:
    """Every call and row change. They are most of the log, and only `ledger sql` reads them."""

    name: ClassVar[str] = "calls"
    topics: ClassVar[Sequence[str]] = ["ToolCalled"]

    def __init__(self, _: Store) -> None:
        pass

    def apply(self, connection: Connection, page: Page) -> None:
        calls, changes = [], []
        for _, entry in page:
            trial, made = entry.originator_id, entry.event()
            assert isinstance(made, events.ToolCalled)
            calls.append(
                {
                    "trial": trial,
                    "number": made.number,
                    "tool": made.tool,
                    "arguments": made.raw,
                    "result": made.result,
                    "error": made.error,
                    "changes": len(made.changes),
                    "actor": made.by,
                }
            )
            for c in made.changes:
                row = {"trial": trial, "call": made.number, "table_name": c.table, "key": c.key}
                row["before"], row["after"] = _json(c.before), _json(c.after)
                changes.append(row)
        _insert(connection, schema.calls, calls)
        _insert(connection, schema.changes, changes)


class Verdicts:
    """Runs, trials, verdicts and what they cost."""

    name: ClassVar[str] = "verdicts"
    topics: ClassVar[Sequence[str]] = [kind.__name__ for kind in get_args(_Folded)]

    def __init__(self, store: Store) -> None:
        self._store = store
        self._task = lru_cache(maxsize=512)(lambda digest: store.shared(digest, Task))
        self._shared_bytes = lru_cache(maxsize=64)(store.shared_bytes)
        self._solutions: dict[str, int] = {}

    def apply(self, connection: Connection, page: Page) -> None:
        self._connection = connection
        self._inserts: dict[Table, list[Values]] = defaultdict(list)
        self._new: dict[str, Values] = {}
        self._updates: dict[Table, dict[str, Values]] = defaultdict(lambda: defaultdict(dict))
        self._findings: dict[str, list[Values]] = {}
        folded = [(position, entry, cast(_Folded, entry.event())) for position, entry in page]
        self._whole = self._store.trials([e.originator_id for _, e, it in folded if _reads_all(it)])
        for position, entry, event in folded:
            self._take(position, entry, event)
        if older := [{"of": trial} for trial in self._findings if trial not in self._new]:
            of_trial = schema.findings.c.trial == bindparam("of")
            connection.execute(schema.findings.delete().where(of_trial), older)
        self._inserts[schema.findings] = [row for rows in self._findings.values() for row in rows]
        self._inserts[schema.trials] = list(self._new.values())
        for table, rows in self._inserts.items():
            _insert(connection, table, rows)
        for table, updates in self._updates.items():
            alike: dict[tuple[str, ...], list[Values]] = defaultdict(list)
            for row_id, values in updates.items():
                safe = dict(zip(values, _storable(list(values.values())), strict=True))
                alike[tuple(values)].append({"of": row_id, **safe})
            for batch in alike.values():
                connection.execute(table.update().where(table.c.id == bindparam("of")), batch)

    def _take(self, position: int, entry: Entry, event: _Folded) -> None:
        stream = entry.originator_id.removeprefix(RUN)
        match event:
            case events.TrialStarted():
                self._started(stream, position, event)
            case events.TrialEnded():
                self._trial(stream).update(ended=event.reason, ended_detail=event.detail or None)
            case events.TrialGraded():
                self._graded(stream, event)
            case events.TokensSpent():
                cost = None if event.cost is None else float(event.cost)
                self._inserts[schema.tokens].append(
                    {**asdict(event), "trial": stream, "cost": cost}
                )
            case events.TrialReviewed():
                self._trial(stream)["disputed"] = not event.agrees
            case events.CauseJudged():
                self._judged(stream, event)
            case events.FaultInjected():
                self._intervened(stream, event.call, "fault", event.fault, "")
            case events.GuardDecided():
                self._intervened(stream, event.call, event.guard, event.decision, event.reason)
            case events.RunStarted():
                row = asdict(event) | {"id": stream, "position": position, "purpose": event.kind}
                row.update(started_at=event.at.isoformat(), settings=to_text(event.settings))
                self._inserts[schema.runs].append({**row, "digest": None})
            case events.RunSealed():
                self._updates[schema.runs][stream]["digest"] = entry.hash
            case _:
                assert_never(event)

    def _intervened(self, trial: str, call: int | None, by: str, action: str, reason: str) -> None:
        row = {"trial": trial, "call": call, "source": by, "action": action, "reason": reason}
        self._inserts[schema.interventions].append(row)

    def _trial(self, trial: str) -> Values:
        return self._new.get(trial) or self._updates[schema.trials][trial]

    def _started(self, trial: str, position: int, event: events.TrialStarted) -> None:
        named = {name: getattr(event, name) for name in _STARTED}
        named["has_tools"] = event.start_digest is not None
        named["outcome"] = _hashed(event.task_digest)
        named["differs_from_file"] = _json(event.metadata.get("differs_from_file"))
        self._new[trial] = {**_UNFINISHED, "id": trial, "position": position, **named}
        if event.attempt > 1:
            earlier = make_id(event.run, event.task, event.repeat, event.attempt - 1)
            self._trial(earlier)["superseded"] = True
        self._learn(event.task_digest)

    def _graded(self, trial: str, event: events.TrialGraded) -> None:
        task, size, cause = self._task(event.task_digest), event.footprint, None
        opinion = None
        if _reads_all(event):
            whole = next(self._whole)
            opinion, whole.graded = next(reversed(whole.opinions.values()), None), event
            cause = cause_of(task, whole, instructions_of(whole, self._shared_bytes))
            size = size or footprint(task, whole, event)
        said = {name: getattr(event, name) for name in _GRADED}
        said.update(
            kinds=",".join(event.kinds), signatures=_signatures(event.findings), disputed=False
        )
        said["caveats"] = ",".join(event.caveats)
        said.update({column: getattr(cause, name, None) for column, name in _CAUSE.items()})
        said.update({name: getattr(size, name, None) for name in ("reply_passes", "write_passes")})
        row = self._trial(trial)
        row.update(said, outcome=_hashed(said), solution=self._learn(event.task_digest))
        row.update(cause_message=cause and cause.message, cause_text=cause and cause.text)
        row.update(turns=size and size.turns, calls=size and size.calls)
        self._judged(trial, opinion)
        self._findings[trial] = [_finding(trial, finding) for finding in event.findings]

    def _judged(self, trial: str, opinion: events.CauseJudged | None) -> None:
        self._trial(trial).update({f"opinion_{n}": getattr(opinion, n, None) for n in _OPINION})

    def _learn(self, digest: str) -> int:
        if digest not in self._solutions:
            task = self._task(digest)
            writes = [(step.tool, step.arguments) for step in task.reference if step.changes]
            self._solutions[digest] = _hashed([task.domain, task.name, writes])
            known = select(schema.attributes).where(schema.attributes.c.task_digest == digest)
            if self._connection.execute(known).first() is None:
                self._inserts[schema.attributes] += [
                    {"task_digest": digest, "name": name, "value": value}
                    for name, value in task.attributes.items()
                ]
        return self._solutions[digest]


def _reads_all(event: _Folded) -> bool:
    """Return whether an event is a verdict whose cause or footprint needs the whole trial."""
    return isinstance(event, events.TrialGraded) and (
        event.verdict == "fail" or (event.verdict == "pass" and event.footprint is None)
    )


def _signatures(findings: Sequence[Finding]) -> str | None:
    """Return the findings without their values, grouped by the call or the step behind them."""
    groups: dict[object, dict[tuple[str | None, ...], None]] = defaultdict(dict)
    for place, f in enumerate(findings):
        origin = ("call", f.call) if f.call else ("step", f.omitted) if f.omitted else place
        # A limit has no table or field: which one was reached tells them apart.
        field = f.actual if f.kind == "rule" and f.call is None else f.field
        groups[origin][f.kind, f.table, field, f.tool] = None
    return to_text([list(signatures) for signatures in groups.values()]) if findings else None


def _hashed(value: object) -> int:
    return int(make_id(value)[:15], 16)


def _finding(trial: str, finding: Finding) -> Values:
    row = asdict(finding)
    row["trial"], row["table_name"] = trial, finding.table
    row["expected"], row["actual"] = _json(finding.expected), _json(finding.actual)
    return row


def _json(value: object) -> str | None:
    return None if value is None else to_text(value)


def _insert(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """Insert rows by column name. `table.insert()` takes longer to bind than to store."""
    if rows:
        names, mark = table.c.keys(), "?" if connection.dialect.paramstyle == "qmark" else "%s"
        columns, marks = ", ".join(f'"{name}"' for name in names), ", ".join([mark] * len(names))
        values = list(map(_storable, map(itemgetter(*names), rows)))
        connection.exec_driver_sql(f"INSERT INTO {table.name} ({columns}) VALUES ({marks})", values)


def _storable(row: Sequence[Any]) -> tuple[Any, ...]:
    """Return a row with its texts escaped for SQL.

    SQL text cannot hold a lone surrogate or a NUL; the event keeps the original.
    """
    for value in row:
        if type(value) is str and (not value.isascii() or "\0" in value):
            return tuple(_escaped(each) if type(each) is str else each for each in row)
    return tuple(row)


def _escaped(text: str) -> str:
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()
