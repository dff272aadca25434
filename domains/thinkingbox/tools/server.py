"""One scenario's tools, running in this process. All that Ledger assumes of their code is here."""

import json
import sys
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from ledger.core.rows import Change, Rows
from ledger.core.suite import Outcome, ToolSchema
from ledger.core.task import Comparison
from ledger.domains.thinkingbox.checkout import Checkout
from ledger.domains.thinkingbox.knowledge.search import Index
from ledger.domains.thinkingbox.tools import clock
from ledger.domains.thinkingbox.tools.importer import import_server, modules_of
from ledger.domains.thinkingbox.tools.shortcuts import worked_out
from ledger.domains.thinkingbox.tools.tables import LiveTables, Model, dump, exact
from ledger.support.values import with_floats


class ScenarioTools:
    def __init__(self, checkout: Checkout, name: str, listed: list[str]) -> None:
        module, warnings = import_server(checkout, name)
        place = module.__file__ or name
        try:
            self._system = module.sandbox_system
            self._toolkit: Any = sys.modules[type(self._system).__module__]
            self._names: dict[Model, str] = self._system.db._model_cls_to_stem
            self._own_store = self._system.db._store
            self._tools = {n: tool for n, tool in module.mcp.tools.items() if n in listed}
            self._described = [(t.name, t.description, t.parameters) for t in self._tools.values()]
            tables = sorted(self._names.items(), key=lambda table: table[1])
            self.comparisons = {name: self._comparison(model) for model, name in tables}
            self.rows = {name: self._shipped_rows(model) for model, name in tables}
            self.typesense_index: Any = self._toolkit.TypesenseIndex
            _ = self._toolkit._g_typesense
        except AttributeError as error:
            raise checkout.unfit(place, f"its tools are built another way ({error})") from None
        if absent := [tool for tool in listed if tool not in self._tools]:
            why = f" ({warnings[0]})" if warnings else ""
            raise checkout.unfit(place, f"it has no tool {absent[0]}{why}")
        clock.install(modules_of(name.partition(".")[0]))

    @property
    def schemas(self) -> list[ToolSchema]:
        return [ToolSchema(name, text, worked_out(of)) for name, text, of in self._described]

    def tables(self, start: Rows) -> LiveTables:
        return LiveTables(self._names, start)

    def patch(self, rows: Mapping[str, Any]) -> list[Change]:
        """What a task's own rows change in the shipped ones. Raises the checkout's errors."""
        tables = self._system.db._store = self.tables(self.rows)
        try:
            self._system.apply_data_patch(with_floats(rows))
        finally:
            self._system.db._store = self._own_store
        return tables.take_changes()

    def call(
        self,
        tool: str,
        arguments: dict[str, Any],
        tables: LiveTables,
        index: Index,
        now: datetime | None,
    ) -> Outcome:
        if tool not in self._tools:
            return Outcome(f"Error: there is no tool named {tool!r}", error=True)
        self._system.db._store, self._toolkit._g_typesense = tables, index
        before = clock.pinned.set(now)
        try:
            result = _without_waiting(self._tools[tool].fn(**with_floats(arguments)))
        finally:
            clock.pinned.reset(before)
            self._system.db._store = self._own_store
        refused = result.startswith('{"error"') and json.loads(result).get("tool") == tool
        return Outcome(result, refused, tables.take_changes())

    def _shipped_rows(self, model: Model) -> dict[str, Any]:
        return {key: exact(row) for key, row in dump(self._own_store.get(model, [])).items()}

    def _comparison(self, model: Model) -> Comparison:
        drops_extras = self._toolkit.UnstableExtraFields.has_unstable_extras(model)
        return Comparison(
            ignore=tuple(self._toolkit.UnstableField.extract_names(model)),
            only=tuple(model.model_fields) if drops_extras else None,
            unordered_lists=True,
        )


def _without_waiting(call: Any) -> str:
    """Run a tool's coroutine to its end, and raise if it waits.

    The tools share one database object, so no other trial may run in the middle of a call.
    """
    try:
        call.send(None)
    except StopIteration as returned:
        return str(returned.value)
    call.close()
    raise RuntimeError("it waits for something outside the process")
