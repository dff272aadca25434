"""Lint is clean on the built-in suites, and finds each problem in a suite made to have it."""

import itertools
from dataclasses import replace
from pathlib import Path

import anyio
import pytest

from ledger import Action, Condition, Db, Fact, Rule, Task, step
from ledger.core.task import Comparison
from ledger.domains.builtin.catalog import NAMES, builtin_suite
from ledger.domains.builtin.desk import draw
from ledger.lint import damage, lint_suite
from ledger.run.case import Cases
from tests.domains.authoring import write
from tests.kit.manual import commands_in, run_as_shown
from tests.kit.shop import CANCEL, PAY, Card, shop

CANCEL = CANCEL.replace(opening="Please cancel O1.")


def problems(*tasks, tools=()):
    domain = shop(*tasks)
    for tool in tools:
        domain.tool(tool)
    return anyio.run(lint_suite, domain.suite())


def kinds(*tasks, tools=()):
    return [problem.kind for problem in problems(*tasks, tools=tools)]


@pytest.mark.parametrize("suite", NAMES)
def test_a_default_suite_is_clean(cli, suite):
    assert cli("lint", suite, "--json").json == {"tasks": 120, "problems": []}


def test_the_documented_commands_run(cli):
    first, second = (run_as_shown(command, cli) for command in commands_in("lint.md"))
    assert (first.out, second.json["tasks"]) == ("10 tasks, no problems\n", 10)


def test_a_problem_is_exit_1_with_its_task_and_kind(cli):
    write("one.py", "from tests.kit.shop import *\ndomain = shop(Task('chat', opening='Hi'), PAY)")
    found = cli("lint", "one.py", "--json", code=1).json
    assert [(p["task"], p["kind"]) for p in found["problems"]] == [("chat", "idle_passes")]
    assert cli("lint", "one.py", code=1).out.endswith("2 tasks, 1 problem\n")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"reference": [step("pay", card="G2", amount=25)]}, "G2 holds only 10"),
        ({"reference": [step("crash")]}, "raised KeyError"),
        ({"alternatives": [[step("cancle")]]}, "no tool named"),
        ({"rules": [Rule("ask first", Action("pay"), Action("ping"))]}, "ask first"),
        ({"conditions": [Condition("cards", "G1", "balance", at_least=90)]}, "at least 90"),
    ],
)
def test_a_reference_that_fails(changes, cause):
    [problem] = problems(PAY.replace(**changes), CANCEL)
    assert (problem.task, problem.kind) == ("pay", "reference_fails") and cause in problem.detail


@pytest.mark.parametrize("writes", [True, False])
def test_a_reference_that_is_not_repeatable(writes):
    counter = itertools.count()

    def stamp(db: Db) -> str:
        """Use a counter that outlives the trial."""
        if writes:
            db.update(db.get(Card, "G1"), tags=[str(next(counter))])
        return "" if writes else str(next(counter))

    task = PAY.replace(reference=[step("stamp"), *PAY.reference])
    assert kinds(task, tools=[stamp]) == ["unrepeatable"]


def test_a_refused_step_of_a_kept_reference_is_found(cli):
    pytest.importorskip("odata_query", reason="the `thinkingbox` extra is absent")
    lookalike = Path(__file__).parents[1] / "domains" / "thinkingbox" / "lookalike"
    found = cli("lint", lookalike, "--json", code=1).json["problems"]
    assert ("retail/test_only_asks", "reference_fails") in [(p["task"], p["kind"]) for p in found]


def test_a_refusal_needs_something_that_an_idle_agent_lacks():
    refusal = Task("refuse", opening="Can I, or is it refused?", temptations=CANCEL.reference)
    assert kinds(refusal) == ["idle_passes"]
    assert kinds(refusal.replace(must_say=["refused"])) == []


@pytest.mark.parametrize(
    ("bounds", "damage"),
    [
        ({"at_least": 0}, "dropped"),
        ({"at_most": 88}, "doubled"),
        ({"one_of": [88, 99]}, "amount=1"),
    ],
)
def test_damage_that_a_loose_condition_lets_through(bounds, damage):
    def spend(db: Db, amount: int) -> Card:
        """Lower the balance."""
        return db.update(card := db.get(Card, "G1"), balance=card.balance - amount)

    def task(**bounds):
        condition = Condition("cards", "G1", "balance", **bounds)
        return PAY.replace(
            reference=[step("spend", amount=12)], conditions=[condition], must_say=["12"]
        )

    [problem] = problems(task(**bounds), tools=[spend])
    assert problem.kind == "damage_passes" and damage in problem.detail
    assert kinds(task(at_least=86, at_most=90), tools=[spend]) == []


def test_an_added_write_that_passes():
    either = Condition("orders", "O1", "status", one_of=["open", "cancelled"])
    [problem] = problems(PAY.replace(temptations=CANCEL.reference, conditions=[either]))
    assert problem.kind == "damage_passes" and "cancel added" in problem.detail


def test_a_write_that_changes_only_ignored_fields():
    blind = {"cards": Comparison(ignore=["balance"]), "payments": Comparison(only=["card"])}
    [problem] = problems(PAY.replace(tables=blind))
    assert problem.kind == "ignored_field" and "payments.amount" in problem.detail
    noted = [step("pay", card="G1", amount=12, note="Any words will do.")]
    assert kinds(PAY.replace(reference=noted)) == []


@pytest.mark.parametrize(
    ("changes", "is_fair"),
    [
        ({}, False),
        ({"opening": "Pay 112 from G1."}, False),
        ({"opening": "Pay 12 from G11."}, False),
        ({"opening": "Pay $12.00 from g1."}, True),
        ({"facts": [Fact("the amount", "Twelve.")]}, True),
        ({"computed": ["amount"]}, True),
        ({"computed": ["amount"], "must_say": ["45"]}, False),
        ({"computed": ["amount", "45"], "must_say": ["45", "12"]}, True),
        ({"reference": [step("get_card", card="G1"), step("pay", card="G1", amount=100)]}, True),
        ({"reference": [step("get_card", card="G2"), step("pay", card="G2", amount=10)]}, False),
    ],
)
def test_a_required_value_must_be_seen_or_computed(changes, is_fair):
    task = PAY.replace(opening="Pay the usual from G1.").replace(**changes)
    assert kinds(task) == ([] if is_fair else ["unseen_value"])


def test_duplicates():
    assert kinds(PAY, PAY.replace(name="again", opening="pay 12  from G1.")) == ["duplicate"]
    assert kinds(PAY, CANCEL.replace(name="pay")) == ["duplicate"]


def test_splits_that_share_a_situation_or_a_row():
    def paying(opening, card):
        return Task(
            "t", opening=opening, reference=[step("pay", card=card, amount=5)], split="test"
        )

    train = PAY.replace(split="train")
    assert kinds(train, PAY.replace(name="t", split="test")) == ["split_overlap"]
    assert kinds(train, paying("Take 5 off G1.", "G1")) == ["split_overlap"]
    assert kinds(train, paying("Take 5 off G2.", "G2")) == []


def test_a_generators_splits_are_compared_with_each_other(cli, monkeypatch):
    def serial(self):
        self._drawn.add(number := len(self._drawn))
        return number

    monkeypatch.setattr(draw.Draw, "serial", serial)
    found = cli("lint", "retail", "--tasks", 2, "--json", code=1).json["problems"]
    assert "split_overlap" in {problem["kind"] for problem in found}


@pytest.mark.parametrize("suite", [*NAMES, "travel-hard"])
def test_judging_a_damage_at_its_own_step_finds_what_playing_it_out_does(suite, monkeypatch):
    cases = anyio.run(Cases.of, builtin_suite(suite, count=2 if "hard" in suite else 10)).prepared
    # Blind to amounts and statuses, so that many damages pass.
    blind = Comparison(ignore=["amount", "status", "note"], generated_keys=True)
    cases += [
        replace(c, task=c.task.replace(tables=dict.fromkeys(c.task.tables, blind))) for c in cases
    ]
    quick = [anyio.run(damage.damage_problems, case) for case in cases]

    async def never(*_):
        return False

    monkeypatch.setattr(damage, "_shows_at_once", never)
    assert quick == [anyio.run(damage.damage_problems, case) for case in cases]
    assert any(problems and free for problems, free in quick)


def test_a_value_that_a_later_step_overwrites_is_free():
    def label(db: Db, balance: int) -> Card:
        """Set a balance."""
        return db.update(db.get(Card, "G1"), balance=balance)

    steps = [step("label", balance=4321), step("label", balance=55)]
    assert kinds(Task("set", opening="Make it 55.", reference=steps), tools=[label]) == []
    assert "unseen_value" in kinds(Task("set", opening="Hi.", reference=steps), tools=[label])
