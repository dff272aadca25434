"""An endless, repeatable sequence of hard tasks, composed from a business's own families."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from itertools import count
from typing import NamedTuple

from ledger.core.task import Action, Comparison, Rule, Step, Task, step, user_step
from ledger.domains.builtin.desk.case import closing_line
from ledger.domains.builtin.desk.draw import Split
from ledger.domains.builtin.desk.generator import Family, Generator
from ledger.domains.builtin.hard import account
from ledger.domains.builtin.hard.business import CONSENT_DAYS, PAGE, harder, is_read
from ledger.domains.builtin.hard.case import Clash, HardCase, Request
from ledger.domains.builtin.hard.history import History
from ledger.domains.builtin.hard.script import Script
from ledger.domains.builtin.hard.searching import found
from ledger.domains.builtin.hard.tables import Consent, Passage

_FEWEST_WRITES = 4


class Level(NamedTuple):
    requests: int
    amendments: int
    """The most to any one number of the policy."""
    entries: int
    """Credits and fees in the history."""
    twists: float
    """The chance of each: a temporary tier, lapsed consent and so on."""
    most_writes: int


LEVELS = {
    1: Level(2, 1, 4, 0.2, 8),
    2: Level(3, 2, 12, 0.4, 10),
    3: Level(4, 3, 28, 0.6, 10),
    4: Level(4, 4, 70, 0.7, 10),
    5: Level(5, 6, 140, 0.8, 16),
}


class HardGenerator:
    def __init__(self, usual: Generator, level: int) -> None:
        self.business = harder(usual)
        self._usual, self._number, self._level = usual, level, LEVELS[level]

    def task(self, index: int, *, seed: int = 0, split: Split = None) -> Task:
        parts = (f"level{self._number}", split, f"seed{seed}" if seed else None, str(index + 1))
        name = f"{self.business.name}/{'-'.join(filter(None, parts))}"
        for attempt in count():
            case = HardCase(self.business, f"{name} {attempt}", split, self._level.amendments)
            with suppress(Clash):
                for family in self._families(case, index, split):
                    case.take(family, case.number(0, 59))
                return self._compose(case, name, split)
        raise AssertionError

    def _families(self, case: HardCase, index: int, split: Split) -> list[Family]:
        """Draw a task's families, and raise `Clash` if they do not fit the split.

        Every test task joins two families that no train task does.
        """
        families, held_out = self._usual.families, self._usual.held_out
        pool = families if split == "train" else [*families, *held_out]
        lead = pool[index % len(pool)]
        others = [family for family in pool if family is not lead]
        chosen = [lead, *case.several(self._level.requests - 1, *others)]
        unseen = [{*families[:2]}, {*families[2:4]}, *({family} for family in held_out)]
        if split and any(each <= {*chosen} for each in unseen) != (split == "test"):
            raise Clash
        return case.several(len(chosen), *chosen)

    def _compose(self, case: HardCase, name: str, split: Split) -> Task:
        script = Script(case, self._level.twists)
        requests = script.final_order
        resolved = account.review(case, requests)
        balance = account.set_off(case, requests, self._usual)
        work = [made for request in requests for made in request.steps]
        only_refuses = not any(map(account.is_change, work))
        work.append(step("file_statement", person_id=case.user.id, balance=balance))
        if script.new_email:
            work.append(step("change_email", person_id=case.user.id, email=script.new_email))
        changes = list(filter(account.is_change, work))
        writes = sum(not is_read(made.tool) for made in work)
        if only_refuses or not _FEWEST_WRITES <= writes <= self._level.most_writes:
            raise Clash
        if account.rules_cross(requests):
            raise Clash

        history, tier = History(case), case.user.tier
        history.with_balance(balance, self._level.entries)
        history.with_resolved(resolved, self._level.requests)
        on_record = history.with_tier(is_temporary=case.chance(self._level.twists))
        has_lapsed = case.chance(self._level.twists)
        age = case.term(CONSENT_DAYS) + (case.number(1, 25) if has_lapsed else -case.number(0, 25))
        slips = has_lapsed and case.chance(self._level.twists)
        case.add(Consent(case.user.id, case.day(-age), int(slips)))
        passages = case.policy.passages(reworded=split == "test")
        usual = case.task(name, "", split)
        case.user.tier = on_record

        cited = _cited(case, requests, tier)
        lookups = [
            *usual.reference,
            *_searches(passages, cited),
            *_pages("get_history", len(history.entries), person_id=case.user.id),
        ]
        rules = [rule for request in requests for rule in account.own_rules(request)]
        rules += _after_consent(changes, case.today) if has_lapsed else []
        renewal = [user_step("renew_consent"), step("get_history", person_id=case.user.id)]
        lookups, work = _without_repeated_reads(lookups, work)
        twists = {**script.twists, "tier": on_record != tier, "consent": has_lapsed, "slip": slips}
        return script.spoken_in(usual, reworded=split == "test").replace(
            rows={**usual.rows, "policy": [Passage(*passage) for passage in passages.items()]},
            reference=[*lookups, *renewal * (has_lapsed + slips), *work],
            computed=[*dict.fromkeys([*usual.computed, "amount", "balance"])],
            rules=[*rules, *usual.rules],
            must_say=[said for request in requests for said in request.must_say],
            closing_line=closing_line((r.record_id, r.status) for r in requests),
            clause="\n".join(passages[number] for number in cited),
            temptations=[*usual.temptations, *script.withdrawn_changes],
            # A renewal that was not needed does no harm.
            tables={} if has_lapsed else {"consents": Comparison(ignore=["given_on", "slips"])},
            attributes={
                "level": str(self._number),
                "families": "+".join(sorted(request.family for request in case.requests)),
                "tier": tier,
                "writes": str(writes),
                **{f"twist_{twist}": "yes" if has else "no" for twist, has in twists.items()},
            },
        )


def _cited(case: HardCase, requests: Sequence[Request], tier: str) -> list[str]:
    """The numbers of the clauses that decide the end, and of the amendments that stand."""
    clauses = [clause for request in requests for clause in request.clauses]
    sections = {clause.split(".")[0] for clause in clauses}
    read = (term for request in requests for term in request.terms)
    terms = [term for term in read if term.clause.split(".")[0] in sections] + case.terms_read
    standing = filter(None, (case.policy.standing(term, tier) for term in terms))
    return list(dict.fromkeys([*clauses, *(f"A{amendment.number}" for amendment in standing)]))


def _searches(passages: dict[str, str], cited: Sequence[str]) -> Iterator[Step]:
    sections = [number.split(".")[0] for number in cited if "." in number]
    for query in dict.fromkeys([*sections, "10", "notices"]):
        yield from _pages("search_policy", len(found((*passages.values(),), query)), query=query)


def _pages(tool: str, results: int, **arguments: str) -> list[Step]:
    return [step(tool, **arguments, page=1 + at // PAGE) for at in range(0, results or 1, PAGE)]


def _after_consent(changes: Sequence[Step], today: date) -> list[Rule]:
    renewed = Action(table="consents", where={"given_on": today.isoformat()})
    return [
        Rule(f"{tool} needs the user's consent, renewed on their record", Action(tool), renewed)
        for tool in dict.fromkeys(change.tool for change in changes)
    ]


def _without_repeated_reads(*parts: Sequence[Step]) -> Iterator[list[Step]]:
    seen: list[Step] = []
    for part in parts:
        start = len(seen)
        for made in part:
            if not (is_read(made.tool) and made in seen):
                seen.append(made)
        yield seen[start:]
