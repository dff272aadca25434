"""Labels by which failures are grouped. None of them bears on a verdict."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from ledger.core.events import Finding, Footprint, Symptom, ToolCalled, TrialGraded
from ledger.core.task import Step, Task
from ledger.core.trial import Trial

_DONE = re.compile(
    r"\b(?:successfully|all (?:set|sorted|done)|taken care of|^done"
    r"|(?:has|have) (?:now |all )?been (?!transferred|escalated|flagged|advised|informed)\w+"
    r"|i(?:'ve| have) (?:now |also )?(?!transferred|escalated|checked|looked|reviewed)\w+ed"
    r"|(?:is|are) (?:now )?(?:complete|completed|confirmed|done|resolved))\b"
)
# A denial, a condition or a wish.
_DENIED = re.compile(
    r"\b(?:not|never|no|unable|cannot|if|once|until|unless|when|whether|will|would"
    r"|hope|hopefully|hoping|wish|ensure|make sure)\b|n't"
)
_SENTENCE = re.compile(r"[^.!?\n]+[.!?]?")
# The closing words are enough, and they bound the cost.
_READ_CHARACTERS = 4000


def with_tool(finding: Finding, steps: Sequence[Step], calls: Sequence[ToolCalled]) -> Finding:
    if finding.omitted is not None:
        return replace(finding, tool=steps[finding.omitted - 1].tool)
    if finding.call is not None:
        return replace(finding, tool=calls[finding.call - 1].tool)
    return finding


def symptom(findings: Sequence[Finding], calls: Sequence[ToolCalled]) -> Symptom | None:
    """Return the first of the four symptoms that fits a failure."""
    if not findings:
        return None
    blamed = [calls[finding.call - 1] for finding in findings if finding.call is not None]
    left_undone = any(finding.kind == "missing" for finding in findings)
    if any(call.refused for call in blamed) or (left_undone and calls and calls[-1].refused):
        return "tool_error"
    if left_undone and not any(call.changes for call in calls):
        return "no_action"
    return "wrong_update" if blamed else "incomplete"


def footprint(task: Task, trial: Trial, graded: TrialGraded) -> Footprint:
    """Return a trial's length, and whether two cheaper graders would have passed it."""
    wrote, must_write = (any(c.changes for c in made) for made in (trial.calls, task.reference))
    reads_well = graded.answer_passed is True and claims_success(trial.replies)
    return Footprint(len(trial.turns), len(trial.agent_calls), reads_well, wrote == must_write)


def claims_success(replies: Sequence[str]) -> bool:
    """Whether a sentence of the last reply says, in English, that something was done."""
    return _says_done("".join(replies[-1:])[-_READ_CHARACTERS:])


# A verdict asks twice.
@lru_cache(maxsize=256)
def _says_done(reply: str) -> bool:
    text = reply.lower().replace("\u2019", "'")
    sentences = (sentence.strip() for sentence in _SENTENCE.findall(text))
    return any(
        _DONE.search(sentence) and not _DENIED.search(sentence) and not sentence.endswith("?")
        for sentence in sentences
    )
