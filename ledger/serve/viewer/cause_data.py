"""A trial's cause and a judge's opinion for the page, with each quote placed at its event."""

from typing import Any

from msgspec.structs import asdict

from ledger.core.events import CauseJudged, Evidence, ToolCalled
from ledger.core.transcript import Transcript
from ledger.projections.causes.kinds import LABELS, Cause, command_to_test
from ledger.replay.stored_trial import StoredTrial
from ledger.replay.wording import call_text, shown

Data = dict[str, Any]

# Stands in for an argument, so that its place in a call's text can be read off.
_MARK = "\ue000"


def cause(stored: StoredTrial, transcript: Transcript) -> Data | None:
    if (found := stored.cause) is None:
        return None
    started, sides = stored.trial.started, {"wrong": found.sent, "required": found.required}
    has_tools = started.start_digest is not None
    return {
        **_placed(found, transcript),
        "label": LABELS[found.kind],
        "remedy": command_to_test(found.kind, stored.trial.id, started.run, has_tools=has_tools),
        "values": {side: shown(value, 60) for side, value in sides.items() if value is not None},
    }


def opinion(stored: StoredTrial, transcript: Transcript) -> Data | None:
    return _placed(stored.opinion, transcript) if stored.opinion else None


def _placed(found: Cause | CauseJudged, transcript: Transcript) -> Data:
    call = found.call if isinstance(found, Cause) else None
    is_at_call = call and transcript.asked_in[call] == found.message
    return asdict(found) | {
        "version": _version(transcript, found.message, call if is_at_call else None),
        "evidence": [_quoted(item, transcript) for item in found.evidence],
    }


def _version(transcript: Transcript, message: int | None, call: int | None) -> int | None:
    """Return the event that shows a message. A turn that has only calls is shown as those."""
    entry = transcript.messages.get(message or 0)
    if call is None and entry and not entry.text:
        call = next((n for n, asked in transcript.asked_in.items() if asked == message), None)
    shown = transcript.result_of[call] if call else entry
    return shown.version if shown else None


def _quoted(item: Evidence, transcript: Transcript) -> Data:
    entry = transcript.messages.get(item.message or 0)
    part = "call" if item.call else "result" if entry and entry.call else "text"
    call = transcript.result_of[item.call].call if item.call else None
    return asdict(item) | {
        "version": _version(transcript, item.message, item.call),
        "part": part,
        "value": item.span and item.quote[slice(*item.span)],
        "around": call and item.path and _around_argument(call, item.path),
    }


def _around_argument(call: ToolCalled, path: str) -> list[str]:
    """Return a call's text before and after the argument at a path."""

    def marked(value: Any, at: str) -> Any:
        if isinstance(value, dict):
            return {k: marked(v, f"{at}.{k}" if at else k) for k, v in value.items()}
        if isinstance(value, list):
            return [marked(item, f"{at}[{index}]") for index, item in enumerate(value)]
        return _MARK if at == path else value

    return call_text(call.tool, marked(call.arguments, ""), None).split(f'"{_MARK}"', 1)
