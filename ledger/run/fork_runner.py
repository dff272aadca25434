"""A run whose trials all begin with the same part of a stored one."""

from collections.abc import Sequence
from typing import Any

from ledger.core.events import Event
from ledger.core.rows import Rows
from ledger.core.store.event_store import Store
from ledger.core.store.start_rows import check_original, is_partial, read_start
from ledger.core.suite import Suite
from ledger.core.task import Task
from ledger.core.trial import Trial
from ledger.run.case import Case, Cases, check_repeats
from ledger.run.runner import Runner
from ledger.run.sandbox import Sandbox
from ledger.settings.declared import Settings
from ledger.support.errors import LedgerError, did_you_mean

_SCRIPT = ("brief", "opening", "facts", "corrections", "reactions", "now", "identity", "original")


class ForkRunner(Runner):
    parent: str
    prefix: Sequence[Event]

    def start(self, case: Case, repeat: int, attempt: int, **lineage: Any) -> Sandbox:
        lineage |= {"parent": self.parent, "inherited": len(self.prefix)}
        sandbox = super().start(case, repeat, attempt, **lineage)
        for event in self.prefix:
            sandbox.record(event)
        return sandbox

    def recall(self) -> None:
        """Take stock of the stored run, and recover its parent and prefix.

        Any fork that was stored holds the prefix, with whatever was replaced in it.
        """
        super().recall()
        self.parent = self.run_log.beginning().parent or ""
        firsts = (self.trial_id(case.task.name, repeat, 1) for case, repeat in self.slots())
        if (stored := next(filter(self.store.last, firsts), None)) is None:
            raise LedgerError(
                f"run {self.run_log.id[:8]} stopped before its first fork was stored;"
                f" start again: ledger fork {self.parent[:8]}"
            )
        fork = self.store.trial(stored)
        self.prefix = fork.events[: fork.started.inherited]


async def fork_cases(
    store: Store, parents: Sequence[Trial], suite: Suite, settings: Settings, *, current_task: bool
) -> Cases:
    """Return a case for each trial's forks: its own task, or else today's of that name."""
    cases, tasks = Cases.ready_for(suite, settings), {task.name: task for task in suite.tasks}
    todays: dict[str, Case] = {}
    rows: dict[str, Rows] = {}

    async def case_of(parent: Trial) -> Case:
        name, start_digest = parent.started.task, parent.started.start_digest
        stored: Task = store.shared(parent.task_digest, Task)
        own, backend = tasks.get(name), suite.backends.get(stored.domain)
        if backend is None or (own is None and (current_task or start_digest is None)):
            hint = did_you_mean(name, tasks, shown=3)
            raise LedgerError(f"suite {suite.name} has no task {name!r}; {hint}")
        start = read_start(store.shared_bytes, start_digest, rows) if start_digest else None
        if own is not None:
            today = todays[name] = todays.get(name) or await cases.add(own, backend)
            if start is not None and is_partial(today.start):
                check_original(start, today.start)
            is_same = today.task_digest == parent.task_digest
            if current_task or (is_same and cases.started_from(today, start_digest)):
                return today
            if start is None:
                # An import without a suite has what was required, but no rows and no script.
                script = {part: getattr(today.task, part) for part in _SCRIPT}
                stored, start = stored.replace(**script), today.start
        assert start is not None
        return cases.add_solved(stored, backend, start)

    cases.prepared = [await case_of(parent) for parent in parents]
    await check_repeats(list(todays.values()))
    return cases
