"""The built-in suites by name. A domain is imported only when its suite is asked for."""

import re
from importlib import import_module
from typing import Literal

from ledger.core.source import Source, WantedSuite
from ledger.core.suite import Suite
from ledger.support.errors import LedgerError, did_you_mean
from ledger.support.turns import in_turns

NAMES = ("retail", "travel", "insurance", "neobank", "consulting")
SHORT = ("retail-short", "returns-short")
"""For training small models; no part of the five."""
DEFAULT_COUNT = 120
DEFAULT_LEVEL = 4

_HARD = re.compile(rf"({'|'.join(NAMES)}|all)-hard(?:-([1-5]))?")


def domain_names() -> tuple[str, ...]:
    """What a task can have as its `domain`."""
    return (*NAMES, *SHORT, *(f"{name}-hard" for name in NAMES))


def builtin_suite(
    name: str,
    *,
    seed: int = 0,
    split: Literal["train", "test"] | None = None,
    count: int | None = None,
) -> Suite:
    """The first `count` tasks of a domain's endless sequence for this seed and split."""
    hard = _HARD.fullmatch(name)
    domain = hard[1] if hard else name
    if domain not in (*NAMES, *SHORT):
        hint = did_you_mean(name, Builtin().names())
        raise LedgerError(f"there is no built-in suite {name!r}; {hint}")
    generator = import_module(f"ledger.domains.builtin.{domain.replace('-', '_')}").generator
    if hard:
        from ledger.domains.builtin.hard.generator import HardGenerator

        generator = HardGenerator(generator, int(hard[2] or DEFAULT_LEVEL))
    indexes = range(DEFAULT_COUNT if count is None else count)
    tasks = [generator.task(index, seed=seed, split=split) for index in indexes]
    return Suite(name, tasks, {generator.business.name: generator.business})


class Builtin(Source):
    selects = has_splits = True

    def names(self) -> tuple[str, ...]:
        return (*NAMES, "all", *(f"{name}-hard" for name in (*NAMES, "all")))

    def recognises(self, name: str) -> bool:
        return name.lower() in (*NAMES, *SHORT, "", "all") or bool(_HARD.fullmatch(name.lower()))

    def load(self, wanted: WantedSuite) -> Suite:
        name = wanted.name.lower()
        is_all = name in ("", "all") or name.startswith("all-")
        suites = [
            builtin_suite(each, seed=wanted.task_seed, split=wanted.split, count=wanted.tasks)
            for each in ([domain + name[3:] for domain in NAMES] if is_all else [name])
        ]
        # In turns, so that a limit takes some tasks of every domain.
        tasks = list(in_turns(suite.tasks for suite in suites))
        backends = {domain: backend for s in suites for domain, backend in s.backends.items()}
        return Suite(name or "all", tasks, backends)
