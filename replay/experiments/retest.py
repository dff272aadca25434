"""`ledger fork RUN`: a run's decisions played again with a change, beside a control."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import anyio
from msgspec import structs

from ledger.core.events import Event, PlannedFork, Retest
from ledger.core.store.event_store import Store
from ledger.core.store.run_log import RunLog
from ledger.core.suite import Suite
from ledger.core.trial import Trial
from ledger.projections.sql.listing import list_trials
from ledger.projections.sql.read_model import ReadModel
from ledger.replay.experiments.current_suites import CurrentSuites
from ledger.replay.experiments.prefix import before_message, first_turns
from ledger.replay.experiments.retest_arms import Arms, arm_settings, confirming
from ledger.replay.experiments.retest_plan import planned_forks
from ledger.replay.stored_trial import StoredTrial
from ledger.run.case import Case
from ledger.run.fork_runner import fork_cases
from ledger.run.launch import begin
from ledger.run.models.provider import ApiChoices
from ledger.run.players.roles import check_user, open_roles
from ledger.run.runner import Runner, Tally
from ledger.run.sandbox import Sandbox
from ledger.settings.stored import stored_settings
from ledger.suites.loading import load_suite
from ledger.support.errors import LedgerError, first_error


class Wanted(NamedTuple):
    """What was asked of a retest, besides settings."""

    passes: int | None = None
    control_agent: str | None = None
    current_task: bool = False
    config: str | None = None


def kept_events(parent: Trial, fork: PlannedFork) -> list[Event]:
    return first_turns(parent, 0) if fork.message is None else before_message(parent, fork.message)


class ArmRunner(Runner):
    """One arm. Its cases are in the order of the plan's forks."""

    plan: Retest

    def order(self) -> Iterator[tuple[int, int]]:
        self._forks = dict(self.plan.numbered(self.settings.repeat))
        places = [*range(len(self.cases.prepared))] * self.settings.repeat
        return ((at, repeat) for at, (_, repeat) in zip(places, self._forks, strict=True))

    def start(self, case: Case, repeat: int, attempt: int, **lineage: Any) -> Sandbox:
        fork = self._forks[case.task.name, repeat]
        kept = kept_events(self.store.trial(fork.parent), fork)
        sandbox = super().start(case, repeat, attempt, parent=fork.parent, inherited=len(kept))
        for event in kept:
            sandbox.record(event)
        return sandbox


class RetestRunner(ArmRunner):
    """The changed arm, with the control played beside it so that a stop leaves pairs."""

    control: ArmRunner

    @property
    def tally(self) -> Tally:
        return super().tally + self.control.tally

    async def run(self) -> None:
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self.control.run)
                await super().run()
        except* LedgerError as errors:
            raise first_error(errors) from None

    def interrupt(self) -> None:
        self.control.interrupt()
        super().interrupt()


def plan_retest(
    today: CurrentSuites, run: str, given: Mapping[str, Any], wanted: Wanted
) -> tuple[Retest, Arms]:
    if RunLog(today.store, run).beginning().retest:
        raise LedgerError(
            f"run {run[:8]} is itself a retest; show it with: ledger resume --run {run[:8]}"
        )
    suite, arms = today.suite(run), arm_settings(today, run, given, wanted.control_agent)
    is_narrowed = bool(given.keys() & {"task", "split", "domain"})
    names = {task.name for task in (load_suite(arms.control) if is_narrowed else suite).tasks}
    with ReadModel(today.store) as model:
        listed = list(list_trials(model, run))
    ids = (t.id for t in listed if t.passed is not None and (t.task in names or not is_narrowed))
    graded = [StoredTrial.load(today.store, id) for id in ids]
    # What passes an outdated task says nothing of the agent.
    trials = [s for s in graded if wanted.current_task or not s.trial.started.task_corrected]
    if not any(stored.verdict == "fail" for stored in trials):
        why = " among the chosen tasks" * is_narrowed
        if any(stored.verdict == "fail" for stored in graded):
            why += ", except on tasks that were since corrected; --current-task takes those"
        raise LedgerError(f"run {run[:8]} has no failure to retest{why}")
    seen = {stored.task.name for stored in trials}
    control, changed = os.urandom(12).hex(), os.urandom(12).hex()
    forks = planned_forks(trials, wanted.passes, arms.control.seed)
    about = (
        1 + max(trial.repeat for trial in listed),
        wanted.current_task,
        len(graded) - len(trials),
    )
    confirm = confirming(arms, seen, wanted.config)
    return Retest(run, control, changed, len(seen), forks, *about, *confirm), arms


@asynccontextmanager
async def open_retest(store: Store, plan: Retest, arms: Arms) -> AsyncIterator[Runner]:
    """Open both arms, new or as they were left. Nothing is stored until both can run."""
    suite, parents = load_suite(arms.control), [store.trial(fork.parent) for fork in plan.forks]
    runners: list[ArmRunner] = []
    async with AsyncExitStack() as stack:
        for kind, run, settings in zip(
            (ArmRunner, RetestRunner), (plan.control, plan.changed), arms, strict=True
        ):
            cases = await fork_cases(
                store, parents, suite, settings, current_task=plan.current_task
            )
            check_user(settings, replace(suite, tasks=[case.task for case in cases.prepared]))
            log = RunLog(store, run)
            prices, apis = (
                (log.beginning().prices, ApiChoices.recalled(log)) if log.started else (None, None)
            )
            roles = await stack.enter_async_context(open_roles(settings, {}, prices, apis))
            roles.concurrency = (roles.concurrency + 1) // 2
            runners.append(kind(store, log, settings, cases, roles))
        for runner in runners:
            runner.plan = plan
            _begin_or_recall(runner, suite)
        control, changed = runners
        assert isinstance(changed, RetestRunner)
        changed.control = control
        changed.roles.meter.share_budget_with(control.roles.meter)
        yield changed


def resumed_arms(store: Store, plan: Retest, changes: Mapping[str, Any]) -> Arms:
    control, changed = (RunLog(store, run).beginning() for run in (plan.control, plan.changed))
    arms = Arms(stored_settings(control, {}), stored_settings(changed, changes))
    shared = {name: getattr(arms.changed, name) for name in changes}
    if control.settings.get("base_url") != changed.settings.get("base_url"):
        shared.pop("base_url", None)
    return arms._replace(control=structs.replace(arms.control, **shared))


def _begin_or_recall(runner: ArmRunner, suite: Suite) -> None:
    log, store = runner.run_log, runner.store
    if not log.started:
        begin(log, store, runner.settings, suite, runner.cases, runner.roles, retest=runner.plan)
    elif runner.cases.take_up(store, log.beginning().suite_digest):
        runner.recall()
    else:
        raise LedgerError(
            f"the tasks, tools or policy of {suite.name} have changed since this retest began;"
            f" start again: ledger fork {runner.plan.of[:8]}"
        )
