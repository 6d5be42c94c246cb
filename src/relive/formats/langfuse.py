"""Langfuse's exports and API replies: a trace with its observations, a session, or observations alone."""

import json
from typing import Any

from relive.formats.spans import dialects
from relive.formats.spans.events import event_messages, events_in_payloads
from relive.formats.spans.exports import listed, present, required_id, time_of
from relive.formats.spans.mapping import to_span
from relive.formats.spans.raw import RawSpan
from relive.formats.spans.span import TRACE, OnError, Span, read_each
from relive.model.errors import FormatError
from relive.model.recording import Observation
from relive.values.decoding import first_of, from_json_text, from_payload, items, label, named, table
from relive.values.plain import check_depth

# What Langfuse adds to the metadata of a span that came by OTLP.
_TRANSPORT = ("attributes", "resourceAttributes", "scope")


def recognises(document: Any) -> bool:
    if type(document) is not dict:
        return False
    if type(data := document.get("data")) is list:
        return bool(data) and (_is_trace(data[0]) or _is_observation(data[0]))
    return _is_trace(document) or _is_observation(document) or type(document.get("trace")) is dict


def read_spans(document: Any, on_error: OnError = None) -> list[Span]:
    if type(document) is not dict:
        raise FormatError("not a Langfuse export; download a trace as JSON")
    check_depth(document, allowance=6)
    records: list[tuple[Any, dict[str, Any]]] = []
    is_page = bool(document.keys() & {"data", "traces"})
    for item in [*listed(document, "data"), *listed(document, "traces")] if is_page else [document]:
        if type(item) is not dict or _is_observation(item) or "traceId" in item:
            records.append((item, {}))
            continue
        trace = table(item.get("trace")) or item
        # A download lists the observations twice, and only those beside the trace have payloads.
        trace = trace | {"observations": listed(item, "observations") or listed(trace, "observations")}
        records += [
            (trace, trace),
            *((each, trace) for each in trace["observations"] if type(each) is not str),
        ]
    return read_each(records, lambda pair: _read(*pair), "record", on_error)


def _is_trace(value: Any) -> bool:
    if type(value) is not dict or "id" not in value:
        return False
    if "timestamp" in value and value.keys() & {"htmlPath", "bookmarked", "projectId", "project_id"}:
        return True
    return type(value.get("observations")) is list and "messages" not in value


def _is_observation(value: Any) -> bool:
    keys = value.keys() if type(value) is dict else set()
    return keys >= {"id", "type", "traceId", "startTime"} or keys >= {"id", "type", "trace_id", "start_time"}


def _read(record: Any, trace: dict[str, Any]) -> Span | None:
    return _trace(trace) if record is trace else _observation(record, trace)


def _trace(trace: dict[str, Any]) -> Span:
    trace_id = required_id(trace, "id")
    whole = Observation(
        trace_id, TRACE, label(trace.get("name")) or "", start_time=time_of(trace, "timestamp")
    )
    whole.input, whole.output = _payload(trace.get("input")), _payload(trace.get("output"))
    if events := events_in_payloads(whole.input, whole.output):
        whole.input, whole.output = (messages or None for messages in event_messages(events))
    lacking = f"trace {trace_id} names its observations by id alone; fetch it from /api/public/traces/ID"
    return Span(
        trace_id,
        whole,
        warnings=[lacking] if any(type(each) is str for each in trace["observations"]) else [],
        session_id=label(first_of(trace, "sessionId", "session_id")),
        user_id=label(first_of(trace, "userId", "user_id")),
        environment=label(trace.get("environment")),
        trace_tags=[tag for tag in items(trace.get("tags")) if type(tag) is str],
        trace_metadata=_own_metadata(trace),
    )


def _payload(value: Any) -> Any:
    """A download encodes the trace's own input and output twice."""
    return from_payload(from_payload(value))


def _own_metadata(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in named(record.get("metadata")).items() if key not in _TRANSPORT}


def _observation(record: Any, trace: dict[str, Any]) -> Span | None:
    own_id = required_id(record, "id")
    metadata = table(record.get("metadata"))
    attributes = named(metadata.get("attributes"))
    usage = table(first_of(record, "usageDetails", "usage_details")) or _older_usage(record)
    kind = record.get("type")
    if not (events := events_in_payloads(record.get("input"), record.get("output"))):
        attributes |= present({"input": record.get("input"), "output": _output(record)})
    attributes |= present(
        {
            dialects.EXPORTED_AS_PLAIN if kind == "SPAN" else "langfuse.observation.type": kind,
            "langfuse.observation.level": record.get("level"),
            "langfuse.observation.status_message": first_of(record, "statusMessage", "status_message"),
            "langfuse.observation.model.name": first_of(record, "model", "providedModelName"),
            "langfuse.observation.model.parameters": first_of(record, "modelParameters", "model_parameters"),
            "langfuse.observation.usage_details": usage,
            "langfuse.observation.metadata": _own_metadata(record),
            "langfuse.session.id": first_of(record, "sessionId", "session_id"),
            "langfuse.user.id": first_of(record, "userId", "user_id"),
            "langfuse.environment": record.get("environment"),
            "langfuse.trace.name": record.get("traceName"),
        }
    )
    return to_span(
        RawSpan(
            label(trace.get("id")) or required_id(record, "traceId", "trace_id"),
            own_id,
            label(first_of(record, "parentObservationId", "parent_observation_id")),
            label(record.get("name")) or "",
            time_of(record, "startTime", "start_time"),
            time_of(record, "endTime", "end_time"),
            attributes,
            events=events,
        )
    )


def _output(record: dict[str, Any]) -> Any:
    """The API parses payloads and a download does not. Where the input is parsed, the answer "1" is text."""
    output = record.get("output")
    is_parsed = record.get("type") == "TOOL" and type(record.get("input")) is dict
    looks_like_value = type(output) is str and from_payload(output) != from_json_text(output)
    return json.dumps(output) if is_parsed and looks_like_value else output


def _older_usage(record: dict[str, Any]) -> dict[str, Any]:
    usage = table(record.get("usage"))
    return {name: usage[name] for name in ("input", "output", "total") if usage.get(name)}
