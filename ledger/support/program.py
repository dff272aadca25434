"""Keeping the process's output, exit code and end out of the hands of a user's code."""

import atexit
import gc
import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

_SECONDS_FOR_THREADS = 3
_leave = os._exit
_is_ours = False


class _Results(io.TextIOWrapper):
    """Standard output for the main thread. A user's code runs on others, and may outlive a run."""

    def write(self, text: str) -> int:
        return super().write(text) if _on_main_thread() else sys.stderr.write(text)

    @property
    def buffer(self) -> Any:
        return super().buffer if _on_main_thread() else sys.stderr.buffer


def reserve_stdout() -> None:
    """Send to standard error whatever child processes, C code and other threads print."""
    old: Any = sys.stdout
    if sys.__stdout__ is None or sys.stdout is not sys.__stdout__:
        return
    old.flush()
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.stdout = _Results(results, old.encoding, old.errors, line_buffering=results.isatty())


def refuse_silent_exits() -> None:
    """Make `os._exit(0)` raise in a tool, as `sys.exit` does, since it would pass any gate."""
    process = os.getpid()

    def leave_or_raise(status: int) -> NoReturn:
        if status == 0 and os.getpid() == process and not _on_main_thread():
            raise SystemExit(0)
        _leave(status)

    os._exit = leave_or_raise


@contextmanager
def importing() -> Iterator[None]:
    """Keep the garbage collector off new modules, which last as long as the process.

    Within another program, whose collector is its own affair, this does nothing.
    """
    if not _is_ours:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def ending() -> Iterator[None]:
    """End the program: nothing more joins its results, and no thread keeps it for long."""
    global _is_ours
    code, _is_ours = 1, True
    try:
        yield
        code = 0
    except SystemExit as stop:
        code = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        raise
    finally:
        if isinstance(sys.stdout, _Results):
            sys.stdout = sys.stderr
        # Python's last collections would walk all that was imported, only to leave.
        gc.freeze()
        # Python waits for threads first, and only then runs exit handlers, the latest first.
        joined = threading.Event()
        atexit.register(joined.set)
        threading.Thread(target=_leave_unless, args=[joined, code], daemon=True).start()


def _leave_unless(joined: threading.Event, code: int) -> None:
    if not joined.wait(_SECONDS_FOR_THREADS):
        atexit._run_exitfuncs()
        for stream in filter(None, (sys.stderr, sys.__stdout__)):
            with suppress(OSError, ValueError):
                stream.flush()
        _leave(code)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
