"""The `ledger` command: its subcommands, and how errors become exit codes.

Only the command that is asked for is imported, so that each starts as fast as it can.
"""

import gc
import os
import re
import sys
from importlib import import_module
from keyword import iskeyword
from pathlib import Path

import typer

from ledger.support import cleanup, program
from ledger.support.errors import AlteredError, LedgerError, ServerError
from ledger.support.secrets import without_secrets
from ledger.support.text import visible

# Each folder of commands/, with its heading and its commands in the order of `ledger --help`.
_GROUPS = {
    "make": ("Make trials", "run resume import serve"),
    "read": ("Read a run", "view report stats failures compare trials runs sql export"),
    "explain": ("Explain a trial", "audit replay state diff"),
    "experiment": ("Try a fix", "bisect fork rerun regrade review"),
    "author": ("Write a suite", "new tasks tools lint promote"),
    "train": ("Train", "select train verl"),
    "store": ("Look after the store", "verify copy rebuild"),
}
_COMMANDS = {name: group for group, (_, names) in _GROUPS.items() for name in names.split()}

_PROGRAM = "the process is this command's alone"
_RUN_USER_CODE = (
    "run resume import serve bisect fork rerun regrade tasks tools lint promote select train verl"
).split()


def application(wanted: str | None = None) -> typer.Typer:
    """Build the command line with the `wanted` command alone, or else with a list of them all."""
    app = typer.Typer(
        name="ledger",
        help="Run tool-using agents on business tasks, and grade the records they leave.",
        epilog="Start with: ledger run retail",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_before_any_command)
    for name, group in _COMMANDS.items():
        function, heading = name + "_" * iskeyword(name), _GROUPS[group][0]
        if wanted in (None, name):
            command = getattr(import_module(f"ledger.cli.commands.{group}.{function}"), function)
            app.command(name, rich_help_panel=heading)(command)
        elif wanted not in _COMMANDS:
            # Only its summary is needed, which can be read without importing it.
            source = Path(__file__).parent.joinpath("commands", group, f"{function}.py")
            summary = re.findall(
                rf'def {function}\(.*?"""([^\n]*)', source.read_text("utf-8"), re.S
            )
            app.command(name, help=summary[0], rich_help_panel=heading)(lambda: None)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("ledger-sandbox"))
        raise typer.Exit


def _before_any_command(
    context: typer.Context,
    store: str = typer.Option(None, hidden=True),
    _: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    if context.obj == _PROGRAM and context.invoked_subcommand in _RUN_USER_CODE:
        program.reserve_stdout()
        program.refuse_silent_exits()
    # So that --store works before the command's name as well as after it.
    if store is not None and context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"store": store}}


def main(arguments: list[str] | None = None) -> None:
    """Run the command line.

    Given `arguments`, it is a call within another program, whose process is left alone.
    """
    if arguments is None:
        # Or each of NumPy's threads spins for a twentieth of a second when it starts.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
        with program.ending():
            _run(sys.argv[1:], _PROGRAM)
    else:
        _run(arguments, None)


def _run(given: list[str], owner: str | None) -> None:
    # Trials make many small objects and few cycles, so the default collects far too often.
    gc.set_threshold(100_000, 20, 100)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            words = given[2:] if given[:1] == ["--store"] else given
            wanted = next((word for word in words if not word.startswith("-")), "")
            with cleanup.scope():
                with program.importing():
                    app = application(wanted)
                app(given, prog_name="ledger", obj=owner)
        finally:
            sys.stdout.flush()
    except AlteredError as error:
        print(f"altered: {visible(str(error))}", file=sys.stderr)
        sys.exit(1)
    except (LedgerError, ServerError) as error:
        print(f"error: {visible(without_secrets(str(error)))}", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
