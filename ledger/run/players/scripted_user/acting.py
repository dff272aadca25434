"""The steps that only the user can take, when the agent asks for them."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from ledger.core.events import Call, UserActed
from ledger.core.suite import ToolSchema
from ledger.core.task import Task
from ledger.core.trial import Trial
from ledger.run.players.scripted_user.questions import clauses
from ledger.run.players.scripted_user.vocabulary import ideas
from ledger.support.values import to_text

_WANTS = re.compile(
    r"\b(?:please|(?<!no )(?<!n't )(?<!not )needs?|must|have to|once you|could you|can you)\b"
)
_AGAIN = re.compile(r"\b(?:try|do)(?: it| that| this)? (?:again|once more)|\bretry\b", re.I)


def act(task: Task, trial: Trial, tools: Sequence[ToolSchema]) -> UserActed | None:
    """Return the user's calls of tools that the agent asked for: planned, or with no values."""
    message = trial.turns[-1].text.replace("_", " ")
    made = Counter(call.tool for call in trial.calls if call.by == "user")
    planned = {step.tool for step in task.reference if step.by == "user"}
    calls = {
        tool.name: Call(f"user_{len(trial.calls) + 1}_{tool.name}", tool.name, "{}")
        for tool in tools
        if tool.name not in {*planned, *made} and not tool.parameters.get("required")
        if _is_requested(tool.name, message)
    }
    repeated = [*made][-1:] if _AGAIN.search(message) else []
    for number, step in enumerate(task.reference, 1):
        if step.by == "user" and (
            step.tool in repeated
            or _is_named(step.tool, message)
            or _is_requested(step.tool, message)
        ):
            made[step.tool] -= 1
            if made[step.tool] >= -1:
                # The next step with that tool; asked once too often, the last again.
                calls[step.tool] = Call(f"user_{number}", step.tool, to_text(step.arguments))
    return UserActed(tuple(calls.values())) if calls else None


def is_about(tool: str, text: str) -> bool:
    """Return whether a text has every word of a tool's name, in any order and form."""
    heard = frozenset().union(*ideas(text))
    return all(word & heard for word in ideas(tool.casefold().replace("_", " ")) if word)


def _is_named(tool: str, message: str) -> bool:
    name, text = tool.casefold().replace("_", " "), message.casefold()
    return name in text and bool(re.search(rf"\b{re.escape(name)}\b", text))


@lru_cache(maxsize=1024)
def _is_requested(tool: str, message: str) -> bool:
    said = list(clauses(message, ()))
    if any(clause.asks and is_about(tool, clause.text) for clause in said):
        return True
    # As in "Your consent has lapsed. Please renew it."
    verb = tool.split("_")[0]
    wants = any(_WANTS.search(clause.text) and is_about(verb, clause.text) for clause in said)
    return wants and is_about(tool, message.casefold())
