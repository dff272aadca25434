"""Ledger's log, on standard error. It leaves a host program's structlog settings alone."""

import logging
import sys
import time
from collections.abc import Callable, MutableMapping
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from ledger.support.secrets import without_secrets
from ledger.support.text import one_line

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger

# structlog shows any variable that is so named, and `bind_contextvars` is slow to make them.
current_run, current_trial, current_call = (
    ContextVar[object](f"structlog_{name}", default=...) for name in ("run", "trial", "call")
)


class _Stderr:
    """Whatever `sys.stderr` is at the time: a progress bar swaps it, to keep lines above itself."""

    def write(self, text: str) -> None:
        sys.stderr.write(text)

    def flush(self) -> None:
        sys.stderr.flush()


def _inert(_: object, __: str, event: MutableMapping[str, Any]) -> dict[str, Any]:
    texts = {k: one_line(without_secrets(v), 400) for k, v in event.items() if isinstance(v, str)}
    return {**event, **texts}


@cache
def _logger() -> Any:
    import structlog

    return structlog.wrap_logger(
        structlog.WriteLogger(cast(Any, _Stderr())),
        processors=[
            structlog.contextvars.merge_contextvars,
            _inert,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("%H:%M:%S", utc=False),
            structlog.dev.ConsoleRenderer(colors=False, sort_keys=False),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
    )


class _OnFirstUse:
    """Stands for the logger. structlog is slow to import, and most commands log nothing."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_logger(), name)


log = cast("FilteringBoundLogger", _OnFirstUse())


def now_and_then(seconds: float = 5) -> Callable[[str], None]:
    """Return a function that logs progress now and then, so that a short step logs nothing."""
    last = time.monotonic()

    def say(progress: str) -> None:
        nonlocal last
        if time.monotonic() - last > seconds:
            last = time.monotonic()
            log.info(progress)

    return say
