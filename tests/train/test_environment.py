import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ledger
from ledger.core.store.event_store import Store
from tests.kit.library import BRANCHES, write_library
from tests.train.tiny import CALLS, TOY

SIDES = {"red": "left", "blue": "right"}


def calling(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"id": name, "function": function}]}


def script(messages, tools=()):
    last = messages[-1]
    if last["role"] == "user":
        return calling("look")
    if last["content"] in SIDES:
        return calling(SIDES[last["content"]])
    return {"role": "assistant", "content": "Done."}


def play(seat, **choice):
    seen = seat.reset(**choice)
    while not seen.done:
        assert seen.reward is None
        seen = seat.step(script(seen.messages))
    return seen


def test_a_stepped_trial_has_the_events_of_a_run_with_the_same_script(cli):
    with ledger.environment(TOY) as env:
        last = play(env, task="train-red-1")
        assert (last.reward, last.error) == (1, None)
        assert [trial.passed for trial in ledger.load(env.run).trials()] == [True]
    [ran] = ledger.evaluate(TOY, script, task="train-red-1", repeat=1).trials()
    with Store() as store:
        stepped, whole = (store.trial(id) for id in (last.trial, ran.id))
    assert stepped.events == [e for e in whole.events if type(e).__name__ != "TokensSpent"]
    assert stepped.started.task_digest == whole.started.task_digest
    cli("verify")


def test_many_trials_at_once_from_threads_and_from_an_event_loop(cli):
    async def one(seat):
        async with seat:
            seen = await seat.reset_async(task="train-blue-0")
            while not seen.done:
                seen = await seat.step_async(script(seen.messages))
        return seen

    async def group():
        async with ledger.environment(TOY) as env:
            with ThreadPoolExecutor(4) as threads:
                ended = list(threads.map(lambda n: play(env.seat(), seed=n), range(8)))
            return ended + await asyncio.gather(*(one(env.seat()) for _ in range(20)))

    ended = asyncio.run(group())
    assert {seen.reward for seen in ended} == {1} and len({seen.trial for seen in ended}) == 28
    assert cli("stats", "--json").json["trials"] == 28


def test_an_unfinished_or_broken_trial_has_no_reward(cli, monkeypatch):
    with ledger.environment(TOY) as env:
        with pytest.raises(ledger.LedgerError, match="reset first"):
            env.step("Hello.")
        with pytest.raises(ledger.LedgerError, match="no task 'nope'"):
            env.reset(task="nope")
        assert len(env.reset().tools) == 3
        with pytest.raises(ledger.LedgerError, match="an assistant message"):
            env.step({"role": "user", "content": "Hello."})
        assert env.step(CALLS["look"]).messages[0]["content"] in SIDES
        env.reset()
        assert env.step("Bye.").reward == 0
        env.reset()
        monkeypatch.setattr("ledger.run.conversation.dispatch", None)
        broken = env.step(calling("look"))
        assert (broken.done, broken.reward) == (True, None) and "look" in broken.error
        env.reset()
    with pytest.raises(ledger.LedgerError, match="closed"):
        env.reset()
    assert sorted(str(row["passed"]) for row in cli("trials", "--json").lines) == [
        "False",
        *["None"] * 3,
    ]
    cli("verify")


def test_held_out_tasks_are_drawn_only_when_that_is_asked(cli):
    for settings, drawn in (({}, {"train"}), ({"split": "test"}, {"test"})):
        with ledger.environment(TOY, **settings) as env:
            assert {name.partition("-")[0] for name in env.tasks} == drawn
    write_library(cli, "{name: secret, opening: Hi, evaluation_only: true}", rows=1)
    with pytest.raises(ledger.LedgerError, match="for evaluation only"):
        ledger.environment("library")
    with ledger.environment("library", evaluation=True) as env:
        assert env.reset().task == "secret"


def test_a_querys_tasks_are_prepared_one_at_a_time_and_stored_whole(cli):
    write_library(cli)
    with ledger.environment("library") as env:
        for _ in range(2):
            loan = re.search(r"L-\d+", env.reset().messages[-1]["content"])[0]
            env.step(calling("log_ticket", loan_id=loan, outcome="refused", note=""))
            last = env.step("No.")
        assert len(env.training_set.cases.prepared) == 3 < len(env.tasks) < 120
    assert sorted(row["passed"] for row in cli("trials", "--json").lines) == [False, True]
    cli("rerun", last.trial)
    cli("verify")


def test_the_reference_asks_once_for_each_topic_and_claims_no_success(cli):
    cli(
        "run",
        "retail-hard",
        "--split",
        "train",
        "--tasks",
        4,
        "--agent",
        "reference",
        "--repeat",
        1,
    )
    cli("export", "--format", "sft", "-o", "sft.jsonl")
    chats = [json.loads(line)["messages"] for line in Path("sft.jsonl").read_text().splitlines()]
    assert len(chats) == 4
    for chat in chats:
        said = [message["content"] for message in chat if message["role"] == "assistant"]
        assert said[0].count("the order number") <= 1 and "All sorted" not in said[-1]


def test_an_evaluation_only_branch_is_refused_wherever_its_tasks_fall_in_the_order(cli):
    write_library(cli, BRANCHES + "  evaluation_only: true\n")
    with pytest.raises(ledger.LedgerError, match=r"overdue-\S+ is for evaluation only"):
        ledger.environment("library").close()
