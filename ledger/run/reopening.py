"""A stored run made ready to go on, for the process that resumes it and for each worker."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from ledger.core.events import RunStarted
from ledger.core.store.event_store import Store
from ledger.core.store.location import Location
from ledger.core.store.run_log import RunLog
from ledger.core.suite import Suite
from ledger.domains.authored.drawn import DrawnTasks
from ledger.run.case import Cases
from ledger.run.fork_runner import fork_cases
from ledger.run.models.provider import ApiChoices
from ledger.run.on_demand import DIGEST_PREFIX, OnDemand
from ledger.run.players.roles import Functions, Roles, open_roles
from ledger.settings.declared import Settings
from ledger.settings.stored import stored_settings
from ledger.suites.loading import load_suite, selected
from ledger.support.errors import LedgerError


def _check_resumable(started: RunStarted) -> None:
    if started.kind == "import":
        raise LedgerError("an import is finished by importing the same file again")
    if started.kind == "served":
        raise LedgerError("a served run is finished by the same `ledger serve` command again")
    if started.kind == "training":
        raise LedgerError("a trainer's run goes on with `ledger train --resume -o FOLDER`")
    if started.retest:
        raise LedgerError(
            f"a retest goes on with: ledger resume --run {started.retest.changed[:8]}"
        )
    if started.parent is not None and not started.planned:
        again = f"ledger bisect {started.parent[:8]} --agent {started.agent}"
        raise LedgerError(f"each of a search's forks depends on the last; start again: {again}")


@asynccontextmanager
async def reopened(
    run: str,
    location: Location,
    changes: Mapping[str, Any],
    suite: Suite | None = None,
    functions: Functions | None = None,
    *,
    quiet: bool = False,
) -> AsyncIterator[tuple[Store, RunLog, Settings, Cases, Roles]]:
    """What a `Runner` is made of. `changes` are settings that cannot alter a verdict."""
    with Store(location.resolve(), write=True) as store:
        run_log = RunLog(store, run)
        started = run_log.beginning()
        _check_resumable(started)
        # A run that stopped early is resumed to be finished.
        settings = stored_settings(started, {"stop_early": False, **changes})
        suite = selected(suite, settings) if suite else load_suite(settings)
        cases = await _cases(store, started, suite, settings)
        same_prompts = started.provenance.get("prompts") in (None, suite.provenance.get("prompts"))
        if not (cases.take_up(store, started.suite_digest) and same_prompts):
            raise LedgerError(
                f"the tasks, tools or policy of {started.suite} have changed since run {run[:8]}"
                " began, and one run cannot mix two versions; start a new one"
            )
        apis = ApiChoices.recalled(run_log)
        async with open_roles(
            settings, functions or {}, started.prices, apis, quiet=quiet
        ) as roles:
            yield store, run_log, settings, cases, roles


async def _cases(store: Store, started: RunStarted, suite: Suite, settings: Settings) -> Cases:
    if started.parent is None:
        was_drawn = (started.suite_digest or "").startswith(DIGEST_PREFIX)
        kind = OnDemand if was_drawn and isinstance(suite.tasks, DrawnTasks) else Cases
        return await kind.of(suite, settings)
    of_forks = partial(fork_cases, store, [store.trial(started.parent)], suite, settings)
    kept = await of_forks(current_task=False)
    return kept if kept.take_up(store, started.suite_digest) else await of_forks(current_task=True)
