"""Opening a new run, or an unfinished one, ready to go."""

import os
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, closing, contextmanager, nullcontext
from functools import partial
from typing import Any

from ledger.core.events import Retest, RunKind
from ledger.core.store.event_store import Store
from ledger.core.store.location import Location
from ledger.core.store.run_log import RunLog
from ledger.core.suite import Suite
from ledger.domains.authored.drawn import samples_of
from ledger.run.case import Cases
from ledger.run.fork_runner import ForkRunner
from ledger.run.on_demand import cases_to_run
from ledger.run.players.roles import Functions, Roles, check_user, is_served, is_trained, open_roles
from ledger.run.reopening import reopened
from ledger.run.runner import Runner
from ledger.settings.declared import Settings
from ledger.settings.stored import settings_to_store
from ledger.suites.loading import load_suite
from ledger.support.errors import LedgerError


@asynccontextmanager
async def new_run(
    settings: Settings,
    location: Location,
    suite: Suite | None = None,
    functions: Functions | None = None,
) -> AsyncIterator[Runner]:
    """Open a new run. No model is paid for a task before it proves valid."""
    if is_served(settings.agent):
        raise LedgerError("an MCP agent connects by itself; start `ledger serve` for it")
    if is_trained(settings.agent):
        raise LedgerError("a trained model is run from its folder, as --agent hf:FOLDER")
    # Before a user's code is loaded, which may change the working folder.
    location = location.resolve()
    has_objects = bool(suite or functions)
    check_gates(settings)
    settings, suite = chosen_suite(settings, location, suite)
    check_gates(settings, suite)
    check_user(settings, suite)
    cases = await cases_to_run(suite, settings)
    async with open_roles(settings, functions or {}) as roles:
        with _runner_kind(settings, has_objects) as kind, Store(location, write=True) as store:
            run_log = RunLog(store, os.urandom(12).hex())
            begin(run_log, store, settings, suite, cases, roles)
            yield kind(store, run_log, settings, cases, roles)


def chosen_suite(
    settings: Settings, location: Location, suite: Suite | None = None
) -> tuple[Settings, Suite]:
    """Return a new run's tasks, and the settings by which they are found again."""
    if not settings.failed_in:
        return settings, suite or load_suite(settings)
    # It needs the read model, which is slow to import.
    from ledger.run.failed_tasks import failed_tasks

    return failed_tasks(settings, location, suite)


def check_gates(settings: Settings, suite: Suite | None = None) -> None:
    """Refuse a gate that no agent could meet."""
    if not settings.fail_under:
        if settings.stop_early:
            raise LedgerError("--stop-early needs a gate, as in --fail-under pass_at.1=0.8")
        return
    # It needs the read model, which is slow to import.
    from ledger.projections.analysis.gates import Gate

    for gate in settings.fail_under:
        Gate.parse(gate).check_possible(settings.repeat)
    if suite and settings.judge is None:
        for task in (task for task in samples_of(suite.tasks) if task.questions):
            raise LedgerError(
                f"--fail-under can never be met without --judge: {task.name} has questions for one"
            )


@contextmanager
def _runner_kind(settings: Settings, has_objects: bool) -> Iterator[Callable[..., Runner]]:
    """One that plays the trials in this process, or one that hands them to workers."""
    if settings.executor == "local" and (settings.workers or 1) == 1:
        if settings.address is not None:
            raise LedgerError("--address names a Ray cluster; add --executor ray")
        yield Runner
        return
    if has_objects:
        raise LedgerError(
            "a worker loads its suite and agent by name; give a path and python:module:object"
        )
    # It needs the read model, which is slow to import.
    from ledger.run.workers.spread import WorkerPool, open_executor

    with closing(open_executor(settings)) as executor:
        yield partial(WorkerPool, executor)


def begin(
    run_log: RunLog,
    store: Store,
    settings: Settings,
    suite: Suite,
    cases: Cases,
    roles: Roles,
    *,
    kind: RunKind = "evaluation",
    open_ended: bool = False,
    parent: str | None = None,
    retest: Retest | None = None,
) -> None:
    cases.share(store)
    run_log.start(
        "fork" if parent or retest else kind,
        suite.name,
        settings.agent,
        0 if open_ended else len(cases.names) * settings.repeat,
        settings=settings_to_store(settings, roles.apis.chosen),
        chosen_apis=sorted(
            {*roles.apis.chosen, *["agent"] * (settings.api is None)} - {"approver"}
        ),
        suite_digest=cases.digest,
        prices=roles.meter.prices,
        provenance=suite.provenance,
        parent=parent,
        retest=retest,
    )
    roles.apis.record = run_log.append


@asynccontextmanager
async def resumed_run(
    run: str,
    location: Location,
    changes: Mapping[str, Any],
    suite: Suite | None = None,
    functions: Functions | None = None,
) -> AsyncIterator[Runner]:
    async with reopened(run, location, changes, suite, functions) as parts:
        check_gates(parts[2])
        with (
            nullcontext(ForkRunner)
            if parts[1].beginning().parent
            else _runner_kind(parts[2], bool(suite or functions))
        ) as kind:
            runner = kind(*parts)
            runner.recall()
            yield runner
