"""From a checkout to a suite."""

from importlib.util import find_spec
from pathlib import Path

from ledger.core.suite import Suite
from ledger.core.task import Question, Task
from ledger.domains.thinkingbox.backend import Mounted
from ledger.domains.thinkingbox.cache import cached
from ledger.domains.thinkingbox.checkout import (
    RELEASE,
    RELEASE_DIGEST,
    SCENARIOS,
    TEST_LIST,
    Checkout,
)
from ledger.domains.thinkingbox.definitions import ListedTask, Release
from ledger.domains.thinkingbox.harness import PROMPT_FILES, Harness
from ledger.domains.thinkingbox.knowledge.typesense_server import node_of
from ledger.domains.thinkingbox.tools import clock
from ledger.support.errors import LedgerError
from ledger.support.files import commit_of
from ledger.support.git_edits import edits_in
from ledger.support.turns import in_turns

NAME = "thinkingbox"

_DOMAIN_BY_WORD = {
    "retail": "retail",
    "booking": "travel",
    "insurance": "insurance",
    "neobank": "neobank",
    "consulting": "consulting",
}


def mount(
    path: Path, *, search: str = "keyword", wall_clock: bool = False, harness: Path | None = None
) -> Suite:
    """Load a checkout as a suite. `search` is "keyword", "hybrid" or a Typesense server's URL."""
    checkout = Checkout.at(path)
    needed = ["odata_query", "pydantic", "yaml"]
    if search not in ("keyword", "hybrid"):
        node_of(search)
        needed.append("typesense")
    if not all(map(find_spec, needed)):
        raise LedgerError(
            'ThinkingBox-Bench needs an extra; in Ledger\'s folder: pip install ".[thinkingbox]"'
        )
    release = cached((checkout.digest,), Release, lambda: _parse(checkout))

    prompts = Harness.at(harness) if harness else None
    backends: dict[str, Mounted] = {}
    by_domain: dict[str, list[Task]] = {}
    for scenario, domain in _domains(list(release.scenarios)).items():
        now = None if wall_clock else clock.date_of(release.scenarios[scenario].bot_instructions)
        if now is None and not wall_clock:
            cause = "its policy names no date to pin the clock to (--clock wall needs none)"
            raise checkout.unfit(f"{SCENARIOS}/{scenario}.yaml", cause)
        backend = backends[domain] = Mounted(checkout, release, scenario, search, now, prompts)
        for listed in release.tasks:
            if listed.definition.scenario == scenario:
                task = _task(listed, domain).replace(now=now)
                if backend.listed.setdefault(task.name, listed) is not listed:
                    raise checkout.unfit(TEST_LIST, f"two of its tasks are named {task.name}")
                by_domain.setdefault(domain, []).append(task)

    # In turns, so that a limit takes some tasks of every domain.
    tasks = list(in_turns(by_domain.values()))
    provenance = {
        "release": RELEASE if checkout.digest == RELEASE_DIGEST else "other",
        "commit": commit_of(checkout.root) or "unknown",
        "content": checkout.digest,
        "search": search,
        "clock": "wall" if wall_clock else "task",
        "prompts": prompts.digest if prompts else "Ledger's",
    }
    if harness:
        provenance["harness_path"] = str(harness.resolve())
        provenance["harness_edits"] = edits_in(harness, *PROMPT_FILES)
    return Suite(NAME, tasks, backends, provenance)


def _parse(checkout: Checkout) -> Release:
    from ledger.domains.thinkingbox.parsing import parse_release

    return parse_release(checkout)


def _domains(scenarios: list[str]) -> dict[str, str]:
    """Return each scenario's domain: our word for its business, or else its own name."""
    domains: dict[str, str] = {}
    for scenario in scenarios:
        ours = (_DOMAIN_BY_WORD.get(word) for word in scenario.split("_"))
        domains[scenario] = next((d for d in ours if d and d not in domains.values()), scenario)
    return domains


def _task(listed: ListedTask, domain: str) -> Task:
    return Task(
        name=f"{domain}/{listed.function}",
        domain=domain,
        brief=listed.definition.user_context or "",
        opening=listed.definition.query,
        reference=listed.steps,
        questions=[Question(rubric) for rubric in listed.state.rubrics_yesno or ()],
        attributes={"file": listed.file},
        split="test",
        evaluation_only=True,
    )
