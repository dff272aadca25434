import json
import random
import signal
import subprocess
import threading
from collections import Counter
from decimal import Decimal
from itertools import count
from pathlib import Path

import anyio
import pytest

import ledger
from ledger.core.events import AgentSaid
from ledger.core.store.event_store import Store
from ledger.core.task import Task
from ledger.run.case import Cases
from ledger.run.models.prices import price_of
from ledger.settings.declared import Settings
from ledger.support.errors import LedgerError
from tests.kit.builders import LEDGER
from tests.kit.mock_provider import MockProvider, Raw, calls, in_order, refusal
from tests.kit.shop import CANCEL, PAY, shop

DO_IT = calls(("cancel", {"order": "O1"}))
# Each of the mock's replies has 80 tokens in and 20 out, and so costs one dollar.
PRICES = {"m": {"input": 10_000, "output": 10_000}}


def cancels(request):
    return DO_IT if len(request["messages"]) == 2 else "Done."


def test_cost_per_success_and_per_dependable_task():
    with MockProvider(cancels) as mock:
        run = ledger.evaluate(
            shop(CANCEL, PAY), "openai:m", base_url=mock.url, repeat=2, prices=PRICES
        )
    cost = run.stats()["cost"]
    assert (cost["total"], cost["per_successful_trial"], cost["per_dependable_task"]) == (8, 4, 8)


def test_an_unknown_price_is_unknown_and_no_success_leaves_cost_undefined(cli):
    with MockProvider(lambda _: "Hello.") as mock:
        flags = "retail", "--limit", 1, "--agent", "openai:m", "--base-url", mock.url
        assert cli("run", *flags, "--json").json["cost"]["total"] is None
        assert "needs a price" in cli("run", *flags, "--max-cost", 1, code=2).err
        Path("prices.toml").write_text(
            "\ufeff[M]\r\nInput = 10_000\r\noutput = 10_000\r\n", "utf-8"
        )
        text = cli("run", *flags, "--prices", "prices.toml").out
    assert "Spent in all: $4.0000" in text
    assert "per successful trial: undefined" in text


def test_list_prices_apply_only_at_the_makers_own_host():
    price = price_of("agent", Settings(agent="openai:gpt-4o"))
    assert price.of(1_000_000, 400_000, 0, 100_000) == Decimal("3.00")  # 2.50, 1.25 cached, 10 out
    assert price_of("agent", Settings(agent="openai:gpt-4o", base_url="http://localhost:1")) is None
    assert price_of("agent", Settings(agent="openai:no-such-model")) is None


def test_max_cost_stops_cleanly_and_resume_pays_for_no_turn_twice():
    with MockProvider(cancels) as mock:
        settings = {"base_url": mock.url, "prices": PRICES, "repeat": 5, "concurrency": 1}
        run = ledger.evaluate(shop(), "openai:m", max_cost=7, **settings)
        figures, finished = run.stats(), [trial.id for trial in run.trials(verdict="pass")]
        assert (figures["graded"], figures["unfinished"], figures["complete"]) == (3, 1, False)
        assert ledger.resume(suite=shop()).stats() == figures
        figures = ledger.resume(suite=shop(), max_cost=100).stats()
    assert (figures["passed"], figures["cost"]["total"], len(mock.requests)) == (5, 10, 10)
    assert [trial.id for trial in run.trials()][:3] == finished


def test_an_errored_trial_is_retried_and_its_history_and_tokens_are_kept(cli):
    with MockProvider(
        in_order("Could you give me more details?", refusal(400, "odd"), "Bye.")
    ) as mock:
        flags = "--limit", 1, "--repeat", 1, "--agent", "openai:m", "--base-url", mock.url
        gate = "--fail-under", "pass_at.1=0"
        assert cli("run", "retail", *flags, *gate, "--json", code=2).json["errors"] == 1
        figures = cli("resume", "--json").json
    assert (figures["trials"], figures["errors"], figures["tokens"]["agent"]["output"]) == (
        1,
        0,
        40,
    )
    assert cli("sql", "SELECT attempt, verdict FROM trials ORDER BY 1", "--json").lines == [
        {"attempt": 1, "verdict": "error"},
        {"attempt": 2, "verdict": "fail"},
    ]
    assert cli("resume", "--json").json == figures
    assert [run["complete"] for run in cli("runs", "--json").lines] == [True]
    cli("verify")


def test_a_changed_suite_cannot_be_resumed():
    ledger.evaluate(shop(CANCEL), lambda _: 1 / 0, repeat=1)
    with pytest.raises(LedgerError, match="have changed since"):
        ledger.resume(suite=shop(CANCEL.replace(opening="Hi")), agent=lambda _: "")


@pytest.mark.parametrize("fails_at", [3, 5, 8])
def test_a_full_disk_loses_nothing_that_was_committed(cli, monkeypatch, fails_at):
    append, appends = Store.append, count()

    def filling(store, entries):
        if next(appends) >= fails_at:
            raise LedgerError("database or disk is full")
        append(store, entries)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "append", filling)
        flags = "--limit", 6, "--agent", "reference", "--concurrency", 2
        assert "disk is full" in cli("run", "retail", *flags, code=2).err
    cli("verify")
    assert cli("resume", "--json").json["passed"] == 24
    assert cli("verify", "--json").json["unsealed"] == 0


def test_ctrl_c_stops_cleanly(cli):
    asked = threading.Event()
    replies = in_order("Bye.", Raw(hang=True))

    def answer(request):
        if (reply := replies(request)) != "Bye.":
            asked.set()
        return reply

    with MockProvider(answer) as mock:
        flags = [
            "--limit",
            "1",
            "--concurrency",
            "1",
            "--agent",
            "openai:m",
            "--base-url",
            mock.url,
        ]
        process = subprocess.Popen(
            [*LEDGER, "run", "retail", *flags], stdout=-1, stderr=-1, text=True
        )
        assert asked.wait(120)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=120)
        assert (process.returncode, "1 of 4 trials graded" in out) == (130, True)
        assert "ledger resume" in err
        assert "Traceback" not in err
        mock.answer = lambda _: "Bye."
        assert cli("resume", "--json").json["complete"]


class Chaos:
    """Every kind of trouble and odd reply. Each good reply carries a serial number of its own."""

    def __init__(self):
        self.random, self.serials = random.Random(3), count(1)
        self.asked_after = []
        self.kill_at, self.due = 0, threading.Event()

    def __call__(self, request):
        turns = [
            m.get("reasoning_content") for m in request["messages"] if m["role"] == "assistant"
        ]
        self.asked_after.append(turns[-1] if turns else None)
        if len(self.asked_after) == self.kill_at:
            self.due.set()
        roll = self.random.random()
        if roll < 0.002:
            return Raw(hang=True)
        if roll < 0.08:
            trouble = [refusal(429, "slow", retry_after_ms=1), refusal(500, "oops"), Raw(body="{")]
            trouble += [Raw(body="x" * 99, cut=True), refusal(400, "order 4291")]
            return self.random.choice([*trouble, refusal(400, "context length exceeded")])
        odd = [{"content": None, "tool_calls": None}, {"content": "Done \ud800"}]
        if len(turns) < 2:
            odd += [
                calls(("find_customers", raw)) for raw in ('{"qu', "[]", "null", "", {"query": "a"})
            ]
            odd += [calls(("nope", {}, same), ("nope", {}, same)) for same in ("x", None)]
        return {**self.random.choice(odd), "reasoning_content": str(next(self.serials))}


def stored_turns():
    with Store() as store:
        events = ((e.originator_id, e.event()) for page in store.log() for _, e in page)
        return [(trial, event.reasoning) for trial, event in events if isinstance(event, AgentSaid)]


def test_a_thousand_trials_survive_a_bad_server_and_three_kills(cli):
    chaos = Chaos()
    with MockProvider(chaos, keep_requests=False) as mock:
        command = ["run", "retail", "--limit", "50", "--repeat", "20", "--agent", "openai:m"]
        command += ["--base-url", mock.url, "--concurrency", "100", "--timeout", "5"]
        settled = []
        for requests in (500, 1, 700):
            chaos.kill_at, chaos.due = len(chaos.asked_after) + requests, threading.Event()
            with subprocess.Popen([*LEDGER, *command], stderr=subprocess.DEVNULL) as process:
                assert chaos.due.wait(200)
                process.kill()
            # A turn is finished once it is stored. The request for it followed the turn before.
            previous, answered = {}, set()
            for trial, serial in stored_turns():
                answered.add(previous.get(trial))
                previous[trial] = serial
            settled.append((len(chaos.asked_after), answered - {None}, stored_turns()))
            command = ["resume"]
        figures = cli("resume", "--json").json

    assert figures["graded"] + figures["errors"] == figures["trials"] == 1000
    assert 0 < figures["errors"] < 100
    slots = Counter((row["task"], row["repeat"]) for row in cli("trials", "--json").lines)
    assert (len(slots), max(slots.values())) == (1000, 1)
    for since, answered, turns in settled:
        assert answered
        assert not answered & set(chaos.asked_after[since:])
        assert stored_turns()[: len(turns)] == turns
    assert cli("verify", "--json").json["unsealed"] == 0


def test_a_toml_file_holds_settings_and_flags_win(cli):
    text = '\ufeffSuite = "retail"\r\n\r\nagent = "idle"\r\nlimit = 2\r\n'
    text += "repeat = 3\r\nmax-turns = 9\r\n"
    Path("run.toml").write_text(text, "utf-8")
    figures = cli("run", "--config", "run.toml", "--agent", "reference", "--json").json
    assert (figures["trials"], figures["passed"]) == (6, 6)
    assert (
        json.loads(cli("sql", "SELECT settings FROM runs", "--json").json["settings"])["max_turns"]
        == 9
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("repeats = 3", "run.toml: unknown key 'repeats'; did you mean 'repeat'"),
        ("repeat = 0", "run.toml: Expected `int` >= 1 - at `repeat`"),
        ("\nagent = idle", "run.toml: Invalid value (at line 2"),
        ("a = " + "[" * 10_000, "run.toml: nested too deeply"),
        ('agent = "slopy"\nlimit = 1', "did you mean 'sloppy'"),
        ('[extra]\napi_key = "x"', "keep keys in the environment"),
    ],
    ids=range(6),
)
def test_bad_settings_name_file_place_and_cause(cli, text, said):
    Path("run.toml").write_text(text)
    assert said in cli("run", "retail", "--config", "run.toml", code=2).err


def test_cases_give_their_tasks_to_each_store_that_they_meet():
    cases = anyio.run(Cases.of, shop(PAY).suite())
    for name in "one.db", "other.db":
        with Store(name, write=True) as store:
            cases.share(store)
            assert store.shared(cases.prepared[0].task_digest, Task).name == PAY.name
