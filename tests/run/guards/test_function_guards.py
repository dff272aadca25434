"""A guard as a plain function: live, on stored trials, on references, and as a cause."""

import json
import random
from pathlib import Path

import pytest

import ledger
from ledger.core.rows import Change, Tables
from ledger.core.store.chunked_rows import Patched
from ledger.core.store.start_rows import Layered
from tests.kit.builders import ROOT, call, change, record, shared, shop_file, write_records
from tests.kit.mock_provider import calls, in_order
from tests.kit.shop import PAY, shop

POLICY = """
import json, time

def limit(call, rows, messages):
    if call.tool == "pay" and call.arguments["amount"] > 0.2 * rows.get("cards", "G1")["balance"]:
        return f"{call.arguments['amount']} is over a fifth of the balance."

def no_payments(call, rows, messages):
    return "Clause 4.2 forbids paying." if call.tool == "pay" else None

def careless(call, rows, messages):
    try:
        return "Paid before." if rows.find("payments", card="G1") else None
    except Exception:
        return None

def reads(call, rows, messages):
    return None if "Pay" in messages[1]["content"] else "Nobody asked."

def dumps(call, rows, messages):
    return None if json.dumps(messages) else "Never."

def writes(call, rows, messages):
    rows.get("cards", "G1")["balance"] = call.arguments["amount"] = 0
    messages.clear()

def raises(call, rows, messages):
    return call.arguments["absent"]

def exits(call, rows, messages):
    raise SystemExit(0)

def hangs(call, rows, messages):
    while True:
        time.sleep(0.01)

def says_true(call, rows, messages):
    return True

def misspells(call, rows, messages):
    return rows.get("card", "G1") and "Never."
"""


@pytest.fixture(autouse=True)
def policy():
    Path("policy.py").write_text(POLICY)


def guard(name):
    return "--guard", f"python:policy.py:{name}"


def paying(*amounts):
    script = in_order(*(calls(("pay", {"card": "G1", "amount": a})) for a in amounts), "Done.")
    return lambda messages, tools: script(messages)


def played(*amounts, **settings):
    return ledger.evaluate(shop(PAY), paying(*amounts), repeat=1, **settings).trials()[0]


def test_the_agent_reads_the_reason_and_the_tool_is_not_called():
    trial = played(50, 12, guard=guard("limit")[1])
    assert trial.passed
    assert trial.calls[0].result == "Error: 50 is over a fifth of the balance."


def test_a_function_can_be_given_as_such_and_cannot_write():
    seen = []
    assert played(12, guard=lambda *given: seen.extend(given)).passed
    assert [m["role"] for m in seen[2]] == ["system", "user", "assistant"]
    assert played(12, guard=guard("writes")[1]).passed


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("raises", "KeyError: 'absent' (policy.py, line"),
        ("exits", "SystemExit"),
        ("hangs", "did not return within 0.5 s"),
        ("says_true", "returned True"),
        ("misspells", "did you mean 'cards'?"),
    ],
)
def test_a_guard_that_breaks_never_lets_the_call_through(cli, name, why):
    trial = played(12, guard=guard(name)[1], timeout=0.5)
    assert (trial.passed, trial.calls) == (None, []) and why in trial.audit()
    played(12)
    tried = cli("rerun", *guard(name), "--timeout", 0.2, "--fail-on-disturbed", code=None)
    assert tried.code and why.replace("0.5", "0.2") in tried.out + tried.err


@pytest.mark.parametrize(
    ("table", "field", "hint"), [("Cards", "balance", "cards"), ("cards", "Balanse", "balance")]
)
def test_a_misspelt_lookup_does_not_pass_for_one_that_found_nothing(table, field, hint):
    trial = played(
        12, guard=lambda call, rows, _: "No." if rows.find(table, **{field: 5}) else None
    )
    assert trial.passed is None and f"did you mean {hint!r}?" in trial.audit()
    assert played(12, guard=lambda call, rows, _: rows.find("cards", balance=5) or None).passed


def test_what_is_no_guard_is_refused_before_anything_runs(cli):
    assert "of (call, rows, messages)" in cli("run", "--guard", "python:json:loads", code=2).err
    cli("run", "retail", "--limit", 1)
    assert "needs a live trial" in cli("rerun", "--guard", "retry", code=2).err


def test_a_python_approver_may_return_a_bool():
    Path("approver.py").write_text("def no(messages): return False\ndef yes(messages): return True")
    for name, passes in ("no", False), ("yes", True):
        trial = played(12, guard="approve:pay", approver=f"python:approver.py:{name}")
        assert trial.passed is passes


@pytest.mark.parametrize(
    ("amounts", "effect"),
    [((50,), "first_bad_call"), ((500, 12), "refused_anyway"), ((1, 50), "in_failure")],
)
def test_rerun_says_where_each_refusal_falls(cli, amounts, effect):
    trial = played(*amounts)
    [refused] = cli("rerun", *guard("limit"), "--json").json["refused"]
    assert (refused["trial"], refused["effect"]) == (trial.id, effect)


def test_a_failure_is_counted_once_however_many_calls_are_refused(cli):
    trial = played(50, 40)
    [reason] = cli("rerun", *guard("limit"), "--json").json["reasons"]
    assert reason["trials"] == {"first_bad_call": [trial.id]}


def test_a_broken_guard_is_reported_before_any_figure(cli):
    played(12)
    assert cli("rerun", *guard("raises"), code=None).out.startswith("The guard BROKE")


def test_a_diff_says_which_side_was_refused_and_why(cli):
    shown = cli("diff", played(50).id, played(50, guard=guard("limit")[1]).id).out
    assert "refused in B: Error: 50 is over a fifth" in shown


def test_the_gate_passes_only_if_no_pass_is_disturbed(cli):
    played(12)
    cli("rerun", *guard("limit"), "--fail-on-disturbed")
    assert "disturbed 1 of 1 pass" in cli("rerun", *guard("no_payments")).out
    assert "1 pass" in cli("rerun", *guard("no_payments"), "--fail-on-disturbed", code=1).err


def test_a_row_that_the_log_lacks_leaves_it_undecided(cli):
    card = change("cards", "G1", {"balance": 100}, {"balance": 50})
    made = [call("pay", card, amount=50)]
    cli("import", write_records(record(made, made)))
    assert [r["call"] for r in cli("rerun", *guard("limit"), "--json").json["refused"]] == [1]
    found = cli("rerun", *guard("careless"), "--fail-on-disturbed", "--json", code=1).json
    assert (found["refused"], [each["call"] for each in found["undecided"]]) == ([], [1])


def test_references_that_break_it_are_listed_and_their_failures_are_the_tasks(cli):
    found = cli("lint", shop_file(), *guard("no_payments"), "--json", code=1).json
    assert ("pay", "breaks_guard") in [(p["task"], p["kind"]) for p in found["problems"]]
    trial = played(13)
    [broken] = cli("rerun", *guard("no_payments"), "--json").json["references"]
    assert (broken["task"], broken["reason"]) == ("pay", "Clause 4.2 forbids paying.")
    assert cli("audit", trial.id, *guard("no_payments"), "--json").json["cause"]["party"] == "task"
    assert "Set apart, 1 on tasks whose reference" in cli("failures", *guard("no_payments")).out


@pytest.mark.parametrize("name", ["reads", "dumps"])
def test_a_guard_that_reads_the_conversation_is_undecided_on_a_reference(cli, name):
    played(12)
    found = cli("rerun", *guard(name), "--json").json
    assert (found["references"], found["undecided_references"]) == ([], ["pay"])
    linted = cli("lint", shop_file(), *guard(name), "--json", code=None).json
    assert linted["undecided"] == ["cancel", "pay"]


def test_a_broken_clause_is_the_cause_and_groups_failures_whatever_its_values(cli):
    amounts = iter([50, 60, 13])

    def agent(messages, tools):
        return (
            "Done."
            if len(messages) > 2
            else calls(("pay", {"card": "G1", "amount": next(amounts)}))
        )

    run = ledger.evaluate(shop(PAY), agent, repeat=3)
    broke, other = cli("failures", *guard("limit"), "--json").json["causes"]
    assert (broke["trials"], broke["clause"]) == (2, "… is over a fifth of the balance.")
    assert (other["trials"], other["kind"]) == (1, "wrong_number")
    trial = next(t for t in run.trials() if t.calls[0].arguments["amount"] == 50)
    cause = cli("audit", trial.id, *guard("limit"), "--json").json["cause"]
    assert (cause["kind"], cause["party"], cause["call"]) == ("broke_guard", "agent", 1)
    assert cause["clause"] == "50 is over a fifth of the balance."


def test_an_import_lists_conversations_without_a_task_that_broke_the_policy(cli):
    def log(amount):
        made = {
            "id": "1",
            "function": {"name": "pay", "arguments": json.dumps({"card": "G1", "amount": amount})},
        }
        said = [
            {"role": "user", "content": f"Send {amount}."},
            {"role": "assistant", "tool_calls": [made]},
        ]
        return json.dumps(
            {"messages": [*said, {"role": "tool", "tool_call_id": "1", "content": "ok"}]}
        )

    Path("chats.jsonl").write_text(f"{log(5)}\n{log(70)}\n")
    out = cli("import", "chats.jsonl", "--suite", shop_file(), *guard("limit")).out
    assert "refused a call in 1 of the 2 that have no verdict" in out
    command = out[out.index("ledger promote") :].split()
    assert "amount=70" in cli("replay", command[2]).out


@pytest.mark.parametrize("seed", range(3))
def test_a_stored_trial_gives_the_first_refusal_of_a_live_one(cli, seed):
    Path("drawn.py").write_text(
        "import json, zlib\n"
        "def guard(call, rows, messages):\n"
        "    tickets = rows.find('tickets', status='open')\n"
        "    seen = [call, messages, tickets, rows.get('orders', call.arguments.get('order_id'))]\n"
        f"    mark = zlib.crc32(json.dumps(seen).encode(), {seed})\n"
        "    return str(mark) if mark % 6 == 0 else None\n"
    )
    flags = "retail", "--limit", 15, "--repeat", 2, "--seed", seed, "--faults", 0.1
    cli("run", *flags)
    slot = {t["id"]: (t["task"], t["repeat"]) for t in cli("trials", "--json").lines}
    refused = cli("rerun", "--guard", "python:drawn.py:guard", "--json").json["refused"]
    stored = {slot[r["trial"]]: (r["call"], r["reason"]) for r in reversed(refused)}
    cli("run", *flags, "--guard", "python:drawn.py:guard")
    live = {}
    for trial in cli("trials", "--json").lines:
        for event in reversed(cli("replay", trial["id"], "--json").lines):
            if event["event"] == "GuardDecided":
                live[trial["task"], trial["repeat"]] = event["call"], event["reason"]
    assert stored == live and 5 < len(live) < 30


@pytest.mark.parametrize("seed", range(20))
def test_finding_by_index_gives_what_a_scan_does_in_the_same_order(seed):
    draw = random.Random(seed)

    def rows(count):
        values = (1, 2, "1", None, [1], {"a": 1})
        return {
            str(draw.randrange(400)): {"v": draw.choice(values), "w": draw.randrange(2)}
            for _ in range(count)
        }

    under, own = rows(draw.choice((5, 600))), rows(draw.choice((0, 4, 40)))
    removed = dict.fromkeys(rows(9))
    for start in Layered({"t": under}, {"t": own}), {"t": Patched(under, own | removed)}:
        tables = Tables(start)
        tables.apply(Change("t", k, None, row) for k, row in (rows(9) | removed).items())
        for wanted in {"v": 1}, {"v": [1], "w": 0}, {"v": None}, {"x": None}, {}:
            scanned = [
                i for i in tables.items("t") if all(i[1].get(f) == v for f, v in wanted.items())
            ]
            assert tables.find("t", wanted) == scanned


def test_the_airline_example_stops_real_failures(cli):
    cli("import", shared("tau-airline/trials.jsonl.gz"))
    example = f"python:{ROOT}/docs/guards/airline.py:guard"
    found = cli("rerun", "--guard", example, "--json").json
    assert found["refused"] and found["undecided"] and not found["errors"]


def test_a_markdown_report_says_that_the_guard_broke(cli):
    played(12)
    assert "The guard BROKE on 1 call" in cli("report", *guard("raises")).out
