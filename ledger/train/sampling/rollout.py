"""A rollout is an ordinary trial, whose agent reads and writes token ids."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from ledger.core.events import AgentSaid, TokensSampled, TokensSpent
from ledger.replay.formats.training.tokens import Tokens
from ledger.run.case import Case
from ledger.run.conversation import Conversation
from ledger.run.models.local.decoding.draft import Draft
from ledger.run.models.local.decoding.template import Template
from ledger.run.players.meter import overflow
from ledger.run.runner import Runner
from ledger.run.sandbox import Sandbox


class Tokenizing(NamedTuple):
    """How a model's conversations become tokens, and how many there may be."""

    template: Template
    turn_limit: int
    context: int
    response_limit: int | None = None
    """Of all that follows the opening prompt."""


@dataclass
class Rollout:
    sandbox: Sandbox
    tokenizing: Tokenizing
    write: Callable[[Draft], Awaitable[None]]
    tokens: Tokens = field(default_factory=Tokens)
    allowed: list[bytes] = field(default_factory=list)

    async def turn(self, conversation: Conversation) -> AgentSaid:
        tokenizing, trial, case, before = (
            self.tokenizing,
            self.sandbox.trial,
            self.sandbox.case,
            self.tokens,
        )
        context = tokenizing.template.context(
            case, trial.events, before.ids[-1] if before.ids else None
        )
        prefix, end = before.ids + context, tokenizing.context
        if tokenizing.response_limit is not None:
            end = min(end, (before.prompt_length or len(prefix)) + tokenizing.response_limit)
        if len(prefix) >= end:
            raise overflow(trial, f"{len(prefix)} tokens, and the limit is {end}")
        limit, seed = (
            min(end - len(prefix), tokenizing.turn_limit),
            f"{conversation.seed}:{len(trial.turns)}",
        )
        await self.write(draft := Draft(trial.id, case, prefix, limit, seed))
        sampled = TokensSampled(context, draft.ids, draft.logprobs, draft.forced)
        turn = tokenizing.template.read(case, draft.ids)
        self.sandbox.record(
            TokensSpent("agent", len(prefix), output=len(draft.ids), stop=turn.fault)
        )
        self.sandbox.record(sampled)
        self.tokens.add(sampled)
        self.allowed += draft.allowed
        return turn


def start(
    runner: Runner, case: Case, repeat: int, step: int | None = None, **lineage: Any
) -> Sandbox:
    """Start a trial as the first unused attempt at this repeat.

    A step that is taken again after a resume makes new attempts, which supersede the old.
    """
    task = case.task.name
    unused = (n for n in count(1) if runner.store.last(runner.trial_id(task, repeat, n)) is None)
    metadata = {"step": step} if step else {}
    return runner.start(case, repeat, next(unused), metadata=metadata, **lineage)
