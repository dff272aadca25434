"""What decides a training run, beyond the settings that any run has."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from ledger.replay.formats.training.credit import Reward
from ledger.settings.declared import Settings
from ledger.settings.flag import Flag
from ledger.settings.reading import converted, overlaid, read_settings
from ledger.support.lenient import respell_keys
from ledger.support.table_file import read_table
from ledger.support.values import Record

Count = Annotated[int, Meta(ge=1, le=1_000_000)]
CountOrNone = Annotated[int, Meta(ge=0, le=1_000_000)]
Rate = Annotated[float, Meta(gt=0, le=1)]
_flag = partial(Flag, "GRPO")


class Recipe(Record, frozen=True, omit_defaults=False):
    """docs/training.md describes them all."""

    steps: Annotated[CountOrNone, _flag("N", "0 stops after the warm start.")] = 50
    groups: Annotated[Count, _flag("N", "Tasks in a step.")] = 6
    rollouts: Annotated[int, Meta(ge=2, le=4096), _flag("N", "Trials of each.")] = 8
    refills: Annotated[CountOrNone, _flag("N", "Further draws for dropped groups.")] = 1
    reward: Annotated[Reward, _flag(None)] = "verdict"
    branch: Annotated[bool, _flag(None, "Fork half of a task's trials from a failure.")] = False
    follow: Annotated[bool, _flag(None, "Prefer the tasks that still teach the model.")] = False
    rescue: Annotated[bool, _flag(None, "Imitate the reference where no rollout passes.")] = False
    learning_rate: Annotated[Rate | None, _flag("RATE", "Default: 2e-4; all weights: 1e-6.")] = None
    clip: Rate = 0.2
    kl: Annotated[float, Meta(ge=0, le=100), _flag("WEIGHT", "Of the KL penalty.")] = 0.0
    updates: Count = 1
    lora_rank: Annotated[int, Meta(ge=0, le=4096), _flag("N", "0 trains all weights.")] = 8
    warm_start: Annotated[CountOrNone, _flag("STEPS", "First imitate reference trials.")] = 0
    constrain: Annotated[bool, _flag(None, "Sample only calls that fit a schema.")] = False
    test_tasks: Annotated[CountOrNone, _flag("N", "Of the test split.")] = 96
    test_every: Annotated[CountOrNone, _flag("STEPS", "0 tests only before and after.")] = 0
    save_every: Count = 10

    def __post_init__(self) -> None:
        if not self.steps and not self.warm_start:
            raise ValueError("--steps 0 trains nothing without --warm-start")
        if self.branch and self.rollouts < 4:
            raise ValueError(
                "--branch makes two groups of a task's trials; give --rollouts 4 or more"
            )

    @property
    def rate(self) -> float:
        return self.learning_rate or (2e-4 if self.lora_rank else 1e-6)

    @property
    def warm_start_rate(self) -> float:
        return 1e-3 if self.lora_rank else 2e-5


def read_recipe(given: Mapping[str, Any], origin: str = "settings") -> Recipe:
    recipe: Recipe = converted(given, Recipe, origin)
    return recipe


def read_training(
    run_flags: Mapping[str, Any], flags: Mapping[str, Any], file: Path | None
) -> tuple[Settings, Recipe, dict[str, Any]]:
    """Return the settings, the recipe and all that was given. A file's recipe is in `[train]`."""
    filed = read_table(file) if file else {}
    chosen = filed.pop("train", {})
    read_recipe(chosen, f"{file}, [train]")
    converted(filed, Settings, str(file))
    fields = Recipe.__struct_fields__
    chosen = respell_keys(chosen, fields)
    chosen |= {name: flags[name] for name in fields if flags.get(name) is not None}
    given = overlaid(respell_keys(filed, Settings.__struct_fields__), run_flags)
    if "constrain" in given:
        # As `ledger run` reads it, so that one file serves both.
        chosen.setdefault("constrain", given["constrain"])
    return read_settings(given), read_recipe(chosen), given | chosen
