"""The training loop: warm start, test, steps of GRPO, test."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from msgspec import structs

from ledger.core.events import Group, TrainingStepped, TrainingWarmed
from ledger.core.store.run_log import RunLog
from ledger.core.suite import Suite
from ledger.projections.training import training
from ledger.run.case import Case, Cases
from ledger.run.launch import begin
from ledger.run.players.roles import TRAINED, WARM_START
from ledger.run.runner import Runner
from ledger.support.errors import LedgerError
from ledger.train.evaluation import evaluate
from ledger.train.grpo.checkpoint import Checkpoint
from ledger.train.grpo.examples import assess
from ledger.train.grpo.imitation import TRIALS_A_STEP, imitate, passing_references, rescue, unsolved
from ledger.train.grpo.loss import Example, Objective, new_optimizer, packed, update
from ledger.train.grpo.policy import Weights
from ledger.train.order import shuffled
from ledger.train.pool import Pool
from ledger.train.rates import rates, tally
from ledger.train.recipe import Recipe
from ledger.train.sampling.branching import furthest_failure
from ledger.train.sampling.rollout import Rollout
from ledger.train.sampling.sampler import Sampler, Slot

Report = Callable[[int, int, str], None]
"""Takes how many steps are done, of how many, and a note."""

_ROLLOUTS_AT_ONCE = 96


@dataclass
class Trainer:
    runner: Runner
    recipe: Recipe
    sampler: Sampler
    suite: Suite
    held_out: tuple[Suite, Cases] | None
    folder: Path
    report: Report
    step: int = 0
    reference: Weights | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.policy = self.sampler.policy
        self.optimizer = new_optimizer(self.policy, self.recipe.rate)
        cases, seed = self.runner.cases.prepared, self.runner.settings.seed
        self.pool = Pool(cases, seed, follows=self.recipe.follow)
        self._last_step = ""
        self.at_once = self.runner.settings.concurrency or _ROLLOUTS_AT_ONCE

    async def prepare(self) -> None:
        if self.recipe.warm_start:
            await self._warm_start()
        self.reference = self.policy.weights() if self.recipe.kl else None
        self._save()

    def restore(self, saved: Checkpoint) -> None:
        self.step, self.pool.drawn, self.reference = saved.step, saved.drawn, saved.reference
        self.pool.learn_from(training(self.runner.store, saved.run).steps[: saved.step])
        self.policy.restore(saved.weights)
        self.optimizer.load_state_dict(saved.optimizer)

    async def train(self) -> None:
        recipe, run_log = self.recipe, self.runner.run_log
        tested = {e.step for e in training(self.runner.store, run_log.id).evaluations}
        if self.step not in tested:
            await self._test_if_due()
        while self.step < recipe.steps:
            stepped = await self._take_step()
            run_log.append(stepped)
            self.pool.learn_from([stepped])
            if self.step % recipe.save_every == 0 or self.step == recipe.steps:
                self._save()
            self._last_step = _note(stepped)
            self._say()
            await self._test_if_due()

    async def _take_step(self) -> TrainingStepped:
        recipe, watch = self.recipe, _stopwatch()
        groups, examples, rollouts = await self._collect()
        trials = [rollout.sandbox.trial for rollout in rollouts]
        # A branch has had a head start, so it says nothing of how often the model passes.
        metrics = rates([trial for trial in trials if trial.started.parent is None])
        metrics |= {"rollouts": len(trials), "errors": len(trials) - tally(trials).graded}
        metrics |= {f"rollout_{clock}": seconds for clock, seconds in watch().items()}
        rescues = await self._rescues(rollouts) if recipe.rescue else []
        if examples or rescues:
            objective = Objective(self.sampler.temperature, recipe.clip, recipe.kl, self.reference)
            # Apart, since only what was sampled has a constraint.
            packs = packed(self.policy, examples) + packed(self.policy, rescues)
            metrics["rescued"] = len(rescues)
            metrics["tokens"] = sum(len(example.ids) for example in examples + rescues)
            metrics["tokens_computed"] = sum(len(pack.tree) for pack in packs)
            for _ in range(recipe.updates):
                metrics |= objective.backward(self.policy, packs, partial(self._say, "learning"))
                metrics["gradient_norm"] = update(self.policy, self.optimizer)
            if not math.isfinite(metrics["gradient_norm"]):
                raise LedgerError(
                    f"the gradient of step {self.step + 1} is not finite; lower --learning-rate"
                )
        self.step += 1
        return TrainingStepped(self.step, groups, metrics | watch())

    async def _collect(self) -> tuple[list[Group], list[Example], list[Rollout]]:
        """Play a step's groups, and return them with their examples and rollouts.

        Dropped groups are made up for with other tasks, `refills` times over.
        """
        recipe, lacking = self.recipe, self.recipe.groups
        groups: list[Group] = []
        examples: list[Example] = []
        rollouts: list[Rollout] = []
        for _ in range(1 + recipe.refills):
            for of_task in await self._play([self.pool.draw() for _ in range(lacking)]):
                assessed = [assess(recipe.reward, members) for members in of_task]
                lacking -= any(group.dropped is None for group, _ in assessed)
                groups += [group for group, _ in assessed]
                examples += [example for _, learnable in assessed for example in learnable]
                rollouts += [rollout for members in of_task for rollout in members]
        if all(group.dropped == "errors" for group in groups):
            ends = (rollout.sandbox.trial.ended for rollout in rollouts)
            cause = next((end.detail for end in ends if end and end.detail), "no token was chosen")
            raise LedgerError(f"no group of step {self.step + 1} can be graded: {cause}")
        return groups, examples, rollouts

    async def _rescues(self, rollouts: list[Rollout]) -> list[Example]:
        if not (cases := unsolved(rollouts)):
            return []
        template, size = self.sampler.tokenizing.template, self.recipe.rollouts
        references = await passing_references(self._references, cases)
        return [rescue(template, reference, size) for reference in references]

    @cached_property
    def _references(self) -> Runner:
        return self._side_run(WARM_START, self.suite, self.runner.cases, open_ended=True)

    async def _play(self, drawn: list[tuple[Case, int]]) -> list[list[list[Rollout]]]:
        """Play each task's group, and then that of its branches, which have their own baseline."""
        size = self.recipe.rollouts
        fresh = size - size // 2 if self.recipe.branch else size
        slots = [[Slot(case, epoch * size + n + 1) for n in range(size)] for case, epoch in drawn]
        firsts = await self._roll_out([of_task[:fresh] for of_task in slots])
        if fresh == size:
            return [[first] for first in firsts]
        branches = [furthest_failure(first) for first in firsts]
        seconds = await self._roll_out(
            [
                [slot._replace(branch=branch) for slot in of_task[fresh:]]
                for of_task, branch in zip(slots, branches, strict=True)
            ]
        )
        return [
            [first, second] if branch else [first + second]
            for first, second, branch in zip(firsts, seconds, branches, strict=True)
        ]

    async def _roll_out(self, groups: list[list[Slot]]) -> list[list[Rollout]]:
        slots, played = [slot for group in groups for slot in group], []
        for at in range(0, len(slots), self.at_once):
            batch = slots[at : at + self.at_once]
            say = partial(self._say, f"rollouts {at}/{len(slots)}")
            played += await self.sampler.roll_out(self.runner, batch, self.step + 1, say)
        each = iter(played)
        return [list(islice(each, len(group))) for group in groups]

    async def _warm_start(self) -> None:
        steps, cases, watch = self.recipe.warm_start, self.runner.cases, _stopwatch()
        order = shuffled(cases.prepared, f"{self.runner.settings.seed}:warm")
        passes = await passing_references(self._references, order[: steps * TRIALS_A_STEP])
        if not passes:
            raise LedgerError("--warm-start has nothing to imitate: no reference trial passed")
        enough = [passes[at % len(passes)] for at in range(steps * TRIALS_A_STEP)]
        losses: list[float] = []

        def say(*notes: str) -> None:
            last = (f"loss {loss:.3f}" for loss in losses[-1:])
            self._say(f"warm start {len(losses)}/{steps}", *last, *notes)

        template, rate = self.sampler.tokenizing.template, self.recipe.warm_start_rate
        for loss in imitate(self.policy, template, enough, rate, say):
            losses.append(loss)
            say()
        self.runner.run_log.append(TrainingWarmed(self._references.run_log.id, losses, watch()))

    async def _test_if_due(self) -> None:
        every = self.recipe.test_every or self.recipe.steps or 1
        if self.held_out is None or (self.step % every and self.step != self.recipe.steps):
            return
        agent = f"{TRAINED}:{self.runner.run_log.id[:8]}@{self.step}"
        evaluated = await evaluate(
            self._side_run(agent, *self.held_out, open_ended=False),
            self.sampler,
            self.step,
            self.at_once,
            self._say,
        )
        self.runner.run_log.append(evaluated)

    def _side_run(self, agent: str, suite: Suite, cases: Cases, *, open_ended: bool) -> Runner:
        own, split = self.runner, suite.tasks[0].split
        settings = structs.replace(own.settings, agent=agent, split=split)
        if split == "test":
            size = self.recipe.test_tasks
            settings = structs.replace(settings, tasks=size, limit=size)
        run_log = RunLog(own.store, os.urandom(12).hex())
        what = settings, suite, cases, own.roles
        begin(run_log, own.store, *what, kind="training", open_ended=open_ended)
        return Runner(own.store, run_log, settings, cases, replace(own.roles))

    def _save(self) -> None:
        run_log, weights = self.runner.run_log, self.policy.weights()
        run_log.seal()
        state = weights, self.optimizer.state_dict(), self.reference
        Checkpoint(run_log.id, self.step, self.pool.drawn, *state).save(self.folder)

    def _say(self, *notes: str) -> None:
        parts = self._last_step, ", ".join(notes)
        self.report(self.step, self.recipe.steps, "; ".join(filter(None, parts)))


def _stopwatch() -> Callable[[], dict[str, float]]:
    wall, cpu = time.monotonic(), time.process_time()
    return lambda: {"seconds": time.monotonic() - wall, "cpu_seconds": time.process_time() - cpu}


def _note(stepped: TrainingStepped) -> str:
    metrics, used = stepped.metrics, sum(group.dropped is None for group in stepped.groups)
    pace = 60 * metrics["rollouts"] / metrics["seconds"]
    groups = f"{used} of {len(stepped.groups)} groups used"
    return f"{metrics['pass_rate']:.0%} pass, {groups}, {pace:.0f} rollouts a minute"
