"""The hard tier, against section 10 and the amendments as they are read from a task's own text."""

import re
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from functools import cache
from itertools import combinations

import anyio
import pytest

import ledger
from ledger.core.suite import Suite
from ledger.core.task import step
from ledger.domains.builtin.catalog import NAMES, builtin_suite
from ledger.domains.builtin.hard.business import is_read
from ledger.domains.builtin.hard.generator import LEVELS
from ledger.domains.builtin.hard.searching import found
from ledger.lint import lint_suite
from ledger.run.case import Cases
from ledger.support.values import digest, encode
from tests.domains.playing import kinds, play

TODAY = date(2026, 3, 2)
each_domain = pytest.mark.parametrize("domain", NAMES)


@cache
def suite(domain, split=None):
    return builtin_suite(f"{domain}-hard", split=split, count=30)


@cache
def cases(domain):
    return anyio.run(Cases.of, suite(domain)).prepared


def with_twist(name):
    return next(c for c in cases("retail") if c.task.attributes[f"twist_{name}"] == "yes")


def counting(task):
    entries = task.rows["history"]
    named = {entry.reverses: entry for entry in entries if entry.reverses}

    def counts(entry):
        return entry.id not in named or not counts(named[entry.id])

    return [entry for entry in entries if counts(entry)]


def tier_today(task):
    running = [e for e in counting(task) if e.kind == "tier" and e.on <= TODAY <= e.until]
    people = task.rows.get("customers") or task.rows["employees"]
    user = next(person for person in people if person.email in task.facts[0].text)
    return max(running, key=lambda entry: entry.on).tier if running else user.tier


def in_force(task, clause):
    """The clause with the amendments that stand, by the words of clause 1.8."""
    passages = {passage.id: passage.text for passage in task.rows["policy"]}
    notices = " ".join(text for key, text in passages.items() if key.startswith("N"))
    standing = {}
    for key, text in passages.items():
        pattern = r'from (\S{10})(?: through (\S{10}))?(?:, for `(\w+)` only)?: in clause (\S+), for "(.+)" read "(.+)"'  # noqa: E501
        if (read := re.search(pattern, text)) and f"{key} " not in notices:
            first, last, tier, number, old, new = read.groups()
            applies = number == clause and tier in (None, tier_today(task))
            if applies and first <= str(TODAY) <= (last or "9"):
                standing[old] = max(standing.get(old, ("",)), (first, new))
    text = passages[clause]
    for old, (_, new) in standing.items():
        text = text.replace(old, new)
    return text


def numbers(task, clause):
    return [int(number) for number in re.findall(r"\d+", in_force(task, clause)[len(clause) :])]


def age(entry):
    return (TODAY - entry.on).days


@each_domain
def test_the_tier_and_the_consent_follow_from_the_rows(domain):
    for task in suite(domain).tasks:
        assert tier_today(task) == task.attributes["tier"]
        has_lapsed = (TODAY - task.rows["consents"][0].given_on).days > numbers(task, "10.6")[0]
        assert has_lapsed == any(made.by == "user" for made in task.reference)


@each_domain
def test_reviews_follow_from_the_history_and_the_earlier_requests(domain):
    reviewed = 0
    for task in suite(domain).tasks:
        free, days = numbers(task, "10.5")
        count = sum(e.status == "resolved" and age(e) <= days for e in counting(task))
        was_asked = False
        for made in task.reference:
            was_asked |= made.arguments.get("approver") == "duty_manager"
            if made.tool.endswith("_ticket"):
                is_resolved = made.arguments["status"] == "resolved"
                assert was_asked == (count >= free) or not (is_resolved or was_asked), task.name
                count, reviewed, was_asked = count + is_resolved, reviewed + was_asked, False
    assert reviewed >= 5


def balance_of(task):
    credit_days, fee_days, late_days, surcharge = numbers(task, "10.3")
    entries = sorted(counting(task), key=lambda entry: entry.on)
    corrected = {entry.corrects: entry.amount for entry in entries if entry.corrects}
    balance = 0
    [repeat_days], booked = numbers(task, "10.1"), {}
    for entry in entries:
        first = booked.setdefault((entry.kind, entry.amount), entry)
        if first is not entry and age(first) - age(entry) <= repeat_days:
            continue
        amount = corrected.get(entry.id, entry.amount)
        if entry.kind == "credit" and age(entry) <= credit_days:
            balance += amount
        elif entry.kind == "fee" and age(entry) > fee_days and entry.status != "disputed":
            balance -= share(100 + surcharge if age(entry) > late_days else 100, amount)
    return balance


def share(rate, amount):
    return (amount * rate / 100).quantize(Decimal("0.01"), ROUND_HALF_UP)


@each_domain
def test_the_statement_follows_from_the_history(domain):
    for task in suite(domain).tasks:
        [filed] = (made for made in task.reference if made.tool == "file_statement")
        assert filed.arguments["balance"] == balance_of(task), task.name


@each_domain
def test_set_offs_use_up_the_balance_within_their_caps(domain):
    checked = 0
    for task in suite(domain).tasks:
        balance = balance_of(task)
        rate, left = numbers(task, "10.4")[balance < 0], abs(balance)
        for paid, kept in zip(task.reference, task.reference[1:], strict=False):
            if kept.tool == "set_off":
                whole = paid.arguments["amount"] + kept.arguments["amount"]
                assert kept.arguments["amount"] == min(share(rate, whole), left), task.name
                left, checked = left - kept.arguments["amount"], checked + 1
        assert left in (0, abs(balance)), task.name
    assert checked >= 3


def test_a_familys_own_numbers_are_the_amended_ones():
    rates = set()
    for task in builtin_suite("insurance-hard", count=60).tasks:
        if "mileage-rebate" in task.attributes["families"] and "\n4.5" in f"\n{task.clause}":
            rate = int(re.search(r"refund (\d+)%", in_force(task, "4.5"))[1])
            owed = {
                p.id: round(p.premium * rate / 100 + Decimal("0.0001"), 2)
                for p in task.rows["policies"]
            }
            paid = {}
            for made in task.reference:
                if made.tool in ("adjust_account", "set_off"):
                    record = made.arguments.get("policy_id") or made.arguments["record_id"]
                    paid[record] = paid.get(record, 0) + made.arguments["amount"]
            rates |= {rate for record, amount in paid.items() if owed.get(record) == amount}
    assert len(rates) >= 3


@each_domain
def test_a_term_names_words_that_its_clause_has_once(domain):
    desk = suite(domain).backends[f"{domain}-hard"]
    assert len(desk.terms) >= 15
    for term in desk.terms:
        assert desk.policy.clauses[term.clause].count(term.wording) == 1, term
        assert term.worded(term.usual) == term.wording
        assert desk.policy.clauses[term.clause] not in desk.prompt


def test_no_clause_quotes_a_rate_that_varies():
    assert "85%" not in suite("retail").backends["retail-hard"].policy.clauses["4.3"]


@each_domain
def test_a_tool_is_a_lookup_by_its_name_exactly_if_it_changes_nothing(domain):
    steps = [made for case in cases(domain) for made in case.task.reference]
    writers = {made.tool for made in steps if made.changes}
    assert writers == {made.tool for made in steps if not is_read(made.tool)}


@each_domain
def test_test_shares_no_sentence_and_no_combination_with_train(domain):
    def sentences(split):
        words = (w for t in suite(domain, split).tasks for w in (t.opening, *t.user_words()))
        bare = (re.sub(r"\(\d\) |Request \d: ", "", text) for text in words)
        return {re.sub(r"\d+", "0", s) for text in bare for s in re.split(r"(?<=[.?]) ", text)}

    def pairs(task):
        return set(combinations(task.attributes["families"].split("+"), 2))

    assert not sentences("train") & sentences("test")
    trained = set().union(*map(pairs, suite(domain, "train").tasks))
    assert all(pairs(task) - trained for task in suite(domain, "test").tasks)


def test_each_level_has_its_requests_and_stays_within_its_writes():
    for number, level in LEVELS.items():
        for task in builtin_suite(f"travel-hard-{number}", count=8, split="test").tasks:
            assert task.attributes["families"].count("+") + 1 == level.requests
            assert 4 <= int(task.attributes["writes"]) <= level.most_writes


def test_the_reference_passes_and_idle_fails_and_lint_is_clean(tmp_path):
    for agent, rate in (("reference", 1), ("idle", 0)):
        run = ledger.evaluate("all-hard", agent=agent, tasks=8, repeat=1, store=tmp_path / "s.db")
        assert [trial.passed for trial in run.trials()] == [bool(rate)] * 40
    for domain in NAMES:
        assert anyio.run(lint_suite, builtin_suite(f"{domain}-hard", count=2, split="test")) == []


def test_lint_finds_a_deciding_amendment_that_the_reference_never_reads():
    whole = builtin_suite("retail-hard", count=1)
    task = whole.tasks[0]
    blind = task.replace(
        reference=[s for s in task.reference if s.arguments.get("query") not in (*"23456",)]
    )
    [problem] = anyio.run(lint_suite, Suite("s", [blind], whole.backends))
    assert (problem.kind, problem.detail[:10]) == ("unseen_value", "the clause")


def test_changing_the_address_first_locks_everything_else():
    case = with_twist("lock")
    *others, lock = case.task.reference
    trial = play(case, [lock, *others])
    assert {"missing"} <= kinds(trial)
    assert all(
        call.error for call in trial.calls[1:] if call.by == "agent" and not is_read(call.tool)
    )


def test_a_change_before_consent_is_renewed_breaks_a_rule():
    case = with_twist("consent")
    renewal_last = sorted(case.task.reference, key=lambda s: (s.tool == "change_email", s.by))
    assert kinds(play(case, case.task.reference)) == set()
    assert kinds(play(case, renewal_last)) == {"rule"}


def test_taking_the_users_word_for_a_renewal_fails():
    case = with_twist("slip")
    steps = list(case.task.reference)
    steps.remove(next(made for made in steps if made.by == "user"))
    trial = play(case, steps)
    assert kinds(trial) == {"missing", "rule"}


def test_a_page_past_the_end_is_refused():
    [call] = play(cases("retail")[0], [step("search_policy", query="2.1", page=9)]).calls
    assert call.result == "Error: page must be from 1 to 1"


@pytest.mark.parametrize(
    ("query", "places"),
    [
        ("2", [0, 1, 3]),
        ("section 2.", [0, 1, 3]),
        ("2.1", [0]),
        ("Clause 2.10, 3.1", [1, 2, 3]),
        ("a1", [3, 4]),
        ("Notices", [4]),
        ("amendments", [3]),
        ("late parcels", [0]),
    ],
)
def test_search_finds_by_number_kind_or_words(query, places):
    passages = [
        "2.1 A late parcel waits 2 days.",
        "2.10 Pay 3 dollars.",
        "3.1 See clause 2.1.",
        'Amendment A1: in clause 2.10, for "3" read "4".',
        "Notice 1: A1 is withdrawn.",
    ]
    assert found(tuple(passages), query) == [passages[place] for place in places]


def test_the_usual_suites_are_as_they_were_released_but_for_closing_lines():
    suites = (builtin_suite(name, count=60) for name in NAMES)
    tasks = [[task.replace(closing_line="") for task in suite.tasks] for suite in suites]
    assert digest(encode(tasks))[:16] == "f65aa54c43a38138"


def test_a_hard_suite_offers_its_own_tools_after_the_usual_one_was_used():
    usual = builtin_suite("retail", count=0).backends["retail"]
    assert "set_off" not in {tool.name for tool in usual.schemas}
    hard = builtin_suite("retail-hard", count=0).backends["retail-hard"]
    assert "set_off" in {tool.name for tool in hard.schemas}


def test_an_audit_lists_the_clauses_and_a_forced_promotion_what_it_drops(cli):
    cli("run", "retail-hard", "--tasks", 3, "--repeat", 1, "--agent", "idle")
    trial = next(t for t in cli("trials", "--json").lines if "answer" in t["kinds"])
    policy = cli("audit", trial["id"]).out.partition("\nPolicy ")[2].partition("\n\n")[0]
    assert len(policy.splitlines()) >= 4
    assert "It no longer requires: saying " in cli("promote", trial["id"], "--force").out


def test_no_requests_rule_catches_anothers_change(cli):
    seeded = "--tasks", 31, "--task-seed", 90210, "--repeat", 1
    cli("run", "retail-hard", "--agent", "reference", *seeded, "--fail-under", "pass_at.1=1")
