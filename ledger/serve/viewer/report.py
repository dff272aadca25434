"""A report: the viewer's pages for one run or trial, with their data, in one file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ledger.core.store.run_log import now
from ledger.projections.sql.listing import list_runs
from ledger.projections.sql.read_model import ReadModel
from ledger.serve.viewer import markdown, page, routes
from ledger.support.turns import in_turns
from ledger.support.values import to_text

# Small enough to send by mail, and quick to make.
MOST_TRIALS = 300
MOST_CHARACTERS = 12_000_000
_MOST_FORKS = 20
_CELLS_OF_A_TASK = 8
_NO_START_ROWS = {
    "tables": [],
    "note": "A report has only the rows that a trial or its reference changed: see `ledger state`.",
}


class Report:
    def __init__(self, model: ReadModel, id: str | None, guards: Sequence[str] = ()) -> None:
        self._model, self._guards = model, guards
        self._data: dict[str, Any] = {}
        self._texts: dict[str, str] = {}
        self._size = 0
        self._kind, self._id = routes.page_of(model, id)
        is_trial = self._kind == "trial"
        self._runs = [self._add(f"trial/{self._id}")["run"]] if is_trial else self._id.split(",")
        self._digests = {run: list_runs(model, run)[0].digest for run in self._runs}
        self.run: str = self._runs[0]
        """Of a comparison, the baseline."""
        self.digest: str | None = self._digests[self.run]
        self.trials = 0
        """How many trials can be opened in it."""
        self.left_out = 0

    def markdown(self) -> str:
        return "\n".join(
            "\n".join([*self._lines(run), "", markdown.digest_line(run, digest), ""])
            for run, digest in self._digests.items()
        )

    def _lines(self, run: str) -> Iterator[str]:
        if self._kind == "trial":
            return markdown.trial_lines(
                self._add(f"trial/{self._id}"), self._add(f"guard/{self._id}")
            )
        figures, domains, clusters = (
            self._add(f"{name}/{run}") for name in ("run", "domains", "clusters")
        )
        curves = self._add(f"curves/{run}") if self._kind == "training" else None
        return markdown.run_lines(figures, domains, clusters, curves, self._add(f"guard/{run}"))

    def html(self) -> bytes:
        summary = self.markdown()
        if self._kind == "compare":
            self._add(f"compare/{self._id}")
            for run in self._runs:
                self._add(f"compare/{','.join([run, *sorted(set(self._runs) - {run})])}")
        if self._kind == "trial":
            wanted = [self._id]
        else:
            wanted = [*in_turns(dict.fromkeys(self._telling_first(run)) for run in self._runs)]
            wanted = list(dict.fromkeys([*self._of_changed_tasks(), *wanted]))
        for trial in wanted[:MOST_TRIALS]:
            if self.trials and self._size > MOST_CHARACTERS:
                break
            self._add_trial(trial)
        self.left_out = len(wanted) - self.trials
        about = {
            "home": f"{self._kind}/{self._id}",
            "made_at": now(),
            "digests": self._digests,
            **{name: getattr(self, name) for name in ("trials", "left_out")},
        }
        title = f"Ledger report: {self._kind} {self._id[:8]}"
        return page.document(title, summary, {"report": to_text(about), **self._texts})

    def _of_changed_tasks(self) -> Iterator[str]:
        """Yield the trials of a comparison's tasks whose score moved, the largest move first."""
        if self._kind != "compare":
            return
        others = self._add(f"compare/{self._id}")["runs"][1:]
        moves = [move for run in others for move in (*run["gained"], *run["lost"])]
        trials: dict[str, list[str]] = defaultdict(list)
        for task in (task for run in self._runs for task in self._add(f"grid/{run}")["tasks"]):
            trials[task["task"]] += [trial[0] for trial in task["trials"][:_CELLS_OF_A_TASK]]
        for move in sorted(moves, key=lambda move: -abs(move["change"])):
            yield from trials[move["task"]]

    def _telling_first(self, run: str) -> Iterator[str]:
        """The examples that the page names, each task's failures in turn, and then the rest.

        A flaky task's pass follows its first failure, so that the two can be set side by side.
        """
        if self._kind == "training":
            for stepped in self._add(f"curves/{run}")["steps"]:
                self._add(f"rollouts/{run}/{stepped['step']}")
        found, figures = self._add(f"clusters/{run}"), self._add(f"run/{run}")
        tasks = [task["trials"] for task in self._add(f"grid/{run}")["tasks"]]
        passes = [[trial[0] for trial in trials if trial[1] == "pass"] for trials in tasks]
        others = [[trial[0] for trial in trials if trial[1] != "pass"] for trials in tasks]
        beside = {id: won[:1] for won, lost in zip(passes, others, strict=True) for id in lost}
        named = [*found["causes"], *figures["error_causes"], found["claimed_success"]]
        named += *found["clusters"], *found["suspect_tasks"]
        for id in figures["telling_trial"], *(n["example"] for n in named), *in_turns(others):
            if id in beside:
                yield from (id, *beside[id])
        yield from in_turns(passes)

    def _add_trial(self, id: str) -> None:
        trial, related = self._add(f"trial/{id}"), self._add(f"related/{id}")
        self._add(f"guard/{id}")
        if trial["start_digest"]:
            # A report is passed around, so it holds no row that its trials did not touch.
            self._texts[f"tables/{trial['start_digest']}"] = to_text(_NO_START_ROWS)
        forks = [fork["id"] for fork in related["forks"][:_MOST_FORKS]]
        for other in filter(None, (related["nearest_pass"], trial["parent"], *forks)):
            self._add(f"diff/{id}/{other}")
        self.trials += 1

    def _add(self, route: str) -> Any:
        if route not in self._data:
            self._data[route] = routes.answer(self._model, route, self._guards)
            self._texts[route] = to_text(self._data[route])
            self._size += len(self._texts[route])
        return self._data[route]
