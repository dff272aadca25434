"""A cause, its kinds in words, and the command that would test each."""

from collections.abc import Sequence
from typing import Any, Literal

from ledger.core.events import Evidence, Party
from ledger.support.values import Record

VERSION = 3
"""Of the rules. Raise it when they change: read models then work every cause out again."""

CauseKind = Literal[
    "wrong_choice", "never_looked_up", "made_up", "wrong_number", "user_misled", "unwanted_write",
    "repeated", "wrong_order", "gave_up", "malformed_call", "handed_off", "never_made",
    "user_puzzled", "wrong_answer", "looped", "cut_off", "cut_short", "strict_task",
    "task_corrected", "broke_guard", "reference_breaks_guard", "undetermined",
]  # fmt: skip

LABELS: dict[CauseKind, str] = {
    "wrong_choice": "sent another value than the reference",
    "never_looked_up": "was never shown the required value",
    "made_up": "sent an id that nothing had shown it",
    "wrong_number": "sent another number than the reference",
    "user_misled": "the user gave another value than their brief",
    "unwanted_write": "made a change that the task does not allow",
    "repeated": "made the same change twice",
    "wrong_order": "made a call too early",
    "gave_up": "a tool refused a required step",
    "malformed_call": "sent a call that could not be read",
    "handed_off": "handed off with a required step not made",
    "never_made": "never made a required step",
    "user_puzzled": "the scripted user did not understand a question",
    "wrong_answer": "did not tell the user what is required",
    "looped": "went round in a loop until a limit",
    "cut_off": "a reply was cut off",
    "cut_short": "a limit or a broken rule of the conversation ended it",
    "strict_task": "only the ids of new rows differ",
    "task_corrected": "the task has since been corrected",
    "broke_guard": "broke a guard",
    "reference_breaks_guard": "the reference breaks a guard",
    "undetermined": "undetermined",
}

SET_APART = ("task_corrected", "reference_breaks_guard")
"""Failures of these kinds say little of the agent, since their task is in doubt."""


class Cause(Record, frozen=True):
    """What the log proves about why a trial failed. It has no bearing on the verdict."""

    kind: CauseKind
    text: str
    message: int | None = None
    """Where the trial was first seen to be off course."""
    party: Party | None = None
    """Named only where the log's structure shows it."""
    evidence: Sequence[Evidence] = ()
    call: int | None = None
    tool: str | None = None
    argument: str | None = None
    sent: Any = None
    required: Any = None
    """The two values of that argument."""
    clause: str | None = None
    """The reason of a guard that was broken. Values that differ between trials are left out."""


def command_to_test(kind: CauseKind, trial: str, run: str, *, has_tools: bool) -> str | None:
    """Return a command that would test a cause of this kind, if there is one."""
    if kind == "task_corrected":
        return f"ledger regrade --run {run[:8]} --dry-run"
    if kind == "reference_breaks_guard":
        return None
    about_words = ("wrong_answer", "looped", "cut_off", "cut_short", "user_puzzled", "undetermined")
    return f"ledger bisect {trial[:8]}" if has_tools and kind not in about_words else None
