"""Ledger's log, on standard error. It leaves a host program's structlog settings alone."""

import logging
import sys
import time
from collections.abc import Callable, MutableMapping
from contextvars import ContextVar
from typing import Any

import structlog
from structlog.contextvars import STRUCTLOG_KEY_PREFIX

from ledger.support.secrets import without_secrets
from ledger.support.text import one_line

current_call: ContextVar[object] = ContextVar(f"{STRUCTLOG_KEY_PREFIX}call", default=...)
"""The number of the call being executed. It acts as `bind_contextvars`, but is far quicker."""


class _Stderr:
    """Whatever `sys.stderr` is at the time: a progress bar swaps it, to keep lines above itself."""

    def write(self, text: str) -> None:
        sys.stderr.write(text)

    def flush(self) -> None:
        sys.stderr.flush()


def _inert(_: object, __: str, event: MutableMapping[str, Any]) -> dict[str, Any]:
    texts = {k: one_line(without_secrets(v), 400) for k, v in event.items() if isinstance(v, str)}
    return {**event, **texts}


_stderr: Any = _Stderr()
log: structlog.typing.FilteringBoundLogger = structlog.wrap_logger(
    structlog.WriteLogger(_stderr),
    processors=[
        structlog.contextvars.merge_contextvars,
        _inert,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("%H:%M:%S", utc=False),
        structlog.dev.ConsoleRenderer(colors=False, sort_keys=False),
    ],
    wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
)


def now_and_then(seconds: float = 5) -> Callable[[str], None]:
    """Return a function that logs progress now and then, so that a short step logs nothing."""
    last = time.monotonic()

    def say(progress: str) -> None:
        nonlocal last
        if time.monotonic() - last > seconds:
            last = time.monotonic()
            log.info(progress)

    return say
