"""Importing a checkout's server module with stand-ins for its server libraries.

The module then registers its tools with us, so their texts and errors are the checkout's own.
"""

import importlib
import importlib.util
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from types import ModuleType, SimpleNamespace
from typing import Any

from ledger.domains.thinkingbox.checkout import Checkout
from ledger.domains.thinkingbox.tools.shortcuts import take_shortcuts
from ledger.support.files import cache_folder
from ledger.support.program import importing

_imported: dict[str, tuple[Checkout, str]] = {}
"""By package, the checkout and the content that `sys.modules` now holds."""


class _Registry:
    """Stands in for `FastMCP`."""

    def __init__(self, *_: object, **__: object) -> None:
        self.tools: dict[str, Any] = {}

    def add_tool(self, tool: Any) -> None:
        self.tools[tool.name] = tool

    def tool(self, *_: object, **__: object) -> Callable[[object], object]:
        """Return a decorator that does nothing.

        Upstream uses it only for set-up and grading calls.
        """
        return lambda function: function


_STAND_INS: dict[str, dict[str, object]] = {
    "fastmcp": {"FastMCP": _Registry},
    "fastmcp.server.tasks.config": {"TaskConfig": SimpleNamespace},
    "fastmcp.tools.function_tool": {"FunctionTool": SimpleNamespace},
    "typesense": {},
}


def import_server(checkout: Checkout, name: str) -> tuple[ModuleType, list[str]]:
    """The module, and its warnings: it only logs a tool that fails to import."""
    package = name.partition(".")[0]
    init = next(checkout.root.glob(f"servers/*/{package}/__init__.py"), None)
    if init is None:
        raise checkout.unfit("servers", f"it has no package {package}")
    try:
        with (
            importing(),
            _stand_ins(),
            _bytecode_in_cache(checkout),
            _warnings_of(package) as warnings,
        ):
            if _imported.get(package) != (checkout, checkout.digest):
                _imported.pop(package, None)
                _import_package(package, str(init))
                _imported[package] = checkout, checkout.digest
            return importlib.import_module(name), [w.getMessage() for w in warnings]
    except Exception as error:
        cause = f"importing {name} raised {type(error).__name__}: {error}"
        raise checkout.unfit(init.parent, cause) from None


def modules_of(package: str) -> list[ModuleType]:
    return [m for name, m in list(sys.modules.items()) if name.partition(".")[0] == package]


def _import_package(package: str, init: str) -> None:
    """Import a package from this file, whatever copy is installed, and without `sys.path`."""
    for stale in modules_of(package):
        sys.modules.pop(stale.__name__, None)
    importlib.invalidate_caches()
    spec = importlib.util.spec_from_file_location(package, init)
    assert spec is not None and spec.loader is not None
    sys.modules[package] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    take_shortcuts(module)


@contextmanager
def _stand_ins() -> Iterator[None]:
    real = {name: sys.modules[name] for name in _STAND_INS if name in sys.modules}
    for name, members in _STAND_INS.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(members)
    try:
        yield
    finally:
        for name in _STAND_INS:
            del sys.modules[name]
        sys.modules.update(real)


@contextmanager
def _bytecode_in_cache(checkout: Checkout) -> Iterator[None]:
    """Keep bytecode in Ledger's cache, so that nothing is written into the checkout."""
    before = sys.pycache_prefix, sys.dont_write_bytecode
    sys.pycache_prefix = str(cache_folder() / "thinkingbox" / f"bytecode-{checkout.digest[:16]}")
    sys.dont_write_bytecode = False
    try:
        yield
    finally:
        sys.pycache_prefix, sys.dont_write_bytecode = before


@contextmanager
def _warnings_of(package: str) -> Iterator[list[logging.LogRecord]]:
    """Collect the warnings that a package logs during the block.

    Afterwards the package is silent: it logs a traceback for every refused call.
    """
    logger, kept = logging.getLogger(package), BufferingHandler(sys.maxsize)
    kept.setLevel(logging.WARNING)
    logger.propagate, logger.handlers = False, [kept]
    try:
        yield kept.buffer
    finally:
        logger.handlers = [logging.NullHandler()]
