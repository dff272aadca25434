from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from msgspec import Struct

import ledger
from ledger.domains.authored.branch import Branch
from ledger.run.case import Cases
from ledger.run.runner import Runner
from ledger.settings.declared import Settings
from ledger.suites import trainable
from ledger.suites.loading import load_suite
from tests.kit.library import BRANCHES, write_library


def tasks(**settings):
    return load_suite(Settings(suite="library", **settings)).tasks


def email_of(task):
    return task.reference[0].arguments["email"]


def test_each_row_becomes_a_task_that_its_reference_passes(cli):
    write_library(cli)
    assert len(tasks()) == 120
    stats = cli("run", "library", "--tasks", 9, "--agent", "reference", "--json").json
    assert (stats["tasks"], stats["pass_at"]["1"]) == (9, 1)
    cli("rerun", cli("trials", "--json").lines[0]["id"])


def test_outcomes_take_turns_however_many_branches_and_rows_each_has(cli):
    write_library(cli)
    drawn = tasks(tasks=24)
    refused = Counter(t.attributes["made_from"] for t in drawn if len(t.reference) == 2)
    assert refused == {"twice": 6, "overdue": 6}


def test_a_column_that_fills_a_choice_decides_the_outcome(cli):
    write_library(
        cli,
        """
name: any
for_each: SELECT id, iif(renewals = 2, 'refused', 'renewed') AS end_ FROM loans
opening: About {id}
reference: [{log_ticket: {loan_id: {id}, outcome: "{end_}", note: "On {id}"}}]
""",
    )
    outcomes = Counter(task.reference[0].arguments["outcome"] for task in tasks(tasks=20))
    assert outcomes == {"refused": 10, "renewed": 10}


def test_the_splits_share_no_customer_and_no_wording_under_any_seed(cli):
    # The last branch lists the wordings the other way round.
    write_library(cli)
    train, test = tasks(split="train", task_seed=1), tasks(split="test", task_seed=2)
    assert len(train) + len(test) == 120 and len(test) > 5
    for part in (email_of, lambda task: task.opening.split()[0]):
        assert not set(map(part, train)) & set(map(part, test))
    assert list(tasks(tasks=5)) == list(tasks(tasks=9))[:5] != list(tasks(tasks=5, task_seed=1))


def test_a_task_is_made_only_when_it_is_asked_for(cli, monkeypatch):
    write_library(cli)
    loaded, made, make = tasks(task=("first-L-1*",)), [], Branch.task
    monkeypatch.setattr(Branch, "task", lambda *given: made.append(given[1]) or make(*given))
    assert len(loaded) > 5 and made == [] and [loaded[3].name] == made


def test_a_large_run_proves_each_task_as_it_reaches_it_and_resumes(cli, monkeypatch):
    write_library(cli, rows=210)
    added, add, opened = [], Cases.add, Runner._opened

    async def cut_off(runner, task, *slot):
        if task == 5:
            raise ledger.LedgerError("cut off")
        return await opened(runner, task, *slot)

    with monkeypatch.context() as patch:
        patch.setattr(Cases, "add", lambda *given: added.append(given[1].name) or add(*given))
        patch.setattr(Runner, "_opened", cut_off)
        cli("run", "library", "--agent", "reference", "--repeat", 1, "--concurrency", 1, code=2)
    assert len(added) == len(cli("trials", "--json").lines) == 5

    for edit in ("Extend", "Prolong"), ("SELECT email, id", "SELECT email, id, title"):
        write_library(cli, BRANCHES.replace(*edit), rows=210)
        assert "have changed" in cli("resume", code=2).err
    write_library(cli, rows=210)
    stats = cli("resume", "--json").json
    assert (stats["passed"], stats["complete"]) == (210, True)
    cli("rerun", cli("trials", "--json").lines[-1]["id"])
    cli("verify")


@pytest.mark.parametrize("days", ["99", "NULL", "'soon'"])
def test_a_row_that_proves_invalid_in_a_large_run_leaves_it_incomplete(cli, days):
    query = f"SELECT id, iif(id = 'L-7', {days}, 7) AS days FROM loans"
    reference = '[renew_loan: {loan_id: "{id}", days: "{days}"}]'
    write_library(cli, f"name: t\nfor_each: {query}\nopening: Hi\nreference: {reference}", 210)
    flags = "--agent", "reference", "--repeat", 2, "--fail-under", "pass_at.1=0.5", "--json"
    ran = cli("run", "library", *flags, code=1)
    assert (ran.json["passed"], ran.json["planned"], ran.json["complete"]) == (418, 420, False)
    assert ran.err.count("not run: ") == ran.err.count("task t-L-7") == 1


def test_a_large_run_does_not_resume_a_task_that_an_edited_tool_has_changed(cli, monkeypatch):
    reference = '[renew_loan: {loan_id: "{id}", days: 7}]'
    query = "SELECT id FROM loans"
    write_library(cli, f"name: t\nfor_each: {query}\nopening: Hi\nreference: {reference}", 201)
    first, opened = tasks()[0].name[2:], Runner._opened

    async def cut_off(runner, task, repeat, attempt):
        if repeat == 2:
            raise ledger.LedgerError("cut off")
        return await opened(runner, task, repeat, attempt)

    with monkeypatch.context() as patch:
        patch.setattr(Runner, "_opened", cut_off)
        cli("run", "library", "--agent", "reference", "--repeat", 2, "--concurrency", 1, code=2)
    tools = Path("library/domain.py")
    tools.write_text(tools.read_text().replace("+ 1)", f"+ 1 + (loan.id != {first!r}))"))
    resumed = cli("resume", "--json")
    assert (resumed.json["graded"], resumed.json["complete"]) == (202, False)
    assert "has changed since the run began" in resumed.err


def test_a_trainer_draws_a_bounded_pool_from_a_large_query(cli, monkeypatch):
    write_library(cli)
    monkeypatch.setattr(trainable, "_DRAWN", 12)
    settings, suite = trainable.for_training(Settings(suite="library"))
    assert settings.tasks == len(suite.tasks) == 12
    assert len(trainable.for_training(Settings(suite="library", tasks=30))[1].tasks) == 30


@pytest.mark.parametrize("title", ["x'); DROP TABLE loans;--", "a: [b, {id}]", "null", "007", "no"])
def test_a_value_stays_a_value(cli, title):
    write_library(
        cli,
        """
name: echo
for_each: SELECT id, title, renewals + 7 AS days FROM loans WHERE id = 'L-0'
opening: "{title} for {days} days, {{id}}"
reference:
  - renew_loan: {loan_id: "{id}", days: "{days}"}
  - log_ticket: {loan_id: "{id}", outcome: renewed, note: "{title}"}
""",
    )
    rows = f'id,email,title,due\nL-0,a@example.com,"{title}",2026-03-09\n'
    Path("library/rows/loans.csv").write_text(rows)
    [task] = tasks()
    assert task.opening == f"{title} for 7 days, {{id}}"
    assert (task.reference[0].arguments["days"], task.reference[1].arguments["note"]) == (7, title)


def test_a_python_task_keeps_money_flags_and_lists(cli):
    domain = ledger.Domain("till", "Pay what is due.")

    @domain.table("bills")
    class Bill(Struct):
        id: int
        due: Decimal
        urgent: bool
        tags: list[str]
        paid: str = ""

    @domain.tool
    def pay(db: ledger.Db, bill: int, amount: Decimal, urgent: bool, tags: list[str]) -> str:
        """Pay a bill."""
        return db.update(db.get(Bill, bill), paid=repr((amount, urgent, tags))).paid

    domain.share(
        {"bills": [Bill(1, Decimal("12.50"), True, ["a"]), Bill(2, Decimal(9), False, [])]}
    )
    paying = ledger.step("pay", bill="{id}", amount="{due}", urgent="{urgent}", tags="{tags}")
    query = "SELECT * FROM bills WHERE due > 10 AND urgent"
    domain.add_tasks([ledger.Task("pay", for_each=query, opening=["${due}"], reference=[paying])])
    [trial] = ledger.evaluate(domain, "reference", repeat=1).trials()
    shown = cli("replay", trial.id).out
    assert trial.passed and "$12.50" in shown and "(Decimal('12.50'), True, ['a'])" in shown


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("FROM loans", "FROM lons", "line 2: for_each: there is no table 'lons'"),
        ("SELECT * FROM loans", "DELETE FROM loans", "it must be one SELECT"),
        ("SELECT * FROM loans", "SELECT * FROM loans; DROP TABLE loans;--", "one statement"),
        ("renewals < 2", "random() > 0", "the same rows every time"),
        ("Renew {id}", "Renew {idd}", "there is no column 'idd'"),
        ("split_by: email", "split_by: mail", "line 3: there is no column 'mail'"),
        ("SELECT *", "SELECT id, NULL AS email", "{email} is null"),
        ("days: 14", 'days: "{title}"', "(in task first-L-"),
    ],
)
def test_a_mistake_is_named_with_its_place(cli, old, new, cause):
    write_library(cli, BRANCHES.replace(old, new, 1))
    assert cause in cli("tasks", "library", code=2).err


def test_lint_counts_the_branches_and_what_idling_earns(cli):
    write_library(cli, rows=24)
    linted = cli("lint", "library", "--json").json
    assert (linted["tasks"], linted["idle_passes"], linted["caveat"]) == (24, 0, None)
    assert sum(branch["train"] + branch["test"] for branch in linted["branches"]) == 24


def test_lint_finds_rows_that_two_branches_claim_and_queries_without_rows(cli):
    wrong = BRANCHES.replace("renewals < 2", "renewals <= 2").replace("due < date", "0 AND date")
    write_library(cli, wrong, rows=12)
    problems = cli("lint", "library", "--json", code=1).json["problems"]
    assert {"conflict", "no_rows"} <= {problem["kind"] for problem in problems}
    write_library(cli, wrong.replace("name: twice", "name: twice\n  attributes: {request: x}"), 12)
    problems = cli("lint", "library", "--json", code=1).json["problems"]
    assert "conflict" not in {problem["kind"] for problem in problems}


def test_lint_finds_a_customer_whom_another_branch_puts_into_the_other_split(cli):
    write_library(cli, BRANCHES.replace("SELECT email, id", "SELECT id, email"))
    problems = cli("lint", "library", "--tasks", 1, "--json", code=1).json["problems"]
    assert {problem["kind"] for problem in problems} == {"split_overlap"}


def test_one_wording_and_tasks_that_idling_passes_are_pointed_out(cli):
    write_library(cli, "{name: hi, for_each: SELECT id FROM loans, opening: 'Hi, {id}'}", rows=20)
    said = cli("lint", "library", code=1).out
    assert "measures only new rows" in said and "Doing nothing passes 20 of 20 tasks" in said
    cli("run", "library", "--split", "train", "--tasks", 3, "--agent", "reference")
    assert "passes 3 of 3 tasks" in cli("export", "--format", "sft", "-o", "sft.jsonl").err


def test_a_trainer_draws_outcomes_evenly_from_an_uneven_pool(cli):
    import anyio

    from ledger.train.pool import Pool
    from ledger.train.recording import TrainingSet

    write_library(cli)
    training_set = anyio.run(TrainingSet.of, Settings(suite="library"))
    cases = {case.task.name: case for case in training_set.cases.prepared}
    assert {case.task.split for case in cases.values()} == {"train"}
    pool = Pool(list(cases.values()), 0, follows=False)
    for drawn in ([pool.draw()[0] for _ in range(200)], [cases[n] for n in training_set.names]):
        fewer, more = sorted(Counter(len(case.task.reference) for case in drawn).values())
        assert more - fewer <= 2


def test_promote_drafts_the_query_and_placeholders_from_one_trial(cli):
    cli("new", "library")
    cli("run", "library", "--agent", "reference", "--repeat", 1, "--task", "renewal")
    cli("promote", cli("trials", "--json").lines[0]["id"], "--for-each", "--name", "again")
    with Path("library/rows/loans.csv").open("a") as rows:
        rows.write("L-4,eve@example.com,Emma,2026-03-07,0\n")
    made = {task.name: task for task in tasks() if task.split}
    assert made.keys() == {"again-L-1", "again-L-4"}
    task = made["again-L-4"]
    assert (task.opening, email_of(task)) == ("Can I keep Emma a little longer?", "eve@example.com")
    assert task.reference[1].arguments == {"loan_id": "L-4", "days": 14}


def test_a_mounts_rows_become_tasks_and_an_ignored_column_is_refused(cli):
    from tests.domains.mounted.sql_mount import mount, sqlite_file, step

    database = sqlite_file(
        "CREATE TABLE bills (id INTEGER PRIMARY KEY, due REAL, paid REAL, seen TEXT);"
        "INSERT INTO bills VALUES (1, 9.5, 0, 'x'), (2, 0, 0, 'y')"
    )
    paying = {"reference": [step("UPDATE bills SET paid = due WHERE id = ?", "{id}")]}
    settings = "tables: {bills: {ignore: [seen]}}"
    mount(database, settings, for_each="SELECT id FROM bills WHERE due > 0", **paying)
    with ledger.environment("db", evaluation=True) as env:
        assert (env.tasks, env.reset().task) == (["t-1"], "t-1")
        call = {"name": "sql", "arguments": {"sql": "UPDATE bills SET paid = 9.5 WHERE id = 1"}}
        env.step({"tool_calls": [{"function": call}]})
        assert env.step("Paid.").reward == 1
    mount(database, settings, for_each="SELECT id FROM bills WHERE seen IS NULL", **paying)
    assert "bills.seen is ignored" in cli("tasks", "db", code=2).err


def test_sums_of_money_are_exact_and_times_compare_as_times():
    domain = ledger.Domain("till", "", now=datetime(2026, 3, 2, 9, tzinfo=UTC))

    @domain.table("bills")
    class Bill(Struct):
        id: str
        total: Decimal
        ships: datetime

    times = "2026-03-02T06:00:00Z", "2026-03-02T09:30:00+01:00", "2026-03-02T09:00:01Z"
    bills = [{"id": str(n), "total": Decimal("100.10"), "ships": at} for n, at in enumerate(times)]
    query = """SELECT id, total - 100 AS left_, (total - 100) * 0.15 AS fee, total / 3 AS third,
        date("now") || strftime(' %Y') AS today FROM bills WHERE ships > datetime('now')"""
    domain.share({"bills": bills})
    opening = "{id} {left_} {fee} {third} {today}"
    domain.add_tasks([ledger.Task("t", for_each=query, opening=opening)])
    with ledger.environment(domain, evaluation=True) as env:
        assert len(env.tasks) == 1
        assert env.reset().messages[-1]["content"] == "2 0.1 0.015 33.3666666666667 2026-03-02 2026"


def test_a_large_number_in_another_column_rounds_nothing():
    domain = ledger.Domain("till", "")

    @domain.table("bills")
    class Bill(Struct):
        id: str
        rate: Decimal
        ceiling: Decimal

    bill = {"id": "1", "rate": Decimal("0.0002"), "ceiling": Decimal("999999999999.99")}
    domain.share({"bills": [bill]})
    query = "SELECT id, 1 + rate * 2 AS factor FROM bills"
    domain.add_tasks([ledger.Task("t", for_each=query, opening="{factor}")])
    with ledger.environment(domain, evaluation=True) as env:
        assert env.reset().messages[-1]["content"] == "1.0004"
