"""Handing out the trials of one run to outside agents.

Several processes may share a run: whoever first appends a trial's first event holds it.
"""

import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from ledger.core.events import Event, TrialEnded, TrialGraded, TrialReviewed
from ledger.core.store.chain import Stream
from ledger.core.store.event_store import Store
from ledger.core.store.location import Location
from ledger.core.store.run_log import RunLog
from ledger.core.suite import Suite
from ledger.run.case import Case, Cases
from ledger.run.launch import begin
from ledger.run.players.roles import check_user, open_roles
from ledger.run.remote_agent import RemoteAgent
from ledger.run.runner import Runner
from ledger.settings.declared import Settings
from ledger.suites.loading import load_suite
from ledger.support.errors import ConflictError, LedgerError, first_error
from ledger.support.files import cache_folder

MAX_OPEN_TRIALS = 2000
# An errored trial is handed out again, but not for ever.
_ATTEMPTS = 5
# Another process's trial is taken over only well after it would have expired there.
_MARGIN_SECONDS = 60
_GRACE_SECONDS = 3

Slot = tuple[Case, int]


class TrialQueue:
    def __init__(self, runner: Runner, group: TaskGroup, *, endless: bool, expire: float) -> None:
        self.runner = runner
        self.seats: set[RemoteAgent] = set()
        self.complete = anyio.Event()
        self._group = group
        self._endless = endless
        self._expire = expire
        self._fresh = self._slots()
        self._asked: Counter[str] = Counter()
        self._offered: deque[Slot] = deque()
        store = runner.store
        beside = store.location if isinstance(store.location, Path) else cache_folder() / store.id
        self._beats = Path(f"{beside}.seats").absolute()

    def next_case(self) -> Case | None:
        """The task that `claim` would hand out, or `None` if there is none just now."""
        for rescanned in (False, True):
            while self._offered or self._offer_another():
                if self._open_attempt(*self._offered[0]) is not None:
                    return self._offered[0][0]
                self._offered.popleft()
            if not rescanned:
                # Another process may have left a trial behind since.
                self._fresh = self._slots()
        return None

    async def claim(self, like: Case | None = None) -> RemoteAgent | None:
        """A trial, ready for the agent's first turn; with `like`, one that has the same tools."""
        self._require_room()
        passed_over: list[Slot] = []
        try:
            while (case := self.next_case()) is not None:
                slot = self._offered.popleft()
                if like is not None and case.tools_digest != like.tools_digest:
                    if slot in passed_over:
                        return None
                    passed_over.append(slot)
                elif (seat := await self._take(*slot)) is not None:
                    return seat
            return None
        finally:
            self._offered.extendleft(reversed(passed_over))

    async def claim_of(self, case: Case) -> RemoteAgent | None:
        """The next trial of this very task, for a trainer that fills a group."""
        self._require_room()
        while self._endless or self._asked[case.task.name] < self.runner.settings.repeat:
            self._asked[case.task.name] += 1
            if (seat := await self._take(case, self._asked[case.task.name])) is not None:
                return seat
        return None

    def _require_room(self) -> None:
        if len(self.seats) >= MAX_OPEN_TRIALS:
            raise LedgerError(f"{MAX_OPEN_TRIALS:,} trials are open; finish some first")

    async def close(self, why: str) -> None:
        with anyio.move_on_after(_GRACE_SECONDS):
            for seat in list(self.seats):
                await seat.abandon(why)
        # Some are waiting for a tool, a user or a judge that does not return.
        for seat in list(self.seats):
            await seat.cut_short(why)
        self._seal()
        with suppress(OSError):
            self._beats.rmdir()

    def _slots(self) -> Iterator[Slot]:
        if not self._endless:
            return self.runner.slots()
        return ((case, repeat) for repeat in count(1) for case in self.runner.cases.prepared)

    def _offer_another(self) -> bool:
        if (slot := next(self._fresh, None)) is not None:
            self._offered.append(slot)
        return slot is not None

    def _open_attempt(self, case: Case, repeat: int) -> int | None:
        """The attempt to make or take over at this repeat; `None` if it is done or held."""
        for attempt in range(1, _ATTEMPTS + 1):
            trial_id = self.runner.trial_id(case.task.name, repeat, attempt)
            last = self.runner.store.last(trial_id)
            if last is None:
                return attempt
            graded: Event | None = last.event()
            if isinstance(graded, TrialReviewed):
                graded = self.runner.store.trial(trial_id).graded
            if not isinstance(graded, TrialGraded):
                return None if self._is_held(trial_id) else attempt
            if graded.verdict != "error":
                break
        return None

    def _is_held(self, trial_id: str) -> bool:
        try:
            idle = time.time() - (self._beats / trial_id).stat().st_mtime
        except FileNotFoundError:
            return False
        return idle < self._expire + _MARGIN_SECONDS

    def _beat(self, trial_id: str) -> None:
        self._beats.mkdir(exist_ok=True)
        (self._beats / trial_id).touch()

    async def _take(self, case: Case, repeat: int) -> RemoteAgent | None:
        runner = self.runner
        while (attempt := self._open_attempt(case, repeat)) is not None:
            trial_id = runner.trial_id(case.task.name, repeat, attempt)
            self._beat(trial_id)
            with suppress(ConflictError):
                if (left := runner.reopen(case, trial_id)) is None:
                    sandbox = runner.start(case, repeat, attempt)
                    sandbox.claim(runner.store)
                    seat = RemoteAgent(sandbox, self._expire, lambda: self._beat(sandbox.trial.id))  # noqa: B023
                    self.seats.add(seat)
                    self._group.start_soon(self._play, seat)
                    await seat.ready()
                    return seat
                if left.trial.ended is None:
                    left.record(TrialEnded("error", "abandoned: its server was killed"))
                    left.claim(runner.store)
                await runner.conclude(left)
                (self._beats / trial_id).unlink(missing_ok=True)
        return None

    async def _play(self, seat: RemoteAgent) -> None:
        trial = seat.sandbox.trial
        try:
            with seat.scope:
                await self.runner.play(seat.sandbox, seat)
            if seat.scope.cancelled_caught and trial.ended is None:
                seat.sandbox.record(TrialEnded("error", f"abandoned: {seat.why_cut_short}"))
                await self.runner.conclude(seat.sandbox)
        finally:
            self.seats.discard(seat)
            seat.close()
            (self._beats / trial.id).unlink(missing_ok=True)
        if trial.graded is None or trial.graded.verdict == "error":
            self._offered.appendleft((seat.sandbox.case, trial.started.repeat))
        if not self.seats and self.next_case() is None:
            self.complete.set()

    def _seal(self) -> None:
        runner = self.runner
        if not self._endless and self.next_case() is None:
            # The last to leave also seals what killed processes could not.
            runner.run_log.seal()
            sealed = runner.run_log.sealed()
            ids = (
                runner.trial_id(case.task.name, repeat, attempt)
                for case, repeat in runner.slots()
                for attempt in range(1, _ATTEMPTS + 1)
            )
            ends = (runner.store.last(trial_id) for trial_id in ids if trial_id not in sealed)
            graded = (last for last in ends if last and last.topic == TrialGraded.__name__)
            runner.run_log.note(Stream(last.originator_id, last).head for last in graded)
        runner.run_log.seal()


@asynccontextmanager
async def open_queue(
    settings: Settings,
    location: Location,
    *,
    endless: bool = False,
    expire: float = 1800,
    suite: Suite | None = None,
) -> AsyncIterator[TrialQueue]:
    """Open the run of these settings and tasks, or join it. An endless one has no last repeat."""
    # Before a user's code is loaded, which may change the working folder.
    location = location.resolve()
    suite = suite or load_suite(settings)
    check_user(settings, suite)
    cases = await Cases.of(suite, settings)
    async with open_roles(settings, {}) as roles:
        with Store(location, write=True) as store:
            run_log = RunLog(store, cases.run_id(store, "served", store.id, settings, endless))
            if not run_log.started:
                begin(
                    run_log, store, settings, suite, cases, roles, kind="served", open_ended=endless
                )
            runner = Runner(store, run_log, settings, cases, roles)
            try:
                async with anyio.create_task_group() as group:
                    queue = TrialQueue(runner, group, endless=endless, expire=expire)
                    yield queue
                    await queue.close("the client left, or the server was stopped, before the end")
            except* LedgerError as errors:
                raise first_error(errors) from None
