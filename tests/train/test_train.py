from contextlib import nullcontext
from pathlib import Path

import pytest

import ledger
from ledger.core.events import AgentSaid, Group
from ledger.replay.formats.training.tokens import tokens_of
from tests.train import tiny
from tests.train.tiny import TOY, history, rollouts

tiny.needs_training()

import torch  # noqa: E402

from ledger.train import trainer  # noqa: E402
from ledger.train.grpo import checkpoint  # noqa: E402
from ledger.train.trainer import Trainer  # noqa: E402

BRIEF = ["--max-tokens", 1, "--max-turns", 3]


@pytest.fixture
def train(cli, words):
    def run(*flags, code=0):
        return cli("train", TOY, "--agent", f"hf:{words}", *BRIEF, *flags, "--json", code=code)

    return run


def test_a_tiny_random_model_learns_the_toy_task_from_verdicts_alone(cli, train):
    earlier = cli("run", TOY, "--json").json["run"]
    recipe = ["--steps", 25, "--groups", 2, "--rollouts", 24, "--lora-rank", 0]
    result = train(*recipe, "--learning-rate", 0.01).json

    passing = result["test"]["figures"]["pass_at_1"]
    assert passing["before"] < 0.1
    # Always pressing one side passes half.
    assert passing["after"] > 0.8 and passing["interval"][0] > 0
    assert result["test"]["figures"]["no_write"]["after"] < 0.1
    assert result["groups"]["equal"] > 0 and result["rollouts"] > 25 * 2 * 24
    assert Path("trained/curve.png").read_bytes().startswith(b"\x89PNG")

    assert cli("stats", "--json").json["run"] == earlier
    episode = history(result["run"]).steps[-1].groups[0].trials[0]
    assert cli("rerun", episode, "--json").json["identical"]
    assert "look" in cli("replay", episode).out

    loaded = cli("run", TOY, "--agent", "hf:trained", "--split", "test", *BRIEF, "--json")
    assert loaded.json["pass_at"]["1"] > 0.7


def test_a_resumed_run_ends_with_the_very_weights_of_an_unbroken_one(cli, letters, monkeypatch):
    Path("t.toml").write_text("[train]\nsave_every = 2\nrefills = 0\nupdates = 2\n")
    flags = [TOY, "--agent", f"hf:{letters}", "--config", "t.toml", "--test-tasks", 2, "--json"]
    flags += ["--steps", 4, "--groups", 2, "--rollouts", 3, "--max-tokens", 4, "--kl", 0.1]
    flags += ["--warm-start", 2, "--follow", "--rescue"]
    # Any reward that varies will do, and a random model earns none.
    monkeypatch.setattr(
        "ledger.train.grpo.groups.reward", lambda *given: len(given[2].replies[0]) % 3
    )
    whole = cli("train", *flags, "-o", "whole").json
    take_step = Trainer._take_step

    async def stop_at_four(self):
        if self.step == 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return await take_step(self)

    with monkeypatch.context() as broken:
        broken.setattr(Trainer, "_take_step", stop_at_four)
        stopped = cli("train", *flags, "-o", "broken", code=2)
    assert "ledger train --resume -o broken --concurrency" in stopped.err
    assert checkpoint.load(Path("broken")).step == 2
    assert "add --resume" in cli("train", *flags, "-o", "broken", code=2).err
    assert "only steps" in cli("train", "--resume", "-o", "broken", "--kl", 1, code=2).err
    resumed = cli("train", *flags, "--resume", "-o", "broken", "--concurrency", 2).json

    assert whole["groups"]["used"] > 0
    assert (resumed["steps"], resumed["rollouts"]) == (4, whole["rollouts"])
    first, second = (checkpoint.load(Path(name)) for name in ("whole", "broken"))
    assert all(torch.equal(first.weights[name], second.weights[name]) for name in first.weights)
    assert any(not torch.equal(first.weights[n], first.reference[n]) for n in first.weights)
    assert cli("stats", "--run", resumed["run"], "--json").json["trials"] == whole["rollouts"]
    cli("verify")


def test_a_warm_start_teaches_the_calls(cli, letters):
    Path("t.toml").write_text("[train]\nrefills = 0\n")
    flags = [
        "--steps",
        1,
        "--groups",
        1,
        "--test-tasks",
        0,
        "--max-tokens",
        8,
        "--config",
        "t.toml",
    ]
    run = cli("train", TOY, "--agent", f"hf:{letters}", "--warm-start", 12, *flags, "--json").json
    warmed = history(run["run"]).warm_start
    assert warmed.losses[-1] < warmed.losses[0] - 0.2
    assert {t.passed for t in ledger.load(warmed.run).trials()} == {True}


def test_a_rescue_teaches_tasks_that_no_rollout_passes(cli, words):
    flags = [TOY, "--agent", f"hf:{words}", "--max-tokens", 2, "--max-turns", 3, "--lora-rank", 0]
    flags += ["--groups", 2, "--rollouts", 2, "--refills", 0, "--learning-rate", 0.01]
    stuck = cli("train", *flags, "--steps", 1, "-o", "stuck", "--test-tasks", 0)
    assert "No group gave a signal" in stuck.out and "--rescue" in stuck.out

    result = cli("train", *flags, "--steps", 40, "--rescue", "--json").json
    passing, steps = result["test"]["figures"]["pass_at_1"], history(result["run"]).steps
    assert passing["before"] < 0.1 and passing["after"] > 0.8
    for step in steps:
        unsolved = sum(not any(group.rewards) for group in step.groups)
        assert step.metrics.get("rescued", 0) == unsolved
    # The references are no rollouts, and so lift no pass rate.
    assert result["rollouts"] == 40 * 4 and steps[0].metrics["pass_rate"] == 0


def test_an_errored_rollout_is_left_out_of_the_baseline_and_never_scored(train, monkeypatch):
    from ledger.run import conversation

    dispatch = conversation.dispatch

    async def break_on_left(environment, call, number):
        if call.tool == "left":
            raise OSError("the backend is down")
        return await dispatch(environment, call, number)

    monkeypatch.setattr(conversation, "dispatch", break_on_left)
    run = train("--steps", 1, "--groups", 2, "--rollouts", 16, "--test-tasks", 0).json["run"]
    [step], trials = history(run).steps, rollouts(run)
    rewards = [reward for group in step.groups for reward in group.rewards]
    errored = [trial.graded.verdict == "error" for trial in trials]
    assert any(errored) and [reward is None for reward in rewards] == errored
    assert step.metrics["errors"] == sum(errored)


def test_equal_groups_are_dropped_counted_and_refilled_once(train):
    result = train(
        "--steps", 1, "--groups", 3, "--rollouts", 2, "--test-tasks", 0, "--max-turns", 1
    )
    assert result.json["groups"] == {"used": 0, "equal": 6, "errors": 0}
    [step] = history(result.json["run"]).steps
    assert step.groups[0] == Group(step.groups[0].task, step.groups[0].trials, [0, 0], "equal")
    assert len({group.task for group in step.groups}) == 6


def test_the_grpo_export_of_a_training_run_has_its_tokens_and_a_baseline_a_step(cli, train):
    run = train("--steps", 2, "--groups", 4, "--rollouts", 24, "--test-tasks", 0).json["run"]
    rows = cli("export", "--format", "grpo", "--run", run).lines
    used = [set(g.trials) for s in history(run).steps for g in s.groups if not g.dropped]
    exported = {row["group"]: set() for row in rows}
    recorded = {trial.id: tokens_of(trial) for trial in rollouts(run)}
    for row in rows:
        exported[row["group"]].add(row["trial"])
        tokens = recorded[row["trial"]]
        assert (row["token_ids"], row["mask"]) == (tokens.ids, tokens.mask)
        assert [logprob < 0 for logprob in row["logprobs"]] == [bool(bit) for bit in row["mask"]]
    assert used and all(any(group <= ids for ids in exported.values()) for group in used)
    steps = {trial.id: trial.started.metadata["step"] for trial in rollouts(run)}
    assert all(len({steps[id] for id in ids}) == 1 for ids in exported.values())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--agent", "openai:gpt-5"], "training needs the weights"),
        (["--agent", "hf:./nowhere"], "cannot load hf:./nowhere"),
        (["--temperature", 0], "no temperature 0"),
        (["--rollouts", 1], "rollouts"),
        (["-o", TOY], "cannot write to"),
        (["-o", Path(TOY).parent], "is not empty"),
        (["--resume"], "there is no checkpoint.pt"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(train, flags, cause):
    assert cause in train(*flags, code=2).err
    assert not list(Path().iterdir())


def test_a_misspelt_recipe_names_its_file_and_key(train):
    Path("t.toml").write_text("[train]\nrolouts = 4\n")
    error = train("--config", "t.toml", code=2).err
    assert "t.toml, [train]" in error and "did you mean 'rollouts'" in error


def test_a_branch_keeps_its_parents_good_turns_and_learns_only_from_its_own(
    cli, train, monkeypatch
):
    assess, learned = trainer.assess, {}

    def note_the_tokens(kind, members):
        learned.update({rollout.sandbox.trial.id: rollout.tokens for rollout in members})
        return assess(kind, members)

    monkeypatch.setattr(trainer, "assess", note_the_tokens)
    flags = ["--steps", 1, "--groups", 2, "--rollouts", 64, "--test-tasks", 0]
    run = train(*flags, "--branch", "--follow", "--reward", "cause").json["run"]
    trials = {trial.id: trial for trial in rollouts(run)}
    branches = [trial for trial in trials.values() if trial.started.parent]
    assert branches
    for branch in branches:
        parent, own = trials[branch.started.parent], learned[branch.id]
        kept = sum(isinstance(e, AgentSaid) for e in branch.events[: branch.started.inherited])
        assert not parent.graded.passed and 0 < kept < len(parent.turns)
        assert branch.turns[:kept] == parent.turns[:kept]
        first = own.mask.index(1)
        assert own.turns[first] == kept and own.ids[:first] == learned[parent.id].ids[:first]
    for group in history(run).steps[0].groups:
        assert len({trials[id].started.parent for id in group.trials}) == 1
    cli("verify")


def test_every_phase_reports_progress(train, monkeypatch):
    notes = []
    noting = nullcontext(lambda done, total, note: notes.append(note))
    monkeypatch.setattr("ledger.cli.commands.train.train.progress", lambda _: noting)
    monkeypatch.setattr("ledger.train.grpo.groups.reward", lambda *given: given[2].started.repeat)
    train("--steps", 1, "--groups", 1, "--warm-start", 1, "--test-tasks", 1)
    phases = "checking", "loading", "warm start 0/1", "test 0/4, turn 1", "rollouts 0/8, turn 1"
    for phase in (*phases, "learning, part 1", "groups used", "writing"):
        assert any(phase in note for note in notes), phase


def test_a_warm_start_alone_gives_a_model_to_select_with(cli, train):
    assert "trains nothing" in train("--steps", 0, code=2).err
    assert train("--steps", 0, "--warm-start", 1, "--test-tasks", 1).json["steps"] == 0
    assert Path("trained/config.json").exists()
