"""The run in which another trainer's rollouts are recorded. Its processes may all join it."""

from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from msgspec import structs

from ledger.core.checker.idle import idle_passes, say_what_idling_earns
from ledger.core.events import RunKind
from ledger.core.store.event_store import Store
from ledger.core.store.location import Named, locate
from ledger.core.store.run_log import RunLog
from ledger.core.suite import Suite
from ledger.domains.authored.drawn import DrawnTasks, names_of, samples_of
from ledger.replay.formats.training.credit import Reward
from ledger.run.case import Case, Cases
from ledger.run.launch import begin, chosen_suite
from ledger.run.models.local.decoding.template import Template
from ledger.run.models.local.loading import template_arguments
from ledger.run.on_demand import OnDemand
from ledger.run.players.roles import TRAINED, check_user, open_roles
from ledger.run.players.scripted_agents import reference
from ledger.run.runner import Runner
from ledger.run.sandbox import Sandbox
from ledger.run.stepping import chosen
from ledger.settings.declared import Settings
from ledger.suites.loading import load_suite
from ledger.suites.trainable import for_training, held_out_settings
from ledger.support.errors import ConflictError, LedgerError
from ledger.support.log import log
from ledger.support.values import encode
from ledger.train.order import with_even_outcomes


@dataclass
class TrainingSet:
    """What is trained on. Every task is proved valid before its first trial."""

    settings: Settings
    suite: Suite
    cases: Cases
    names: Sequence[str]
    """Of the tasks to draw from."""
    kind: RunKind = "training"

    @classmethod
    async def of(cls, settings: Settings) -> Self:
        settings, suite = for_training(settings)
        check_user(settings, suite)
        cases = await Cases.of(suite, settings)
        say_what_idling_earns(case.task for case in cases.prepared)
        return cls(
            settings, suite, cases, [c.task.name for c in with_even_outcomes(cases.prepared)]
        )

    @classmethod
    async def of_test(cls, settings: Settings, suite: Suite | None = None) -> Self:
        """Load the held-out tasks that these settings name."""
        suite = suite or load_suite(settings)
        return cls(settings, suite, await Cases.of(suite, settings), names_of(suite.tasks))

    def template(
        self, tokenizer: Any, ends: Sequence[int], from_the_trainer: Mapping[str, Any] | None
    ) -> Template:
        """Return a tokenizer's chat template, checked to carry these tasks' calls."""
        arguments = template_arguments(self.settings) | dict(from_the_trainer or {})
        template = Template(tokenizer, ends, arguments)
        template.check(self.cases.prepared[0])
        return template

    def warn_of_a_short_turn(self, template: Template, limit: int, setting: str) -> None:
        """Warn if the references' longest turn would be cut off, which fails a right answer."""
        turns = ((case, turn) for case in self.cases.prepared for turn in reference(case, ""))
        case, turn = max(turns, key=lambda pair: len(encode(pair[1])))
        if (needed := len(template.encode("".join(template.written(case, turn))))) > limit:
            log.warning(f"a right turn of {case.task.name} takes {needed} tokens; raise {setting}")

    async def held_out(self, size: int) -> Self | None:
        """Return `size` tasks of the suite's test split, or `None` if it has none."""
        if not size:
            return None
        try:
            suite = load_suite(settings := held_out_settings(self.settings, size))
        except LedgerError as error:
            log.warning(f"training will not be tested: {error}")
            return None
        return await self.of_test(settings, suite)

    @classmethod
    async def as_asked(
        cls, settings: Settings, own: Suite | None, store: Named, *, for_evaluation: bool
    ) -> Self:
        """Load the tasks that `ledger run` would. Held-out ones are drawn only if that is asked."""
        settings, suite = chosen_suite(settings, locate(store), own)
        check_user(settings, suite)
        if isinstance(tasks := suite.tasks, DrawnTasks):
            cases: Cases = await OnDemand.of(suite, settings)
            for task in filter(idle_passes, (case.task for case in cases.prepared)):
                log.warning(f"doing nothing passes {task.name}; `ledger lint` counts such tasks")
            splits = tasks.splits
        else:
            cases = await Cases.of(suite, settings)
            say_what_idling_earns(case.task for case in cases.prepared)
            splits = [task.split for task in tasks]
        for task in (t for t in samples_of(tasks) if t.evaluation_only and not for_evaluation):
            raise LedgerError(
                f"task {task.name} is for evaluation only; if no model will learn from its"
                " rewards, say so with evaluation=True"
            )
        takes_all = for_evaluation or settings.split == "test"
        names = [
            n for n, s in zip(names_of(tasks), splits, strict=True) if takes_all or s != "test"
        ]
        if not names:
            raise LedgerError(
                f'suite {suite.name} has no task to train on; for a test, give split="test"'
            )
        return cls(settings, suite, cases, names, "served")


class RolloutRecorder:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.is_shared = True
        """Other processes may start trials of this run too."""
        self._places = {name: place for place, name in enumerate(runner.cases.names)}
        self._repeats: Counter[str] = Counter()

    async def case(self, task: str) -> Case:
        return await self.runner.cases.case(chosen(self._places, task), self.runner.store)

    def start(self, case: Case, metadata: Mapping[str, Any]) -> Sandbox:
        """The task's next repeat that no other process has taken."""
        while True:
            self._repeats[case.task.name] += 1
            sandbox = self.runner.start(case, self._repeats[case.task.name], 1, metadata=metadata)
            with suppress(ConflictError):
                if self.is_shared:
                    sandbox.claim(self.runner.store)
                return sandbox


@asynccontextmanager
async def open_recorder(
    training_set: TrainingSet, run: str, store: Named
) -> AsyncIterator[RolloutRecorder]:
    async with open_roles(training_set.settings, {}) as roles:
        with Store(locate(store), write=True) as opened:
            run_log = RunLog(opened, run)
            if not run_log.started:
                what = training_set.settings, training_set.suite, training_set.cases
                begin(run_log, opened, *what, roles, kind=training_set.kind, open_ended=True)
            require_same_tasks(opened, run_log, training_set)
            try:
                yield RolloutRecorder(
                    Runner(opened, run_log, training_set.settings, training_set.cases, roles)
                )
            finally:
                run_log.seal()


def require_same_tasks(store: Store, run_log: RunLog, training_set: TrainingSet) -> None:
    if not training_set.cases.take_up(store, run_log.beginning().suite_digest):
        raise LedgerError(
            f"the tasks, tools or policy of {training_set.suite.name} have changed since run"
            f" {run_log.id[:8]} began, and one run cannot mix two versions; start a new one"
        )


def refuse_constraint(settings: Settings) -> None:
    if settings.constrain:
        raise LedgerError("only `ledger train` can `constrain`: here another trainer samples")


def outside_reward(kind: str) -> Reward:
    if kind not in ("verdict", "partial"):
        raise LedgerError(
            f"the reward must be verdict or partial, not {kind[:80]!r}: the others weigh each turn,"
            " which only `ledger train` can do"
        )
    return "partial" if kind == "partial" else "verdict"


def as_trained(settings: Settings) -> Settings:
    """Return the settings with the agent named as one whose weights are changing."""
    provider, _, model = settings.agent.partition(":")
    if provider != "hf" or not model:
        raise LedgerError(
            "training needs the weights: give --agent hf:MODEL_OR_PATH, such as"
            " hf:HuggingFaceTB/SmolLM2-135M-Instruct"
        )
    return structs.replace(settings, agent=f"{TRAINED}:{model}")


def require_unused(folder: Path) -> None:
    try:
        if folder.exists() and any(folder.iterdir()):
            raise LedgerError(f"{folder} is not empty; name a new folder with -o")
    except OSError as error:
        raise LedgerError(f"cannot write to {folder}: {error.strerror}") from None
