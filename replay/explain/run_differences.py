"""How two runs differ, in words: their set-up, and their causes."""

from collections.abc import Iterator, Mapping

from msgspec import to_builtins

from ledger.projections.analysis.differences import Differences
from ledger.projections.causes.kinds import LABELS
from ledger.replay.wording import shown
from ledger.settings.declared import Settings

# A run that names no API is stored with this one.
_USUAL = to_builtins(Settings()) | {"api": "chat", "stop_early": False, "constrain": False}


def difference_texts(found: Differences) -> Iterator[str]:
    if edited := found.edited_tasks:
        yield f"tasks edited: {', '.join(edited)}"
    for each in found.settings:
        # An import stores few settings, and one that it lacks is no change from the default.
        usual = _USUAL.get(each.setting.rpartition(".")[2])
        if usual is None or (each.baseline, each.run) not in ((None, usual), (usual, None)):
            yield f"{each.setting}: {shown(each.baseline)} -> {shown(each.run)}"
    for domain, tools in found.tools.items():
        yield from (f"{domain} tools {how}: {', '.join(n)}" for how, n in tools.items() if n)
    for domain, lines in found.prompts.items():
        yield from (f"{domain} prompt {line}" for line in lines)


def moved_causes(
    before: Mapping[str, float], after: Mapping[str, float]
) -> list[tuple[str, float, float]]:
    """Return each cause whose share of trials moved, with both shares, the largest move first."""
    shares = ((label, before.get(kind, 0), after.get(kind, 0)) for kind, label in LABELS.items())
    return sorted((s for s in shares if s[1] != s[2]), key=lambda s: -abs(s[2] - s[1]))
