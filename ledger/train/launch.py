"""Opening a training run, new or resumed, and seeing it through to a model folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import json, structs, to_builtins

from ledger.core.events import TrainingStarted
from ledger.core.store.event_store import RUN, Store
from ledger.core.store.location import Location
from ledger.core.store.run_log import RunLog
from ledger.projections.training import training
from ledger.run.case import Cases
from ledger.settings.declared import Settings
from ledger.settings.reading import overlaid
from ledger.settings.stored import stored_settings
from ledger.suites.trainable import held_out_suite
from ledger.support.errors import LedgerError
from ledger.support.values import encode
from ledger.train import curve
from ledger.train.grpo import checkpoint
from ledger.train.recipe import Recipe, read_recipe
from ledger.train.recording import TrainingSet, as_trained, open_recorder, require_unused
from ledger.train.sampling.sampler import Sampler
from ledger.train.trainer import Report, Trainer


async def train(
    settings: Settings, recipe: Recipe, folder: Path, location: Location, report: Report
) -> str:
    """Train a model with GRPO, and return the id of the training run."""
    if settings.temperature == 0 or settings.top_p not in (None, 1):
        raise LedgerError("GRPO samples from the whole distribution: no temperature 0, no top_p")
    settings = structs.replace(as_trained(settings), constrain=recipe.constrain)
    if (folder / checkpoint.FILE).exists():
        raise LedgerError(f"{folder} holds a training run; add --resume, or name another with -o")
    require_unused(folder)
    return await _train(settings, recipe, folder, location, report, None)


async def resume(
    changes: Mapping[str, Any], folder: Path, location: Location, report: Report
) -> str:
    """Go on training from a checkpoint.

    `changes` may repeat its settings, or give other steps and concurrency.
    """
    saved = checkpoint.load(folder)
    with Store(location) as store:
        if store.last(RUN + saved.run) is None:
            raise LedgerError(
                f"{folder} comes from run {saved.run[:8]}, which is not in {store.location};"
                " name its store with --store"
            )
        beginning = RunLog(store, saved.run).beginning()
        started = training(store, saved.run).started
    assert started is not None
    settings, stored = stored_settings(beginning, {}), json.decode(encode(started.recipe))
    known = json.decode(encode(settings)) | stored | {"agent": f"hf:{started.model}"}
    for name, value in json.decode(encode(overlaid(known, changes))).items():
        if name not in ("steps", "concurrency") and value != known.get(name):
            raise LedgerError(
                "--resume goes on with the stored settings; only steps and concurrency may change,"
                f" not {name}"
            )
    settings = structs.replace(
        settings, concurrency=changes.get("concurrency", settings.concurrency)
    )
    recipe = read_recipe(stored | {"steps": changes.get("steps", stored["steps"])})
    if recipe.steps < saved.step:
        raise LedgerError(f"{folder} is already at step {saved.step}, past --steps {recipe.steps}")
    return await _train(settings, recipe, folder, location, report, saved)


async def _train(
    settings: Settings,
    recipe: Recipe,
    folder: Path,
    location: Location,
    report: Report,
    saved: checkpoint.Checkpoint | None,
) -> str:
    report(done := saved.step if saved else 0, recipe.steps, "checking the tasks")
    training_set = await TrainingSet.of(settings)
    settings, suite, cases = training_set.settings, training_set.suite, training_set.cases
    test = held_out_suite(settings, recipe.test_tasks) if recipe.test_tasks else None
    held_out = (test, await Cases.of(test, settings)) if test else None
    model = settings.agent.partition(":")[2]
    report(done, recipe.steps, "loading the model")
    sampler = Sampler(model, settings, recipe, cases.prepared)
    policy, tokenizing = sampler.policy, sampler.tokenizing
    training_set.warn_of_a_short_turn(tokenizing.template, tokenizing.turn_limit, "--max-tokens")
    async with open_recorder(
        training_set, saved.run if saved else os.urandom(12).hex(), location
    ) as recorder:
        runner, run_log = recorder.runner, recorder.runner.run_log
        precision = str(policy.precision).removeprefix("torch.")
        run_log.append(TrainingStarted(model, to_builtins(recipe), policy.device.type, precision))
        trainer = Trainer(runner, recipe, sampler, suite, held_out, folder, report)
        if saved is None:
            await trainer.prepare()
        else:
            trainer.restore(saved)
        await trainer.train()
        report(recipe.steps, recipe.steps, "writing the model")
        policy.publish(folder, sampler.temperature)
        curve.draw(training(runner.store, run_log.id), folder / curve.FILE)
    return run_log.id
