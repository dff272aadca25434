"""A task made ready for trials: its solutions executed, its shared parts encoded."""

import dataclasses
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

from msgspec.structs import replace

from ledger.core.checker.references import broken_by_solution
from ledger.core.earlier_results import filled_in
from ledger.core.rows import Actor, Rows
from ledger.core.store.chunked_rows import Chunked, stored_parts
from ledger.core.store.event_store import RUN, SHARED, Store
from ledger.core.store.start_rows import Layered, is_partial, whole, whole_digest
from ledger.core.suite import (
    Asserts,
    Backend,
    Dialogue,
    Environment,
    HasUserTools,
    KeepsReferences,
    NeedsServices,
    Outcome,
    RunsAServer,
    Suite,
    ToolSchema,
)
from ledger.core.task import Assertion, Step, Task, comparisons
from ledger.run.guards.naming import guards_named
from ledger.run.rewording import check_descriptions, reworded_dialogue, reworded_tool
from ledger.settings.declared import Settings
from ledger.support.errors import LedgerError
from ledger.support.log import now_and_then
from ledger.support.secrets import notice_environment, scrubbed
from ledger.support.values import decode, digest, encode, make_id, plain

# Shared rows up to this size are stored again with each task's own, which keeps them in one piece.
_MOST_BYTES_REPEATED = 8000
_CHUNKS_AT_ONCE = 16


@dataclass(frozen=True, slots=True)
class Case:
    task: Task
    """With the changes of every step, and without its rows."""
    backend: Backend
    start: Rows
    tools: Sequence[ToolSchema]
    """Those that the agent is offered."""
    dialogue: Dialogue
    task_digest: str
    start_digest: str
    prompt_digest: str
    tools_digest: str

    @property
    def prompt(self) -> str:
        return self.dialogue.prompt or self.backend.prompt


class Cases:
    """Prepares tasks, and keeps what their trials share until it is stored."""

    def __init__(self, settings: Settings | None = None) -> None:
        """Start with no case. `settings` say what the agent is told, and which tools it lacks."""
        notice_environment()
        self.prepared: list[Case] = []
        self._settings = settings or Settings()
        self._guards = guards_named(self._settings.guard)
        self._offered: dict[int, Sequence[ToolSchema]] = {}
        self._whole: dict[str, str] = {}
        self._is_large: dict[int, bool] = {}
        self._contents: dict[int, tuple[object, str]] = {}
        self._to_store: list[object] = []
        self._chunked: dict[str, Chunked] = {}
        self._stored: dict[str, tuple[int, int]] = {}
        """By a store's id, how many of each of those two it has."""

    @classmethod
    def ready_for(cls, suite: Suite, settings: Settings | None) -> Self:
        """Return no cases yet, with the suite's services ready and the settings checked."""
        cases = cls(settings)
        for backend in suite.backends.values():
            if isinstance(backend, NeedsServices):
                backend.start_services()
        for guard in cases._guards:
            guard.check(suite)
        check_descriptions(suite, cases._settings)
        return cases

    @classmethod
    async def of(cls, suite: Suite, settings: Settings | None = None) -> Self:
        cases = cls.ready_for(suite, settings)
        if not suite.tasks:
            raise LedgerError(f"suite {suite.name} has no task to run")
        for name, count in Counter(task.name for task in suite.tasks).items():
            if count > 1:
                raise LedgerError(f"suite {suite.name} has {count} tasks named {name!r}")
        progress = now_and_then()
        for done, task in enumerate(suite.tasks, 1):
            await cases.add(task, suite.backends[task.domain])
            progress(f"preparing tasks {done}/{len(suite.tasks)}")
        await check_repeats(cases.prepared)
        return cases

    async def add(self, task: Task, backend: Backend) -> Case:
        start = backend.start_rows(task)
        kept = backend.executed_reference(task) if isinstance(backend, KeepsReferences) else None
        solved = task.replace(
            rows={},
            assertions=await _at_the_start(task, backend, start) if task.assertions else (),
            tables=comparisons(task, backend.comparisons),
            reference=kept or await _executed(task, task.reference, backend, start),
            alternatives=tuple(
                [await _executed(task, steps, backend, start) for steps in task.alternatives]
            ),
        )
        if (clean := scrubbed(encoded := encode(solved))) is not encoded:
            # A trial's changes are scrubbed too, and must still match.
            solved = decode(clean, Task)
        if not task.tolerates_refusals and (breach := broken_by_solution(solved)):
            raise LedgerError(f"task {task.name} is invalid: {breach}")
        return self.add_solved(solved, backend, start)

    def add_solved(self, solved: Task, backend: Backend, start: Rows) -> Case:
        """Add a task whose solutions already have their changes, as a stored one does."""
        if (tools := self._offered.get(id(backend))) is None:
            shown = (t for t in backend.schemas if not any(g.hides(t.name) for g in self._guards))
            tools = [reworded_tool(tool, self._settings) for tool in shown]
            self._offered[id(backend)] = tools
        dialogue = reworded_dialogue(backend.dialogue(solved), backend.prompt, self._settings)
        # One object for each text, so that it is kept and hashed once.
        prompt = sys.intern(dialogue.prompt) if dialogue.prompt else backend.prompt
        dialogue = dialogue._replace(prompt=prompt) if dialogue.prompt else dialogue
        digests = map(
            self._digest, (_for_the_store(solved, backend), self._stored_form(start), prompt, tools)
        )
        if isinstance(start, Chunked):
            self._chunked.setdefault(start.start.listing, start)
        self.prepared.append(Case(solved, backend, start, tools, dialogue, *digests))
        return self.prepared[-1]

    @property
    def names(self) -> Sequence[str]:
        return [case.task.name for case in self.prepared]

    async def case(self, place: int, store: Store) -> Case:
        """Return the case of the task at this place in `names`, with all that it needs stored."""
        return self.prepared[place]

    @property
    def digest(self) -> str:
        """Return a digest that changes if any task, start row, prompt or tool schema does."""
        return _suite_digest(self.prepared)

    def take_up(self, store: Store, suite_digest: str | None) -> bool:
        """Whether a stored run is of these tasks. If it has whole start rows, so will they."""
        if suite_digest != self.digest:
            if suite_digest != _suite_digest(with_whole_rows := self._with_whole_rows()):
                return False
            self.prepared = with_whole_rows
        # The run may have stored its tasks without the types of their fields.
        absent = (case for case in self.prepared if not store.last(SHARED + case.task_digest))
        store.share(scrubbed(encode(_for_the_store(c.task, c.backend))) for c in absent)
        return True

    def run_id(self, store: Store, *names: object) -> str:
        """Return the id of a run that its names and tasks identify, whichever release began it."""
        layered = next((c for c in self.prepared if isinstance(c.start, Layered | Chunked)), None)
        if layered and store.last(SHARED + self._whole_digest(layered)):
            earlier = _suite_digest(self._with_whole_rows())
            if store.last(RUN + make_id(*names, earlier)):
                self.take_up(store, earlier)
        return make_id(*names, self.digest)

    def started_from(self, case: Case, start_digest: str | None) -> bool:
        return start_digest in (None, case.start_digest) or start_digest == self._whole_digest(case)

    def _whole_digest(self, case: Case) -> str:
        """Return the digest of a case's start rows as format 1 first stored them, without
        layers."""
        if not isinstance(case.start, Layered | Chunked) or is_partial(case.start):
            return case.start_digest
        if case.start_digest not in self._whole:
            self._whole[case.start_digest] = whole_digest(case.start)
        return self._whole[case.start_digest]

    def share(self, store: Store) -> None:
        """Store the tasks, rows, prompts and tools of the cases added since the last time."""
        contents, starts = self._stored.get(store.id, (0, 0))
        # First, so that no stored start lacks its chunks.
        for rows in islice(self._chunked.values(), starts, None):
            parts, progress = list(stored_parts(rows.read, rows.start)), now_and_then()
            for first in range(0, len(parts), _CHUNKS_AT_ONCE):
                store.share(map(rows.read, parts[first : first + _CHUNKS_AT_ONCE]))
                progress(f"storing the start rows: {first / len(parts):.0%}")
        for first in range(contents, len(self._to_store), 500):
            store.share(scrubbed(encode(each)) for each in self._to_store[first : first + 500])
        self._stored[store.id] = len(self._to_store), len(self._chunked)

    def _with_whole_rows(self) -> list[Case]:
        return [
            dataclasses.replace(case, start_digest=self._whole_digest(case))
            for case in self.prepared
        ]

    def _stored_form(self, start: Rows) -> object:
        if isinstance(start, Chunked):
            return (start.start,)
        if not isinstance(start, Layered):
            return start
        if id(start.shared) not in self._is_large:
            self._is_large[id(start.shared)] = len(encode(start.shared)) > _MOST_BYTES_REPEATED
        return (
            (self._digest(start.shared), start.own)
            if self._is_large[id(start.shared)]
            else whole(start)
        )

    def _digest(self, content: object) -> str:
        # By identity, so that start rows which all tasks share are hashed once.
        if id(content) not in self._contents:
            self._contents[id(content)] = content, digest(scrubbed(encode(content)))
            self._to_store.append(content)
        return self._contents[id(content)][1]


async def check_repeats(cases: Sequence[Case]) -> None:
    """Raise `LedgerError` if a mounted solution changes other rows when it is executed again."""
    for backend in {id(case.backend): case.backend for case in cases}.values():
        if isinstance(backend, RunsAServer):
            await backend.check_repeats([(c.task, c.start) for c in cases if c.backend is backend])


def _suite_digest(cases: Sequence[Case]) -> str:
    parts = [
        (_untyped_digest(case), case.start_digest, case.prompt_digest, case.tools_digest)
        for case in cases
    ]
    return digest(encode(parts))


def _untyped_digest(case: Case) -> str:
    """Return a task's digest without its fields' types.

    The types of fields only guide the checker, so a run that began without them can resume.
    """
    if not any(how.types for how in case.task.tables.values()):
        return case.task_digest
    tables = {name: replace(how, types={}) for name, how in case.task.tables.items()}
    return digest(encode(_for_the_store(case.task.replace(tables=tables), case.backend)))


def _for_the_store(task: Task, backend: Backend) -> Task:
    return backend.concealed(task) if isinstance(backend, RunsAServer) else task


async def _executed(task: Task, steps: Sequence[Step], backend: Backend, start: Rows) -> list[Step]:
    executed, outcomes = [], list[Outcome]()
    async with backend.open(task, start) as environment:
        for number, step in enumerate(steps, 1):
            invalid = f"task {task.name} is invalid: step {number} of its solution ({step.tool})"
            try:
                arguments = filled_in(plain(step.arguments), outcomes)
            except LedgerError as error:
                raise LedgerError(f"{invalid} {error}") from None
            try:
                outcome = await call_as(step.by, environment, step.tool, plain(arguments))
            except LedgerError:
                raise
            except Exception as error:
                raise LedgerError(f"{invalid} raised {type(error).__name__}: {error}") from error
            if outcome.error and not task.tolerates_refusals:
                raise LedgerError(f"{invalid} was refused: {outcome.result}")
            outcomes.append(outcome)
            executed.append(Step(step.tool, arguments, tuple(outcome.changes), step.by))
    return executed


async def _at_the_start(task: Task, backend: Backend, start: Rows) -> list[Assertion]:
    async with backend.open(task, start) as environment:
        return [replace(a, holds_at_start=holds(environment, a)) for a in task.assertions]


async def call_as(
    actor: Actor, environment: Environment, tool: str, arguments: dict[str, Any]
) -> Outcome:
    if actor == "agent":
        return await environment.call(tool, arguments)
    if isinstance(environment, HasUserTools):
        return await environment.user_call(tool, arguments)
    return Outcome(f"Error: the user has no tool named {tool!r}", error=True)


def holds(environment: Environment, assertion: Assertion) -> bool:
    if not isinstance(environment, Asserts):
        raise LedgerError(f"this suite's tools cannot check the assertion {assertion.text!r}")
    return environment.holds(assertion)
