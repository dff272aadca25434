"""Fitting a logged conversation to a suite: which task it is, and which tools it called."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec.structs import replace

from ledger.core.suite import Suite, ToolSchema
from ledger.core.task import Task
from ledger.core.trial import Trial
from ledger.replay.formats.format import Format, Imported
from ledger.replay.formats.input_file import InputFile
from ledger.replay.formats.logs.conversation import LogFormat
from ledger.replay.formats.logs.loose_json import as_json
from ledger.replay.formats.records import Function, TrialRecord
from ledger.support.errors import LedgerError, did_you_mean
from ledger.support.values import make_id

_NO_TASK = "it matches no task, so there is nothing to grade it by"


class Hints(NamedTuple):
    """What the user says of a log's task and tools."""

    task: str | None = None
    renames: Sequence[str] = ()
    read_only: Sequence[str] = ()
    """Names or patterns of tools that change nothing."""

    def is_read_only(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.read_only)


class Fitting:
    def __init__(self, suite: Suite | None, given: Hints) -> None:
        task, renames, _ = given
        if suite is None and (task or renames):
            raise LedgerError("--task and --tool name parts of a suite; give it with --suite")
        self._suite, self._task = suite, task
        backends = suite.backends if suite else {}
        self._offered = {name: {t.name for t in each.schemas} for name, each in backends.items()}
        self._tools = set[str]().union(*self._offered.values())
        schemas = (schema for backend in backends.values() for schema in backend.schemas)
        self._functions = {schema.name: _function_of(schema) for schema in schemas}
        self._renames = dict(map(self._rename, renames))
        self._by_opening: dict[str, list[str]] = defaultdict(list)
        for each in suite.tasks if suite else ():
            self._by_opening[_words(each.opening)].append(each.name)

    def read(self, format: Format, file: InputFile) -> Iterator[Imported]:
        """Yield the file's conversations, each with its task. Raises `ValueError`."""
        if not isinstance(format, LogFormat):
            return map(self._fitted, format.read(file, self._suite))
        read = (each.imported(self._suite_has) for each in format.conversations(file))
        return map(self._fitted, read)

    def _suite_has(self, tool: str) -> bool:
        return self._suites_name(tool) in self._tools

    def _suites_name(self, tool: str) -> str:
        return self._renames.get(tool) or self._operation(tool)

    def _fitted(self, imported: Imported) -> Imported:
        record = imported.record
        calls = [call for message in record.messages for call in message.tool_calls or ()]
        opening = next((m.content for m in record.messages if m.role == "user"), "")
        if self._suite is not None:
            for call in calls:
                call.function = self._as_the_suites(call.function)
            if name := self._task or record.task or self._opened_by(opening):
                return imported._replace(record=replace(record, task=name))
        called = {call.function.name for call in calls}
        domain = max(self._offered, key=lambda d: len(called & self._offered[d]), default="")
        if self._suite is not None and not domain:
            raise ValueError(f"suite {self._suite.name} has no tools to execute its calls with")
        task = Task(f"incident-{make_id(record.id, opening)[:8]}", domain, opening=opening)
        return imported._replace(record=_without_a_verdict(record, task), task=task)

    def _opened_by(self, opening: str) -> str | None:
        # smolagents puts these words before the user's.
        names = self._by_opening.get(_words(opening.removeprefix("New task:\n")), [])
        if opening and len(names) > 1:
            raise ValueError(f"{names[0]} and {names[1]} both open as it does; choose with --task")
        return names[0] if opening and names else None

    def _as_the_suites(self, function: Function) -> Function:
        own, arguments = function.name, function.arguments
        if isinstance(given := as_json(arguments), dict):
            renamed = {self._renames.get(f"{own}.{name}", name): given[name] for name in given}
            arguments = arguments if renamed == given else renamed
        return Function(self._suites_name(own), arguments)

    def _operation(self, name: str) -> str:
        """Return the suite's name for a tool, where MCP clients or FastAPI have added to it."""
        # Clients put the server's name first; FastAPI appends an operation's path and method.
        for known in name, re.sub(r"^mcp__.+?__", "", name):
            if known in self._tools:
                return known
        pattern = re.compile(rf"{re.escape(name)}_\w+_(get|post|put|patch|delete)")
        fitting = filter(pattern.fullmatch, self._tools)
        # `cancel_order_item_items_post` is not named after the function `cancel_order`.
        found = [tool for tool in fitting if not self._functions[tool].startswith(f"{name}_")]
        return found[0] if len(found) == 1 else name

    def _rename(self, text: str) -> tuple[str, str]:
        old, _, new = (part.strip() for part in text.partition("="))
        if not old or not new:
            raise LedgerError(f"cannot read --tool {text!r}; write OWN=SUITES or TOOL.OWN=SUITES")
        if "." not in old and (new := self._operation(new)) not in self._tools:
            raise LedgerError(f"the suite has no tool {new!r}; {did_you_mean(new, self._tools)}")
        return old, new


def has_no_task(trial: Trial) -> bool:
    return trial.ended is not None and trial.ended.detail.startswith(_NO_TASK)


def lacks_more_than_a_task(trial: Trial) -> bool:
    """Return whether a conversation without a task has incomplete evidence as well."""
    return trial.ended is not None and trial.ended.detail != _NO_TASK


def _without_a_verdict(record: TrialRecord, task: Task) -> TrialRecord:
    return replace(record, task=task.name, ended="error", ended_detail=_NO_TASK)


def _function_of(operation: ToolSchema) -> str:
    """Return the function behind an operation, if its summary is FastAPI's own, which names it."""
    words = "_".join(operation.description.partition("\n")[0].lower().split())
    return words if operation.name.startswith(f"{words}_") else ""


def _words(text: str) -> str:
    return " ".join(text.casefold().split())
