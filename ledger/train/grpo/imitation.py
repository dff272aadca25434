"""Imitating reference trials: for a warm start, and for tasks that the model never passes."""

import math
from collections.abc import Callable, Iterator, Sequence

from ledger.core.events import AgentSaid, TokensSampled
from ledger.replay.formats.training.tokens import Tokens
from ledger.run.case import Case
from ledger.run.models.local.decoding.template import Template
from ledger.run.players.scripted_agents import SCRIPTS, ScriptedAgent
from ledger.run.runner import Runner
from ledger.run.sandbox import Sandbox
from ledger.support.errors import LedgerError
from ledger.train.grpo.loss import Example, Objective, new_optimizer, packed, update
from ledger.train.grpo.policy import Policy
from ledger.train.sampling.rollout import Rollout, start

TRIALS_A_STEP = 6


async def passing_references(runner: Runner, cases: Sequence[Case]) -> list[Sandbox]:
    """Play each case's reference in the runner's run, and return those that passed."""
    played = [start(runner, case, 1) for case in cases]
    for sandbox in played:
        await runner.play(sandbox, ScriptedAgent(SCRIPTS["reference"]))
    runner.run_log.seal()
    return [each for each in played if each.trial.graded and each.trial.graded.passed]


def unsolved(rollouts: Sequence[Rollout]) -> list[Case]:
    """Return the tasks whose graded rollouts all failed."""
    sandboxes = [rollout.sandbox for rollout in rollouts]
    verdicts = [(each.case, each.trial.graded.passed) for each in sandboxes if each.trial.graded]
    solved = {case.task.name for case, passed in verdicts if passed}
    failed = {case.task.name: case for case, passed in verdicts if passed is False}
    return [case for name, case in failed.items() if name not in solved]


def rescue(template: Template, reference: Sandbox, group_size: int) -> Example:
    """Return a reference trial to learn from, weighing as much as a lone pass in its group would.

    Once a model stops trying a task's right answer, GRPO alone has no way back to it.
    """
    return _example(template, reference, (group_size - 1) / math.sqrt(group_size))


def imitate(
    policy: Policy,
    template: Template,
    passes: Sequence[Sandbox],
    rate: float,
    report: Callable[[str], None],
) -> Iterator[float]:
    """Takes a step each time it is asked for that step's cross-entropy."""
    optimizer = new_optimizer(policy, rate)
    for first in range(0, len(passes), TRIALS_A_STEP):
        # It falls over the second half, so that the last batch leaves no bias of its own.
        optimizer.param_groups[0]["lr"] = rate * min(1, 2 * (1 - first / len(passes)))
        examples = [_example(template, s) for s in passes[first : first + TRIALS_A_STEP]]
        if (longest := max(len(example.ids) for example in examples)) > policy.context:
            raise LedgerError(
                f"a reference trial takes {longest} tokens, and the model reads {policy.context}"
            )
        # With every advantage at 1, the objective's gradient is the cross-entropy's.
        means = Objective().backward(policy, packed(policy, examples), report)
        update(policy, optimizer)
        yield means["surprise"]


def _example(template: Template, sandbox: Sandbox, advantage: float = 1.0) -> Example:
    """Return a scripted trial in the tokens that a model would have written for it."""
    case, events, tokens = sandbox.case, sandbox.trial.events, Tokens()
    for at, event in enumerate(events):
        if isinstance(event, AgentSaid):
            context = template.context(case, events[:at], tokens.ids[-1] if tokens.ids else None)
            ids = template.encode("".join(template.written(case, event)))
            tokens.add(TokensSampled(context, ids))
    return Example(tokens.ids, tokens.mask, [advantage] * sum(tokens.mask))
