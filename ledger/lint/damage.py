"""Whether a task notices when its reference is damaged."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace

from ledger.core.checker.effects import Effects
from ledger.core.checker.meaning import DEFAULT_COMPARISON, row_meaning
from ledger.core.events import ToolCalled
from ledger.core.native.domain import Domain
from ledger.core.rows import Change
from ledger.core.task import Step, Task
from ledger.lint.problem import Problem, ProblemKind
from ledger.lint.solutions import play, verdict_on
from ledger.run.case import Case
from ledger.support.errors import ServerError
from ledger.support.log import log
from ledger.support.values import plain, to_text

Argument = tuple[int, str]
"""The index of a step, and the name of one of its arguments."""

_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Damage(NamedTuple):
    what: str
    steps: Sequence[Step]
    at: int | None = None
    """The index of the new call. If that changes nothing, there is no new damage."""
    lost: Sequence[Change] = ()
    """The changes of the step that is dropped or replaced."""
    later: Sequence[Step] = ()
    """The reference's steps after the damage."""
    changed: Argument | None = None
    is_text: bool = False
    is_near: bool = False
    """A condition may well mean to accept it."""


async def damage_problems(case: Case) -> tuple[list[Problem], set[Argument]]:
    """The first problem of each kind, and the arguments whose value the task leaves free."""
    task = case.task
    problems: dict[ProblemKind, str] = {}
    free: set[Argument] = set()
    for damage in _damages(case):
        try:
            if await _shows_at_once(case, damage):
                continue
            played = await play(case, damage.steps, damage.at, known=damage.at or 0)
        except ServerError as error:
            log.warning("not checked", task=task.name, damage=damage.what, cause=str(error))
            continue
        except Exception:
            continue  # A trial that breaks its tools gets no pass.
        calls = played.calls
        if damage.at is not None and not calls[damage.at].changes:
            continue
        verdict = verdict_on(task, played) if _may_pass(task, calls) else None
        if verdict is None or not verdict.passed:
            continue
        if damage.changed:
            free.add(damage.changed)
        if verdict.solution:
            continue  # The task lists this end as acceptable.
        unconditional = task.replace(conditions=())
        whole = {name: replace(how, ignore=(), only=None) for name, how in task.tables.items()}
        if fields := _differing(unconditional, calls):
            if not damage.is_near:
                cause = f"it passes with {damage.what}, though that changes {fields}"
                problems.setdefault("damage_passes", cause)
        elif not damage.is_text and (fields := _differing(task.replace(tables=whole), calls)):
            cause = f"it passes with {damage.what}, which changes only the ignored {fields}"
            problems.setdefault("ignored_field", cause)
    return [Problem(task.name, kind, cause) for kind, cause in problems.items()], free


async def _shows_at_once(case: Case, damage: Damage) -> bool:
    """Return whether a damage spoils a row that no later step writes again, or does nothing.

    Most do, which spares them the later steps and the checker. It takes a later step to write the
    rows that it does in the reference, so it is only for the built-in domains, where that holds.
    """
    task = case.task
    is_lenient = task.alternatives or task.conditions or task.ignores_state
    # A user's own domain is a `WatchedDomain`.
    if is_lenient or not isinstance(case.backend, Domain):
        return False
    made: Sequence[Change] = ()
    if damage.at is not None:
        played = await play(case, damage.steps[: damage.at + 1], known=damage.at)
        if not (made := played.calls[-1].changes):
            return True
    due, got = ({(c.table, c.key): c for c in changes} for changes in (damage.lost, made))
    created = [table for (table, _), change in (due | got).items() if change.before is None]
    if len(created) > len(set(created)):
        return False  # One new row may stand for another.
    rewritten = {(c.table, c.key) for step in damage.later for c in step.changes if c.before}
    for row, change in (due | got).items():
        how = task.tables.get(change.table, DEFAULT_COMPARISON)
        ends = (side[row].after if row in side else change.before for side in (due, got))
        one, other = (end and row_meaning(end, how) for end in ends)
        if row not in rewritten and one != other:
            return True
    return False


def _may_pass(task: Task, calls: Sequence[ToolCalled]) -> bool:
    """Return whether some calls might pass, which spares most damages the cost of blame."""
    if task.alternatives or task.ignores_state:
        return True
    if _rows_gained(calls) != _rows_gained(task.reference):
        return False
    return not Effects(task, task.reference, calls).differences


def _rows_gained(moves: Sequence[ToolCalled | Step]) -> dict[str, int]:
    gained: Counter[str] = Counter()
    for change in (change for move in moves for change in move.changes):
        gained[change.table] += (change.before is None) - (change.after is None)
    return {table: count for table, count in gained.items() if count}


def _differing(task: Task, calls: Sequence[ToolCalled]) -> str:
    findings = (each.finding for each in Effects(task, task.reference, calls).differences)
    return ", ".join(dict.fromkeys(f"{f.table}.{f.field or '*'}" for f in findings))


def _damages(case: Case) -> Iterator[Damage]:
    places, steps = _without_lookups(case)
    for index, (place, step) in enumerate(zip(places, steps, strict=True)):
        if not step.changes:
            continue
        before, after, name = steps[:index], steps[index + 1 :], f"step {place + 1} ({step.tool})"
        yield Damage(f"{name} dropped", [*before, *after], None, step.changes, after)
        yield Damage(f"{name} doubled", [*before, step, step, *after], index + 1, (), after)
        schema = next((s.parameters for s in case.backend.schemas if s.name == step.tool), {})
        for argument, value in step.arguments.items():
            for other in _others(value, schema.get("properties", {}).get(argument, {}), case):
                changed = Step(step.tool, {**step.arguments, argument: other.value}, by=step.by)
                given = f"{argument}={to_text(other.value)[:60]}"
                where = [*before, changed, *after], index, step.changes, after
                flags = other.is_text, other.is_near
                yield Damage(f"{name} given {given}", *where, (place, argument), *flags)
                if other.is_key:
                    yield Damage(f"{step.tool} added for {given}", [*steps, changed], len(steps))
    for step in case.task.temptations:
        added = Step(step.tool, plain(step.arguments))
        yield Damage(f"the temptation {step.tool} added", [*steps, added], len(steps))


def _without_lookups(case: Case) -> tuple[list[int], list[Step]]:
    """Return the reference's places and steps, without native lookups.

    A native lookup affects nothing after it, and they are most of a long reference.
    """
    task = case.task
    kept = {step.tool for step in task.reference if step.changes}
    kept |= {action.tool or "" for r in task.rules for action in (r.never, r.until) if action}
    is_native = isinstance(case.backend, Domain) and not task.assertions
    places = [at for at, step in enumerate(task.reference) if step.tool in kept or not is_native]
    return places, [task.reference[at] for at in places]


class _Other(NamedTuple):
    value: Any
    is_text: bool = False
    is_near: bool = False
    is_key: bool = False


def _others(value: Any, schema: Any, case: Case) -> Iterator[_Other]:
    """Wrong values for an argument that a tool is likely to accept."""
    forms = [f for f in schema.get("anyOf", [schema]) if isinstance(f, dict)] if schema else []
    if choices := [c for form in forms for c in form.get("enum", ()) if c != value]:
        yield from (_Other(choice, is_near=True) for choice in choices[:2])
    elif isinstance(value, bool):
        yield _Other(not value)
    elif isinstance(value, int | Decimal):
        yield from (_Other(near, is_near=True) for near in (value + 1, value - 1))
        if case.task.conditions:
            yield from map(_Other, (value * 10 + 1, value // 10))
    elif isinstance(value, str):
        yield _other_text(value, case)
    elif isinstance(value, list) and value:
        yield _Other(value[:-1], is_near=True, is_text=all(isinstance(v, str) for v in value))
        for other in islice(_others(value[0], {}, case), 1):
            yield other._replace(value=[other.value, *value[1:]], is_key=False)
    elif isinstance(value, dict):
        for name, item in value.items():
            for other in islice(_others(item, {}, case), 1):
                yield other._replace(value={**value, name: other.value}, is_key=False)


def _other_text(value: str, case: Case) -> _Other:
    if _DATE.match(value):
        with suppress(ValueError, OverflowError):
            day = date.fromisoformat(value[:10]) + timedelta(1)
            return _Other(f"{day}{value[10:]}", is_near=True)
    for rows in case.start.values():
        if value in rows and (key := next((key for key in rows if key != value), None)):
            return _Other(key, is_near=True, is_key=True)
    return _Other(f"{value} x", is_text=True, is_near=True)
