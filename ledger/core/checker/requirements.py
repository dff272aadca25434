"""What a task requires besides its end state: rules on the way, answers, and limits."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ledger.core.checker.closing_line import closing_line_findings
from ledger.core.checker.meaning import DEFAULT_COMPARISON, field_meaning
from ledger.core.checker.phrases import texts_that_count, unsaid
from ledger.core.events import CLAIMS_QUESTION, Finding, ToolCalled, TrialEnded
from ledger.core.rows import Change
from ledger.core.task import Action, Comparison, Task
from ledger.core.trial import Trial

_LIMITS = {
    "turn_limit": "it did not finish within the limit on turns",
    "call_limit": "it did not finish within the limit on calls",
    "context_overflow": "the conversation outgrew the model's context",
    "error_limit": "it did not finish within the limit on refused calls",
    "agent_error": "the agent broke the rules of the conversation",
    "user_error": "the user broke the rules of the conversation",
}


def rule_findings(task: Task, calls: Sequence[ToolCalled]) -> Iterator[Finding]:
    """The first breach of each rule, even if it was undone later."""
    for rule in task.rules:
        actions = [action for action in (rule.never, rule.until) if action]
        # Most calls are reads, which match only an action that asks nothing of rows.
        reads = {action.tool for action in actions if not _concerns_rows(action)}
        for call in calls:
            if not call.changes and (call.error or not (call.tool in reads or None in reads)):
                continue
            if rule.until is not None and _matches(task, rule.until, call):
                break
            if _matches(task, rule.never, call):
                change = next(_matching_changes(task, rule.never, call), None)
                table, key = (change.table, change.key) if change else (None, None)
                yield Finding("rule", table, key, call=call.number, note=rule.text)
                break


def assertion_findings(task: Task, trial: Trial, uncounted: Sequence[Finding]) -> Iterator[Finding]:
    """Yield each assertion that fails. It names a step or a call only if nothing else differs."""
    leads = {(f.call, f.omitted) for f in uncounted}
    call, omitted = leads.pop() if len(leads) == 1 else (None, None)
    for assertion in task.assertions:
        if not trial.asserted.get(assertion.text, assertion.holds_at_start and not trial.calls):
            name, note = assertion.name, assertion.text
            if assertion.kind == "rule":
                yield Finding("rule", expected="done", actual=name, note=note)
            else:
                yield Finding("missing", field=name, call=call, omitted=omitted, note=note)


def answer_findings(task: Task, trial: Trial) -> Iterator[Finding]:
    for phrase in unsaid(task, texts_that_count(task, trial)):
        yield Finding("answer", expected=phrase, note="no reply to the user contains it")
    yield from closing_line_findings(task.closing_line, trial.replies)
    answers = {event.question: event for event in trial.judged}
    for question in task.questions:
        judged = answers.get(question.text)
        if judged is not None and judged.answer != question.required:
            note = f"{question.text} {judged.reason}".strip()
            yield Finding("answer", expected=question.required, actual=judged.answer, note=note)
    if (claims := answers.get(CLAIMS_QUESTION)) and not (claims.answer or claims.advisory):
        note = f"the rows do not bear out what the agent said, says the judge: {claims.reason}"
        yield Finding("answer", field="claims", expected=True, actual=False, note=note)


def limit_findings(ended: TrialEnded) -> Iterator[Finding]:
    if ended.reason in _LIMITS:
        yield Finding("rule", expected="finished", actual=ended.reason, note=_LIMITS[ended.reason])


def _matches(task: Task, action: Action, call: ToolCalled) -> bool:
    if action.tool not in (None, call.tool):
        return False
    if action.arguments and not _has(call.arguments, action.arguments):
        return False
    return not _concerns_rows(action) or any(_matching_changes(task, action, call))


def _concerns_rows(action: Action) -> bool:
    return bool(action.table or action.where or action.unless)


def _matching_changes(task: Task, action: Action, call: ToolCalled) -> Iterator[Change]:
    for change in call.changes if _concerns_rows(action) else ():
        if action.table not in (None, change.table):
            continue
        how = task.tables.get(change.table, DEFAULT_COMPARISON)
        rows = [row for row in (change.before, change.after) if row is not None]
        # With no table named, `unless` speaks only of rows that have its fields.
        exempt = bool(action.unless) and all(
            _has(row, action.unless, how)
            or (not action.table and not action.unless.keys() <= row.keys())
            for row in rows
        )
        if not exempt and any(_has(row, action.where, how) for row in rows):
            yield change


def _has(
    row: Mapping[str, Any] | None, values: Mapping[str, Any], how: Comparison = DEFAULT_COMPARISON
) -> bool:
    return all(
        row is not None
        and field in row
        and field_meaning(field, row[field], how) == field_meaning(field, value, how)
        for field, value in values.items()
    )
