"""Exports of LangSmith's runs and of Langfuse's observations, read as spans."""

from collections.abc import Iterable, Iterator
from typing import Any

from ledger.replay.formats.input_file import InputFile
from ledger.replay.formats.logs.bodies import langfuse_usage, read_usage, usage_in
from ledger.replay.formats.logs.loose_json import as_json, fields_of, first_of, listed
from ledger.replay.formats.logs.traces.conversations import SESSION, TraceFormat
from ledger.replay.formats.logs.traces.events import nanoseconds
from ledger.run.models.spans import Span, usage_attributes


class LangSmith(TraceFormat):
    name = "LangSmith's runs"

    def recognises(self, file: InputFile) -> bool:
        return "run_type" in next(_runs(file.document), {})

    def spans(self, document: object) -> Iterable[Span]:
        return map(_run_as_span, _runs(document))


class Langfuse(TraceFormat):
    name = "Langfuse's observations"

    def recognises(self, file: InputFile) -> bool:
        return {"trace_id", "start_time", "type"} <= next(_observations(file.document), {}).keys()

    def spans(self, document: object) -> Iterable[Span]:
        return map(_observation_as_span, _observations(document))


def _runs(document: object, parent: dict[str, Any] | None = None) -> Iterator[dict[str, Any]]:
    inherited = {"parent_run_id": parent["id"], "trace_id": parent["trace_id"]} if parent else {}
    for given in map(fields_of, listed(fields_of(document).get("runs", document))):
        yield (run := {"trace_id": given.get("id")} | inherited | given)
        yield from _runs(run.get("child_runs"), run)


def _run_as_span(run: dict[str, Any]) -> Span:
    metadata = fields_of(fields_of(run.get("extra")).get("metadata"))
    is_root = "parent_run_id" not in run and run["run_type"] == "chain"
    inputs, outputs = (as_json(run.get(side)) for side in ("inputs", "outputs"))
    match inputs:
        case {"input": only, **others} if run["run_type"] == "tool" and not others:
            inputs = only if isinstance(as_json(only), dict) else inputs
    match outputs:
        case {"output": only, **others} if run["run_type"] != "llm" and not others:
            outputs = only
    usage = usage_in(outputs) or usage_in(metadata) or read_usage(run)
    attributes = {
        "langsmith.span.kind": "agent" if is_root else run["run_type"],
        "ledger.span_name": run.get("name"),
        "ledger.error": run.get("error"),
        "input.value": inputs,
        "output.value": outputs,
        "llm.model_name": metadata.get("ls_model_name"),
        "llm.provider": metadata.get("ls_provider"),
        # A run's own `session_id` is its project.
        SESSION: first_of(metadata, "session_id", "thread_id", "conversation_id"),
        **usage_attributes(usage),
    }
    return _span(run, run.get("parent_run_id"), attributes, failed=bool(run.get("error")))


def _observations(document: object) -> Iterator[dict[str, Any]]:
    for given in map(fields_of, listed(fields_of(document).get("data", document))):
        trace = fields_of(given.get("trace")) | given
        for observation in listed(trace.get("observations", given)):
            yield {"session_id": trace.get("session_id")} | fields_of(observation)


def _observation_as_span(observation: dict[str, Any]) -> Span:
    # Langfuse keeps a span's own attributes here, but for the messages that it took from them.
    metadata = as_json(observation.get("metadata"))
    own = as_json(metadata.get("attributes")) if isinstance(metadata, dict) else None
    kept = {
        name: value
        for name, value in (own if isinstance(own, dict) else {}).items()
        if not any(part in name for part in ("usage", "token_count"))
    }
    kind = str(observation["type"]).lower()
    attributes = {
        "langfuse.observation.type": kind if kind not in ("span", "event") else None,
        "ledger.span_name": observation.get("name"),
        "ledger.error": observation.get("status_message"),
        "input.value": _unquoted(observation.get("input")),
        "output.value": _unquoted(observation.get("output")),
        "llm.model_name": first_of(observation, "model", "provided_model_name"),
        SESSION: observation["session_id"],
        **kept,
        **usage_attributes(langfuse_usage(first_of(observation, "usage_details", "usage"))),
    }
    parent, failed = observation.get("parent_observation_id"), observation.get("level") == "ERROR"
    return _span(observation, parent, attributes, failed=failed)


def _unquoted(value: Any) -> Any:
    """Return a value that was encoded as JSON text once more than it needed."""
    return inner if isinstance(inner := as_json(value), str) else value


def _span(given: dict[str, Any], parent: Any, attributes: dict[str, Any], *, failed: bool) -> Span:
    start = nanoseconds(given["start_time"])
    if "end_time" not in given and given.get("type") != "EVENT":
        failed, attributes["ledger.error"] = True, "it was interrupted"
    end = nanoseconds(given.get("end_time")) or start
    return Span(
        str(given["id"]), parent, "", start, end, attributes, failed, str(given["trace_id"])
    )
