"""Drawing the tokens of many turns, with one pass of the model for all of them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

import torch

from ledger.run.models.local.decoding.caches import Cache, Query
from ledger.run.models.local.decoding.draft import Draft
from ledger.run.models.local.decoding.grammar import Constraint, Grammars, constrained
from ledger.run.models.local.decoding.guessing import guess
from ledger.run.models.local.decoding.network import Network
from ledger.run.models.local.decoding.shaping import Shape
from ledger.support.errors import LedgerError


@dataclass
class Writing:
    draft: Draft
    random: Random
    """Its own, so that what else is in the batch does not decide its draws."""
    constraint: Constraint | None


@dataclass
class _Group:
    """Turns that have the same tokens so far, and so one distribution for the next."""

    turns: list[Writing]
    start: int
    """How many tokens each had written before this pass."""
    guessed: Sequence[int]
    logits: Sequence[torch.Tensor]
    """After those tokens, and after each guessed one."""

    def next_logits(self) -> torch.Tensor:
        return self.logits[len(self.turns[0].draft.ids) - self.start]

    def is_as_guessed(self, turn: Writing) -> bool:
        written = turn.draft.ids[self.start :]
        return written == self.guessed[: len(written)]


@dataclass
class TurnWriter:
    network: Network
    shape: Shape
    grammars: Grammars | None

    def write(
        self, drafts: Sequence[Draft], cache: Cache, on_pass: Callable[[], None] = lambda: None
    ) -> None:
        turns = [self.begin(draft) for draft in drafts]
        # One autocast for the whole loop, which then casts each weight only once.
        with torch.no_grad(), self.network.autocast():
            while turns := [turn for turn in turns if self.needs_a_choice(turn)]:
                on_pass()
                self.advance(turns, cache)

    def begin(self, draft: Draft) -> Writing:
        constraint = self.grammars.begin(draft.case) if self.grammars else None
        return Writing(draft, Random(draft.seed), constraint)

    def advance(self, turns: Sequence[Writing], cache: Cache) -> None:
        """One pass, for turns that each need a choice."""
        alike: dict[tuple[int, ...], list[Writing]] = defaultdict(list)
        for turn in turns:
            alike[*turn.draft.prefix, *turn.draft.ids].append(turn)
        queries = [self._query(same[0].draft, ids) for ids, same in alike.items()]
        answers = zip(alike.values(), queries, cache.next_logits(queries), strict=True)
        groups = [
            _Group(same, len(same[0].draft.ids), query.guess, rows) for same, query, rows in answers
        ]
        # A turn goes on for as long as it draws the guessed tokens, and by one more.
        while groups:
            _choose(groups, self.shape)
            for group in groups:
                unfinished = filter(self.needs_a_choice, group.turns)
                group.turns = [turn for turn in unfinished if group.is_as_guessed(turn)]
            groups = [group for group in groups if group.turns]

    def _query(self, draft: Draft, ids: Sequence[int]) -> Query:
        room = draft.limit - len(draft.ids) - 1 if self.network.shares_prefixes else 0
        return Query(draft.trial, ids, guess(ids, self.network.end_ids, room))

    def needs_a_choice(self, turn: Writing) -> bool:
        """Take any tokens that the constraint forces, and return whether the turn is unfinished."""
        draft = turn.draft

        def unfinished() -> bool:
            ended = bool(draft.ids) and draft.ids[-1] in self.network.end_ids
            return not ended and len(draft.ids) < draft.limit

        if turn.constraint and unfinished():
            for token in turn.constraint.forced()[: draft.limit - len(draft.ids)]:
                draft.forced.append(len(draft.ids))
                draft.ids.append(token)
                draft.logprobs.append(0.0)
        return unfinished()


def _choose(groups: Sequence[_Group], shape: Shape) -> None:
    """Draw the next token of every turn, all at once, since each look at a GPU waits for it."""
    firsts = [group.turns[0] for group in groups]
    logits = torch.stack([group.next_logits() for group in groups])
    if allowed := [turn.constraint.allowed() for turn in firsts if turn.constraint]:
        logits = constrained(logits, allowed)
    so_far = (turn.draft.prefix + turn.draft.ids for turn in firsts)
    logprobs = torch.stack(list(map(shape, so_far, logits))).log_softmax(-1)
    totals = logprobs.exp().cumsum(-1, dtype=torch.float64)
    if not totals[:, -1].isfinite().all():
        raise LedgerError("the model's output is not finite; in training, lower --learning-rate")
    draws = [[turn.random.random() for turn in group.turns] for group in groups]
    widest = max(map(len, draws))
    padded = totals.new_tensor([row + [0.0] * (widest - len(row)) for row in draws])
    chosen = torch.searchsorted(totals, padded * totals[:, -1:], right=True)
    tokens, scores = chosen.tolist(), logprobs.gather(1, chosen).tolist()
    for row, group in enumerate(groups):
        for turn, token, logprob in zip(group.turns, tokens[row], scores[row], strict=False):
            turn.draft.ids.append(token)
            turn.draft.logprobs.append(round(logprob, 6))
            if turn.constraint:
                turn.draft.allowed.append(allowed[row])
                turn.constraint.take([token])
