"""A training run read back from its stream: steps, rollouts, and the test split over time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean

from ledger.core.events import (
    TaskTally,
    TrainingEvaluated,
    TrainingStarted,
    TrainingStepped,
    TrainingWarmed,
)
from ledger.core.store.chain import checked
from ledger.core.store.event_store import RUN, Store
from ledger.projections.analysis.estimators import Interval, paired_interval
from ledger.support.values import Result

# Each is a mean over tasks.
MEASURES: dict[str, Callable[[TaskTally], float]] = {
    "pass_at_1": lambda task: task.passed / task.graded,
    "passed_every_time": lambda task: task.passed == task.graded,
    "passed_at_least_once": lambda task: task.passed > 0,
    "side_effects": lambda task: task.side_effects / task.graded,
    "no_write": lambda task: task.no_write / task.graded,
}


@dataclass
class Training:
    """All of it is empty for a run that trained nothing."""

    started: TrainingStarted | None = None
    warm_start: TrainingWarmed | None = None
    steps: list[TrainingStepped] = field(default_factory=list)
    evaluations: list[TrainingEvaluated] = field(default_factory=list)


class Progress(Result):
    before: float
    after: float
    change: float
    interval: Interval | None


class BeforeAndAfter(Result):
    before: str
    after: str
    tasks: int
    tasks_left_out: int
    errors: int
    figures: dict[str, Progress]


class Summary(Result):
    steps: int
    rollouts: int
    groups: dict[str, int]
    unsolved: int
    """The tasks of the last step that no rollout passed."""
    seconds: float
    cpu_seconds: float
    test: BeforeAndAfter | None


def training(store: Store, run: str) -> Training:
    """Return what a run recorded of its training.

    Taking a step again, after a resume, voids what was recorded from that step on.
    """
    found = Training()
    for entry in checked(store.entries(RUN + run)):
        match entry.event() if entry.topic.startswith("Training") else None:
            case TrainingStarted() as started:
                found.started = started
            case TrainingWarmed() as warmed:
                found.warm_start = warmed
            case TrainingStepped() as stepped:
                _void_from(stepped.step, found.steps)
                _void_from(stepped.step, found.evaluations)
                found.steps.append(stepped)
            case TrainingEvaluated() as evaluated:
                _void_from(evaluated.step, found.evaluations)
                found.evaluations.append(evaluated)
    return found


def summary(history: Training) -> Summary:
    """Summarise training.

    `test` compares the first evaluation, after any warm start, to the last.
    """
    steps, tests = history.steps, history.evaluations
    fates = Counter(group.dropped or "used" for stepped in steps for group in stepped.groups)
    return Summary(
        steps=len(steps),
        rollouts=sum(len(group.trials) for stepped in steps for group in stepped.groups),
        groups={fate: fates[fate] for fate in ("used", "equal", "errors")},
        unsolved=_unsolved(steps[-1]) if steps else 0,
        seconds=sum(stepped.metrics.get("seconds", 0) for stepped in steps),
        cpu_seconds=sum(stepped.metrics.get("cpu_seconds", 0) for stepped in steps),
        test=before_and_after(tests[0], tests[-1]) if len(tests) > 1 else None,
    )


def mean_reward(stepped: TrainingStepped) -> float | None:
    rewards = [reward for group in stepped.groups for reward in group.rewards if reward is not None]
    return fmean(rewards) if rewards else None


def figures(evaluation: TrainingEvaluated) -> dict[str, float | None]:
    tasks = [task for task in evaluation.tasks.values() if task.graded]
    return {name: fmean(map(of, tasks)) if tasks else None for name, of in MEASURES.items()}


def before_and_after(before: TrainingEvaluated, after: TrainingEvaluated) -> BeforeAndAfter:
    """Paired by task, over the tasks with as many graded trials on both sides."""
    pairs = [
        (early, late)
        for name, early in before.tasks.items()
        if early.graded and (late := after.tasks.get(name)) and late.graded == early.graded
    ]
    compared = {}
    for name, of in MEASURES.items() if pairs else ():
        changes = [of(late) - of(early) for early, late in pairs]
        old, new = (fmean(map(of, side)) for side in zip(*pairs, strict=True))
        compared[name] = Progress(old, new, fmean(changes), paired_interval(changes))
    left_out, errors = len(before.tasks) - len(pairs), before.errors + after.errors
    return BeforeAndAfter(before.run, after.run, len(pairs), left_out, errors, compared)


def _unsolved(stepped: TrainingStepped) -> int:
    graded = {group.task for group in stepped.groups if group.dropped != "errors"}
    return len(graded - {group.task for group in stepped.groups if 1 in group.rewards})


def _void_from(step: int, events: list[TrainingStepped] | list[TrainingEvaluated]) -> None:
    while events and events[-1].step >= step:
        events.pop()
