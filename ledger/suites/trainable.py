"""The tasks that a model may learn from, and those held out from it."""

from dataclasses import replace

from msgspec import structs

from ledger.core.source import source_of
from ledger.core.suite import Suite
from ledger.core.task import Task
from ledger.domains.authored.drawn import DrawnTasks
from ledger.settings.declared import Settings
from ledger.suites.loading import load_suite
from ledger.support.errors import LedgerError
from ledger.support.log import log
from ledger.support.text import counted

_HELD_OUT = "held out to measure training"
# Each task's reference is executed before the first step, and a query may find a million rows.
_DRAWN = 1000


def require_trainable(task: Task, use: str, fix: str = "give tasks of the train split") -> None:
    if task.evaluation_only:
        raise LedgerError(
            f"cannot {use} task {task.name}: it is for evaluation only, and a model that has"
            " learned from it can no longer be measured by it"
        )
    if task.split == "test":
        raise LedgerError(
            f"cannot {use} task {task.name}: it is in the test split, which is {_HELD_OUT}; {fix}"
        )


def for_training(settings: Settings, use: str = "train on") -> tuple[Settings, Suite]:
    """A generated suite's train split; of a written one, every task that is not a test."""
    if settings.split == "test":
        raise LedgerError(f"cannot {use} the test split, which is {_HELD_OUT}; leave out --split")
    if (source := source_of(settings.suite or "")) and source.has_splits:
        settings = structs.replace(settings, split="train")
    suite = load_suite(settings)
    if isinstance(suite.tasks, DrawnTasks) and settings.split is None:
        if unsplit := sum(task.split is None for task in suite.tasks.written):
            # Such a task may be about a customer whom the test holds out.
            log.warning(f"left out: {counted(unsplit, 'written task')} without `split: train`")
        return for_training(structs.replace(settings, split="train"), use)
    is_whole = not (settings.tasks or settings.limit or settings.task)
    if isinstance(suite.tasks, DrawnTasks) and is_whole and len(suite.tasks) > _DRAWN:
        log.info(f"drawing {_DRAWN:,} of {len(suite.tasks):,} tasks; --tasks draws more")
        return for_training(structs.replace(settings, tasks=_DRAWN), use)
    tasks = [task for task in suite.tasks if task.split != "test"] or suite.tasks
    if len(tasks) < len(suite.tasks) and all(task.split == "train" for task in tasks):
        # So that the stored settings name these very tasks, and a limit counts only them.
        return for_training(structs.replace(settings, split="train"), use)
    for task in tasks:
        require_trainable(task, use)
        if task.questions and settings.judge is None:
            raise LedgerError(
                f"cannot {use} task {task.name} without --judge: nobody would answer its"
                " questions, so a wrong reply would be rewarded"
            )
    return settings, replace(suite, tasks=tasks)


def held_out_settings(settings: Settings, size: int) -> Settings:
    """Return the settings of the first `size` tasks of the test split."""
    return structs.replace(settings, split="test", tasks=size, limit=size, task=Settings().task)


def held_out_suite(settings: Settings, size: int) -> Suite:
    try:
        return load_suite(held_out_settings(settings, size))
    except LedgerError as error:
        raise LedgerError(f"{error}; to train without a test, give --test-tasks 0") from None
