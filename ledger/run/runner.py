"""A run: every repeat of every task, some at a time, each recorded once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import anyio

from ledger.core.events import Head, TokensSpent, TrialEnded, TrialGraded, TrialStarted
from ledger.core.store.chain import Entry, Stream
from ledger.core.store.event_store import Store
from ledger.core.store.run_log import RunLog
from ledger.run.case import Case, Cases
from ledger.run.conversation import Agent, Conversation, Limits
from ledger.run.models.provider import uses_a_server
from ledger.run.on_demand import OnDemand, UnpreparedError
from ledger.run.players.roles import Roles
from ledger.run.players.scripted_agents import ScriptedAgent
from ledger.run.sandbox import Sandbox
from ledger.run.stopping import PausedError, TrialStopped
from ledger.run.writer import Writer
from ledger.settings.declared import Settings
from ledger.support.errors import LedgerError, first_error
from ledger.support.log import current_run, current_trial, log
from ledger.support.values import make_id

if TYPE_CHECKING:
    from ledger.projections.analysis.gates import GateWatch

# How long an interrupted run waits for replies that are already paid for.
_GRACE_SECONDS = 3
_ERRORS_LOGGED = 20
_TRIALS_TO_PROJECT = 3
_SLOTS_IN_A_QUERY = 500


class Share(NamedTuple):
    """The trials that one worker takes: every `among`th, from the one at `first`."""

    first: int
    among: int


WHOLE = Share(0, 1)


@dataclass
class Tally:
    planned: int
    passed: int = 0
    failed: int = 0
    errors: int = 0
    cost: Decimal | None = None
    cost_in_flight: Decimal = Decimal(0)
    """The part of `cost` that is for trials which have not ended."""

    def __add__(self, other: "Tally") -> "Tally":
        counts = (
            getattr(self, n) + getattr(other, n) for n in ("planned", "passed", "failed", "errors")
        )
        total = Tally(*counts)
        if self.cost is not None or other.cost is not None:
            total.cost = (self.cost or 0) + (other.cost or Decimal(0))
            total.cost_in_flight = self.cost_in_flight + other.cost_in_flight
        return total

    @property
    def projected_cost(self) -> Decimal | None:
        if self.cost is None or not _TRIALS_TO_PROJECT <= self.done < self.planned:
            return None
        return (self.cost - self.cost_in_flight) * self.planned / self.done

    @property
    def done(self) -> int:
        return self.passed + self.failed + self.errors


def _gate_watch(settings: Settings, tasks: int) -> "GateWatch | None":
    if not settings.stop_early:
        return None
    # It needs the read model, which is slow to import.
    from ledger.projections.analysis import gates

    return gates.GateWatch(settings.fail_under, tasks, settings.repeat)


class Runner:
    def __init__(
        self,
        store: Store,
        run_log: RunLog,
        settings: Settings,
        cases: Cases,
        roles: Roles,
        share: Share = WHOLE,
    ) -> None:
        self.store = store
        self.run_log = run_log
        self.settings = settings
        self.cases = cases
        self.roles = roles
        self._share = share
        self._names = cases.names
        self._tally = Tally(len(self._names) * settings.repeat)
        self._writer = Writer(store)
        self._scope = anyio.CancelScope()
        self._playing: set[Sandbox] = set()
        # Of the slots that an earlier process reached, only the few that it left open are kept.
        self._reached = 0
        self._open_attempts: dict[int, int] = {}
        self._invalid: set[int] = set()
        self.gates = _gate_watch(settings, len(self._names))

    @property
    def tally(self) -> Tally:
        is_known = bool(self.roles.meter.prices or self.roles.meter.spent)
        self._tally.cost = self.roles.meter.spent if is_known else None
        if is_known:
            costs = (self.roles.meter.cost(sandbox.trial.events) for sandbox in self._playing)
            self._tally.cost_in_flight = sum(costs, Decimal(0))
        return self._tally

    def recall(self) -> None:
        """Take stock of what the store already holds of this run, before going on with it."""
        with self.run_log.seals() as is_sealed:
            for place, task, repeat in self._begun():
                self._open_attempts.update(dict.fromkeys(range(self._reached, place), 1))
                self._reached = place + 1
                if attempt := self._open_attempt(task, repeat, is_sealed):
                    self._open_attempts[place] = attempt

    def _begun(self) -> Iterator[tuple[int, str, int]]:
        """The slots that have a trial in the store, each with its place."""
        slots = ((at, self._names[task], repeat) for at, (task, repeat) in enumerate(self.order()))
        while page := {self.trial_id(s[1], s[2], 1): s for s in islice(slots, _SLOTS_IN_A_QUERY)}:
            stored = self.store.existing(list(page))
            yield from (slot for trial, slot in page.items() if trial in stored)

    def _open_attempt(
        self, task: str, repeat: int, is_sealed: Callable[[Head], bool]
    ) -> int | None:
        """The attempt to go on with, or `None` if one has passed or failed."""
        attempt = 1
        while (last := self.store.last(self.trial_id(task, repeat, attempt))) is not None:
            if (graded := self._recalled(last)) is None:
                break
            if not is_sealed(head := Stream(last.originator_id, last).head):
                self.run_log.note([head])
            if graded.verdict != "error":
                self._count(graded.verdict, task)
                return None
            attempt += 1
        return attempt

    def _recalled(self, last: Entry) -> TrialGraded | None:
        """A stored trial's verdict. It is read whole only where its cost has to be counted."""
        if not self.roles.meter.has_prices and isinstance(graded := last.event(), TrialGraded):
            return graded
        trial = self.store.trial(last.originator_id)
        for event in trial.events:
            if isinstance(event, TokensSpent):
                self.roles.meter.count(event)
        return trial.graded

    async def run(self) -> None:
        waiting = self._waiting()

        async def work() -> None:
            while not self.roles.meter.paused and (slot := next(waiting, None)) is not None:
                if (sandbox := await self._opened(*slot)) is None:
                    continue
                self._playing.add(sandbox)
                await self.play(sandbox, self.roles.new_agent())
                if sandbox.trial.graded:
                    self._playing.discard(sandbox)
                self._give_up_if_nothing_works(sandbox)

        try:
            with self._scope:
                async with anyio.create_task_group() as group:
                    for _ in range(min(self.roles.concurrency, self._tally.planned)):
                        group.start_soon(work)
        except* LedgerError as errors:
            raise first_error(errors) from None
        if self._share is WHOLE:
            self.run_log.seal()
        else:
            self.run_log.write_heads()

    def interrupt(self) -> None:
        """Start nothing more. Asked twice, do not wait for replies in flight either."""
        if self.roles.meter.paused:
            self._scope.cancel()
        self.roles.meter.paused = "it was interrupted"
        self._scope.deadline = anyio.current_time() + _GRACE_SECONDS

    async def play(self, sandbox: Sandbox, agent: Agent) -> None:
        """Take one trial to its verdict, from wherever it stands."""
        earlier = current_run.set(self.run_log.id[:8]), current_trial.set(sandbox.trial.id[:8])
        try:
            await self._play(sandbox, agent)
        finally:
            for token in earlier:
                token.var.reset(token)

    async def _play(self, sandbox: Sandbox, agent: Agent) -> None:
        try:
            await self._converse(sandbox, agent)
        except PausedError:
            await sandbox.save()
            return
        except TrialStopped as stop:
            sandbox.record(stop.event)
        except (LedgerError, anyio.get_cancelled_exc_class()):
            await sandbox.save()
            raise
        except Exception as error:
            sandbox.record(TrialEnded("error", f"{type(error).__name__}: {error}"))
        await self.conclude(sandbox)

    async def conclude(self, sandbox: Sandbox) -> None:
        trial, verdict = sandbox.trial, (await sandbox.grade()).verdict
        self.run_log.note([sandbox.stream.head])
        self._count(verdict, sandbox.case.task.name)
        if verdict == "error" and self._tally.errors <= _ERRORS_LOGGED:
            error = trial.ended and trial.ended.detail
            log.warning("trial errored", trial=trial.id[:8], task=trial.started.task, error=error)

    def _give_up_if_nothing_works(self, sandbox: Sandbox) -> None:
        """Stop the run once enough trials have ended, all in errors.

        A server may answer each trial's first request, and refuse every second one.
        """
        tally, ended = self._tally, sandbox.trial.ended
        enough = max(_ERRORS_LOGGED, 2 * self.roles.concurrency)
        if ended and tally.done == tally.errors >= enough and uses_a_server(self.settings):
            self.roles.meter.give_up(
                f"all {tally.done} trials ended in errors, as in: {ended.detail}"
            )

    def slots(self) -> Iterator[tuple[Case, int]]:
        """Yield each trial's case and repeat, where all cases are prepared."""
        return ((self.cases.prepared[task], repeat) for task, repeat in self.order())

    def order(self) -> Iterator[tuple[int, int]]:
        """Yield each trial as the place of its task among the cases, and its repeat."""
        tasks, repeats = range(len(self._names)), range(1, self.settings.repeat + 1)
        # Repeat by repeat, so that a run which stops early has still covered its tasks evenly.
        every = ((task, repeat) for repeat in repeats for task in tasks)
        if self.roles.repeats_together:
            every = ((task, repeat) for task in tasks for repeat in repeats)
        return islice(every, self._share.first, None, self._share.among)

    def trial_id(self, task: str, repeat: int, attempt: int) -> str:
        return make_id(self.run_log.id, task, repeat, attempt)

    def start(self, case: Case, repeat: int, attempt: int, **lineage: Any) -> Sandbox:
        started = TrialStarted(
            run=self.run_log.id,
            task=case.task.name,
            domain=case.task.domain,
            agent=self.settings.agent,
            task_digest=case.task_digest,
            repeat=repeat,
            attempt=attempt,
            start_digest=case.start_digest,
            prompt_digest=case.prompt_digest,
            tools_digest=case.tools_digest,
            hand_off_tools=tuple(case.dialogue.hand_off_tools),
            **lineage,
        )
        trial_id = self.trial_id(case.task.name, repeat, attempt)
        return Sandbox.start(case, trial_id, started, self._writer)

    def reopen(self, case: Case, trial_id: str) -> Sandbox | None:
        if (last := self.store.last(trial_id)) is None:
            return None
        return Sandbox(case, self.store.trial(trial_id), Stream(trial_id, last), self._writer)

    def _waiting(self) -> Iterator[tuple[int, int, int | None]]:
        """Yield each slot to play, with the attempt that an earlier process left open, if any."""
        for place, (task, repeat) in enumerate(self.order()):
            if place >= self._reached or place in self._open_attempts:
                yield task, repeat, self._open_attempts.get(place)

    async def _opened(self, task: int, repeat: int, attempt: int | None) -> Sandbox | None:
        """Return a slot's trial, or `None` if its task turns out to be invalid or changed.

        The other tasks' trials are paid for, so the run goes on, and ends incomplete.
        """
        if task in self._invalid:
            return None
        try:
            case = await self.cases.case(task, self.store)
            if self._reached and isinstance(self.cases, OnDemand):
                self._require_unchanged(case)
        except UnpreparedError as error:
            if task not in self._invalid and len(self._invalid) < _ERRORS_LOGGED:
                log.warning(f"not run: {error}")
            self._invalid.add(task)
            return None
        left = attempt and self.reopen(case, self.trial_id(case.task.name, repeat, attempt))
        return left or self.start(case, repeat, attempt or 1)

    def _require_unchanged(self, case: Case) -> None:
        """Raise if a task's first trial began with another version, as after an edit to a tool."""
        name = case.task.name
        first = self.store.entry(self.trial_id(name, 1, 1), 1)
        if first and cast(TrialStarted, first.event()).task_digest != case.task_digest:
            raise UnpreparedError(f"task {name} has changed since the run began")

    async def _converse(self, sandbox: Sandbox, agent: Agent) -> None:
        case, trial, roles = sandbox.case, sandbox.trial, self.roles
        if trial.ended is None:
            limits = Limits(self.settings.max_turns, self.settings.max_calls)
            seed = f"{self.settings.seed}:{case.task.name}:{trial.started.repeat}"
            async with case.backend.open(case.task, case.start) as environment:
                talk = Conversation(sandbox, environment, roles.user, limits, seed, roles.oversight)
                talk.is_unwatched = isinstance(agent, ScriptedAgent) and roles.oversight is None
                await talk.play(agent)
        if roles.judge is not None and trial.ended is not None and trial.ended.reason != "error":
            await roles.judge.answer_questions(sandbox)

    def _count(self, verdict: str, task: str) -> None:
        if self.gates and verdict == "fail":
            self.gates.add_failure(task)
            self.roles.meter.paused = self.roles.meter.paused or self.gates.lost
        self._tally.passed += verdict == "pass"
        self._tally.failed += verdict == "fail"
        self._tally.errors += verdict == "error"
