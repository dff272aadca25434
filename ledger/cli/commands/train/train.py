import shlex
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import anyio
import typer

from ledger.cli import flags
from ledger.cli.options import (
    INTERRUPTED,
    JsonOption,
    ModelOption,
    RefusedSplit,
    StoreOption,
    grpo_option,
    store_flag,
)
from ledger.cli.render.output import print_json, print_lines, table
from ledger.cli.render.progress import progress
from ledger.core.store.event_store import Store
from ledger.core.store.location import locate
from ledger.core.store.run_log import RunLog
from ledger.projections.training import summary, training
from ledger.replay.wording import Line
from ledger.run.models.local.cpu import keep_freed_memory, share_the_cores
from ledger.settings.declared import Settings
from ledger.settings.stored import stored_settings
from ledger.suites.trainable import for_training
from ledger.support.errors import LedgerError
from ledger.support.extras import require
from ledger.support.log import log
from ledger.support.text import counted, one_line
from ledger.train.recipe import Recipe, read_training
from ledger.train.retest import retest_command

if TYPE_CHECKING:
    from ledger.projections.training import Progress, Summary

_LABELS = {
    "pass_at_1": "pass@1",
    "passed_every_time": "passed every time",
    "passed_at_least_once": "passed at least once",
    "side_effects": "had a side effect",
    "no_write": "wrote nothing",
}


@flags.of(Recipe)
@flags.of(
    Settings,
    "domain limit tasks task_seed seed user user_base_url judge judge_base_url max_tokens max_turns"
    " max_calls",
)
def train(
    context: typer.Context,
    suite: flags.SuiteArgument = None,
    agent: ModelOption = None,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FOLDER", help="For the model and checkpoint.")
    ] = Path("trained"),
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the folder's checkpoint.")
    ] = False,
    repeat: Annotated[int | None, grpo_option("N", "Trials of each test task. Default: 4.")] = None,
    split: RefusedSplit = None,
    temperature: Annotated[float | None, grpo_option("T", "Default: 1.")] = None,
    concurrency: Annotated[
        int | None, grpo_option("N", "Rollouts in a batch. Default: 96.")
    ] = None,
    config: flags.Config = None,
    store: StoreOption = None,
    json: JsonOption = False,
    **_: Any,
) -> None:
    """Train a local model on a suite's train split with GRPO, and measure it on the test split.

    Example: ledger train retail-short --agent hf:HuggingFaceTB/SmolLM2-135M-Instruct
    --warm-start 8 --constrain --max-turns 3 --rollouts 16 --steps 16
    """

    given = flags.given_settings(context.params)
    settings, recipe, changes = read_training(given, context.params, config)
    if not resume:
        # Before the slow imports, so that a refusal comes at once, and without the extra.
        for_training(settings)
    require("train", "`ledger train`")
    log.info("loading torch and the model")
    share_the_cores()
    keep_freed_memory()
    import torch

    from ledger.train import launch
    from ledger.train.grpo import checkpoint

    folder = output.expanduser()
    again = f"ledger train --resume -o {shlex.quote(str(output))}{store_flag(store)}"
    try:
        with redirect_stdout(sys.stderr), progress("steps") as update:
            if resume:
                run = anyio.run(launch.resume, changes, folder, locate(store), update)
            else:
                run = anyio.run(launch.train, settings, recipe, folder, locate(store), update)
    except KeyboardInterrupt:
        if (folder / checkpoint.FILE).exists():
            print(f"Training stopped. Go on with: {again}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    except torch.OutOfMemoryError:
        hint = "take a smaller model, or LoRA in place of --lora-rank 0"
        if (folder / checkpoint.FILE).exists():
            hint = f"sample fewer rollouts at once: {again} --concurrency 8"
        raise LedgerError(f"the GPU ran out of memory; {hint}") from None
    _show(run, folder, store, json=json)


def _show(run: str, folder: Path, store: str | None, *, json: bool) -> None:

    with Store(store) as opened:
        history = training(opened, run)
        tested = history.evaluations[-1].run if history.evaluations else run
        settings = stored_settings(RunLog(opened, tested).beginning(), {})
    figures, retest = summary(history), retest_command(settings, folder) + store_flag(store)
    if json:
        print_json({"run": run, "model": str(folder), "next": retest, **figures.data()})
        return
    rescues = bool(history.started and history.started.recipe.get("rescue"))
    print_lines(_lines(run, figures, rescues=rescues))
    print(one_line(f"Curve: {folder / 'curve.png'}"))
    print(one_line(f"Next: {retest}"))


def _lines(run: str, figures: "Summary", *, rescues: bool) -> Iterator[Line]:
    groups = figures.groups
    work = f"{counted(figures.steps, 'step')}, {counted(figures.rollouts, 'rollout')}"
    yield Line(f"run {run[:8]}  {work}, {figures.seconds:,.0f} s", "strong")
    yield Line(
        f"groups: {groups['used']:,} used; dropped {groups['equal']:,} with equal rewards"
        f" and {groups['errors']:,} with errors"
    )
    if figures.steps and not groups["used"] and not rescues:
        yield Line(
            "No group gave a signal. Try --warm-start, --rescue, or tasks from `ledger select`.",
            "bad",
        )
    elif figures.unsolved and not rescues:
        tasks = counted(figures.unsolved, "task")
        yield Line(f"No rollout of the last step passed {tasks}. --rescue imitates references.")
    if (test := figures.test) is not None:
        yield Line("")
        rows = (
            (_LABELS[name], f"{of.before:.1%}", f"{of.after:.1%}", *_change(of))
            for name, of in test.figures.items()
        )
        header = (
            f"{counted(test.tasks, 'test task')}",
            "before",
            "after",
            "points",
            "95%, paired",
        )
        yield from table(header, rows, right=1)
        if test.errors:
            left_out = counted(test.tasks_left_out, "task")
            yield Line(f"Incomplete: {counted(test.errors, 'error')}, {left_out} left out.", "bad")
    yield Line("")


def _change(figure: "Progress") -> tuple[str, str | None]:
    interval = figure.interval and " to ".join(f"{100 * end:+.1f}" for end in figure.interval)
    return f"{100 * figure.change:+.1f}", interval
