"""Sparing a checkout's import a fifth of its time. Neither shortcut changes what a tool does."""

import sys
from functools import partial
from types import ModuleType
from typing import Any


def take_shortcuts(package: ModuleType) -> None:
    """Speed up the servers of a package that is built as the release's is."""
    if hasattr(package, "Tool") and hasattr(package, "get_schema_without_refs"):
        # Tools are found with `issubclass`, which would otherwise ask every tool so far.
        package.Tool.__subclasshook__ = classmethod(lambda base, other: base in other.__mro__)
        _put_off_schemas(package.SandboxToolsSystem)


def worked_out(schema: Any) -> dict[str, Any]:
    """Return a registered tool's schema, which may have been put off."""
    return dict(schema() if callable(schema) else schema)


def _put_off_schemas(system: Any) -> None:
    """Have tools listed with a function in place of each schema, since Ledger's cache has them."""
    toolkit: Any = sys.modules[system.__module__]
    list_tools, schema_of = system.list_tools, toolkit.get_schema_without_refs

    def without_schemas(self: object) -> Any:
        toolkit.get_schema_without_refs = lambda model: partial(schema_of, model)
        try:
            return list_tools(self)
        finally:
            toolkit.get_schema_without_refs = schema_of

    system.list_tools = without_schemas
