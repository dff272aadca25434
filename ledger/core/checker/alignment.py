"""Lining up a trial's calls with the steps of a solution."""

from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any

from ledger.core.checker.meaning import meaning
from ledger.core.events import ToolCalled
from ledger.core.task import Step

_Leaves = frozenset[tuple[str, Hashable]]

# An argument that more of a tool's steps have than this does not single any of them out.
_COMMON = 16


class Alignment:
    """A call is faithful if it is a step of the solution, argument for argument.

    Each step vouches for one call only, so the second of a doubled write is not faithful.
    """

    def __init__(self, steps: Sequence[Step], calls: Sequence[ToolCalled]) -> None:
        self._steps = [signature(step.tool, step.arguments) for step in steps]
        self._calls = {call.number: signature(call.tool, call.arguments) for call in calls}
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for number, step in enumerate(self._steps, 1):
            waiting[step].append(number)
        self.step_of: dict[int, int] = {}
        self._refused: dict[str, list[ToolCalled]] = defaultdict(list)
        for call in calls:
            if call.refused:
                self._refused[call.tool].append(call)
            elif queue := waiting.get(self._calls[call.number]):
                self.step_of[call.number] = queue.popleft()
        self.made = set(self.step_of.values())
        self.strays = [c.number for c in calls if c.changes and c.number not in self.step_of]
        """The writes that are not faithful."""
        self._rows = {
            number: {(change.table, change.key) for change in made.changes}
            for number, made in enumerate(steps, 1)
        }
        self._made_calls = calls
        self._tries: dict[str, dict[_Leaves, int]] = {}
        self._repeats: dict[tuple[int, int], bool] = {}

    def failed_try(self, step_number: int) -> int | None:
        """The refused call that was most like this step; of equals, the last."""
        tool, arguments = self._steps[step_number - 1]
        if tool not in self._tries:
            steps = {given for name, given in self._steps if name == tool}
            self._tries[tool] = _tries(steps, self._refused[tool])
        return self._tries[tool].get(arguments)

    def mistaken_steps(self) -> dict[int, int]:
        """Return, by the number of an unfaithful write, the unmade step that it stands for.

        That is a step with its tool which it is most like, or else the only one on its rows.
        """
        strays: dict[str, list[ToolCalled]] = defaultdict(list)
        for number in self.strays:
            strays[self._calls[number][0]].append(self._made_calls[number - 1])
        unmade: dict[str, list[int]] = defaultdict(list)
        for number, (tool, _) in enumerate(self._steps, 1):
            if tool in strays and number not in self.made and self._rows[number]:
                unmade[tool].append(number)
        meant: dict[int, int] = {}
        for tool, steps in unmade.items():
            tries = _tries({self._steps[step - 1][1] for step in steps}, strays[tool])
            for step in steps:
                calls = [call for call in strays[tool][:_COMMON] if call.number not in meant]
                on_rows = [c.number for c in calls if self._rows[step] & _existing_rows(c)]
                only = [calls[0].number] if len(steps) == len(calls) == 1 else []
                likeliest = tries.get(self._steps[step - 1][1])
                candidates = (
                    [likeliest] if likeliest in on_rows else [*on_rows[-1:], likeliest, *only]
                )
                if call := next((c for c in candidates if c and c not in meant), None):
                    meant[call] = step
        return meant

    def attempts(self) -> dict[int, int]:
        """Return, by a call's number, the unmade write that it mistook or was refused at."""
        meant = self.mistaken_steps()
        accounted_for = self.made | set(meant.values())
        for step, rows in self._rows.items():
            if rows and step not in accounted_for and (call := self.failed_try(step)):
                meant.setdefault(call, step)
        return meant

    def likeness(self, call_number: int, step_number: int) -> float:
        """Return the share of a step's arguments that a call has too."""
        wanted = self._steps[step_number - 1][1]
        return _share(wanted & self._calls[call_number][1], len(wanted))

    def repeats(self, call_number: int, step_number: int) -> bool:
        if (both := (call_number, step_number)) not in self._repeats:
            self._repeats[both] = self._calls[call_number] == self._steps[step_number - 1]
        return self._repeats[both]


def _existing_rows(call: ToolCalled) -> set[tuple[str, str]]:
    return {(change.table, change.key) for change in call.changes if change.before is not None}


def _tries(steps: set[_Leaves], calls: Sequence[ToolCalled]) -> dict[_Leaves, int]:
    """Return the number of the call that best tried each step; of equals, the last.

    A call is a try at the steps of which it has the largest share, if that is half or more. Steps
    that differ only in rare arguments are one kind to a call that has none of those.
    """
    having = defaultdict(list)
    for step in steps:
        for leaf in step:
            having[leaf].append(step)
    common = {leaf for leaf, holders in having.items() if len(holders) > _COMMON}
    kind_of = {step: (step & common, len(step)) for step in steps}
    kinds = set(kind_of.values())
    best: dict[Hashable, tuple[float, int]] = {}
    for call in calls:
        shares: dict[Hashable, float]
        if call.arguments is None:
            shares = dict.fromkeys(kinds, 0.5)
        else:
            given = frozenset(leaves(call.arguments))
            shares = {kind: _share(kind[0] & given, kind[1]) for kind in kinds}
            for step in {step for leaf in given - common for step in having.get(leaf, ())}:
                shares[step] = _share(step & given, len(step))
        largest = max(0.5, *shares.values())
        for tried, share in shares.items():
            if share == largest:
                best[tried] = max(best.get(tried, (0, 0)), (share, call.number))
    found = {step: [best[at] for at in (step, kind_of[step]) if at in best] for step in steps}
    return {step: max(tries)[1] for step, tries in found.items() if tries}


def _share(shared: Collection[object], wanted: int) -> float:
    return len(shared) / wanted if wanted else 1.0


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Hashable]]:
    """Every plain value that was given, with the path to it."""
    if isinstance(value, dict):
        for name, item in value.items():
            if type(item) is str:
                yield f"{path}.{name}", item
            else:
                yield from leaves(item, f"{path}.{name}")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from leaves(item, f"{path}[{index}]")
    elif value is not None:
        yield path, meaning(value)


def signature(tool: str, arguments: dict[str, Any] | None) -> tuple[str, _Leaves]:
    return tool, frozenset(leaves(arguments))
