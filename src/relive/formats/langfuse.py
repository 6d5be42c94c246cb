"""Langfuse's exports and API replies: a trace with its observations, a session, or observations alone."""

import json
from collections.abc import Container
from typing import Any

from relive.data.errors import FormatError
from relive.data.recording import Observation
from relive.formats.spans import dialects
from relive.formats.spans.events import event_messages, events_in_payloads
from relive.formats.spans.exports import listed, present, required_id, time_of, unread_fields
from relive.formats.spans.mapping import to_span
from relive.formats.spans.markers import is_marker
from relive.formats.spans.raw import RawSpan
from relive.formats.spans.span import TRACE, OnError, Span, read_each
from relive.values.decoding import first_of, from_json_text, from_payload, items, label, named, table
from relive.values.plain import check_depth

CUT_LENGTH = 200
"""The API for observations cuts each value in their metadata to this length, unless it is told not to."""

# What Langfuse adds to the metadata of a span that came by OTLP.
_TRANSPORT = ("attributes", "resourceAttributes", "scope")
_PAYLOAD_KEYS = frozenset({*dialects.INPUT, *dialects.TOOL_ARGUMENTS, *dialects.TOOL_ANSWER})
_KNOWN_FIELDS = {
    # These are read.
    *("id", "trace_id", "parent_observation_id", "type", "name", "start_time", "end_time", "level"),
    *("status_message", "input", "output", "metadata", "model", "provided_model_name", "model_parameters"),
    *("usage", "usage_details", "provided_usage_details", "session_id", "user_id", "environment"),
    *("trace_name", "tags", "trace_tags"),
    # Langfuse derives these, or keeps them for itself.
    *("project_id", "created_at", "updated_at", "completion_start_time", "latency", "time_to_first_token"),
    *("is_root_observation", "model_id", "internal_model_id", "internal_model", "input_price"),
    *("output_price", "total_price", "cost_details", "provided_cost_details", "input_cost", "output_cost"),
    *("total_cost", "calculated_input_cost", "calculated_output_cost", "calculated_total_cost"),
    *("usage_pricing_tier_id", "usage_pricing_tier_name", "unit", "prompt_tokens", "completion_tokens"),
    *("total_tokens", "input_usage", "output_usage", "total_usage", "tool_calls", "tool_call_names"),
}
_NO_PAYLOADS = (
    "the export has no inputs or outputs; fetch it with `relive pull`, or ask the API for "
    "fields=basic,io,metadata,model,usage"
)


def recognises(document: Any) -> bool:
    if type(document) is not dict:
        return False
    if type(data := document.get("data")) is list:
        return _is_trace(data[0]) or _is_observation(data[0]) if data else type(document.get("meta")) is dict
    return (
        _is_trace(document)
        or _is_observation(document)
        or _is_download(document)
        or type(document.get("trace")) is dict
    )


def has_next_page(document: dict[str, Any]) -> bool | None:
    """None unless the document is a page of a list."""
    if type(document.get("data")) is not list:
        return None
    meta = table(document.get("meta"))
    page, pages = meta.get("page"), first_of(meta, "totalPages", "total_pages")
    return page < pages if type(page) is int and type(pages) is int else bool(meta.get("cursor"))


def read_spans(document: Any, on_error: OnError = None, *, whole_keys: Container[str] = ()) -> list[Span]:
    """`whole_keys` are those that the request named in `expandMetadata`."""
    if type(document) is not dict:
        raise FormatError("not a Langfuse export; download a trace as JSON")
    check_depth(document, allowance=6)
    if _is_download(document):
        listing = document["observations"]
    elif document.keys() & {"data", "traces"}:
        listing = [*listed(document, "data"), *listed(document, "traces")]
    else:
        listing = [document]
    records: list[tuple[Any, dict[str, Any]]] = []
    for item in listing:
        if type(item) is not dict or _is_observation(item) or "traceId" in item:
            records.append((item, {}))
            continue
        trace = table(item.get("trace")) or item
        # An older download lists the observations twice, and only those beside the trace have payloads.
        trace = trace | {"observations": listed(item, "observations") or listed(trace, "observations")}
        records += [
            (trace, trace),
            *((each, trace) for each in trace["observations"] if type(each) is not str),
        ]
    # Only the pages that are counted by number have whole metadata.
    may_be_cut = "data" in document and "page" not in table(document.get("meta"))
    spans = read_each(
        records, lambda pair: _read(*pair, whole_keys if may_be_cut else None), "record", on_error
    )
    if listing != [document] and all(_lacks_payloads(record) for record, _ in records):
        for span in spans:
            span.warnings = [_NO_PAYLOADS, *span.warnings]
    _keep_scores(document.get("scores"), spans)
    return spans


def cut_keys(record: dict[str, Any]) -> list[str]:
    """The keys of an observation's metadata whose values may have been cut."""
    values = named(record.get("metadata")).items()
    sized = ((key, value) for key, value in values if type(value) is str and len(value) == CUT_LENGTH)
    # JSON that ends as it should is whole.
    return [key for key, value in sized if from_payload(value) is value]


def _is_download(value: dict[str, Any]) -> bool:
    """Since Langfuse 4 a trace is nothing but its observations."""
    observations = value.get("observations")
    is_bare = type(observations) is list and not value.keys() & {"id", "trace"}
    return is_bare and any(map(_is_observation, value["observations"]))


def _lacks_payloads(record: Any) -> bool:
    return _is_observation(record) and not record.keys() & {"input", "output"}


def _keep_scores(scores: Any, spans: list[Span]) -> None:
    kept = [
        present({key: score.get(key) for key in ("name", "value", "stringValue", "comment", "observationId")})
        for score in items(scores)
        if type(score) is dict
    ]
    if kept and spans:
        spans[0].trace_metadata = {"scores": kept} | spans[0].trace_metadata


def _is_trace(value: Any) -> bool:
    if type(value) is not dict or "id" not in value:
        return False
    if "timestamp" in value and value.keys() & {"htmlPath", "bookmarked", "projectId", "project_id"}:
        return True
    return type(value.get("observations")) is list and "messages" not in value


def _is_observation(value: Any) -> bool:
    keys = value.keys() if type(value) is dict else set()
    return keys >= {"id", "type", "traceId", "startTime"} or keys >= {"id", "type", "trace_id", "start_time"}


def _read(record: Any, trace: dict[str, Any], whole_keys: Container[str] | None) -> Span | None:
    """With no `whole_keys`, nothing was cut."""
    if record is trace:
        return _trace(trace)
    required_id(record, "id")
    metadata = named(record.get("metadata"))
    # A part of an answer must not be served as the answer.
    cut = [] if whole_keys is None else [key for key in cut_keys(record) if key not in whole_keys]
    cut = [key for key in cut if _holds_payload(key)]
    span = _observation(record, trace, {key: value for key, value in metadata.items() if key not in cut})
    if span and span.observation.parent_id:
        span.needs_parent = first_of(record, "isRootObservation", "is_root_observation") is False
    if span and cut:
        span.warnings = [
            *span.warnings,
            f"Langfuse cut the metadata {', '.join(cut)} short; fetch the session with `relive pull`, or "
            "name those keys in expandMetadata",
        ]
    return span


def _holds_payload(key: str) -> bool:
    return key == "attributes" or (key.startswith("attributes.") and key.partition(".")[2] in _PAYLOAD_KEYS)


def _trace(trace: dict[str, Any]) -> Span:
    trace_id = required_id(trace, "id")
    whole = Observation(
        trace_id, TRACE, label(trace.get("name")) or "", start_time=time_of(trace, "timestamp")
    )
    whole.input, whole.output = _payload(trace.get("input")), _payload(trace.get("output"))
    if events := events_in_payloads(whole.input, whole.output):
        whole.input, whole.output = (messages or None for messages in event_messages(events))
    lacking = f"trace {trace_id} names its observations by id alone; fetch it with `relive pull`"
    return Span(
        trace_id,
        whole,
        warnings=[lacking] if any(type(each) is str for each in trace["observations"]) else [],
        session_id=label(first_of(trace, "sessionId", "session_id")),
        user_id=label(first_of(trace, "userId", "user_id")),
        environment=label(trace.get("environment")),
        trace_tags=[tag for tag in items(trace.get("tags")) if type(tag) is str],
        trace_metadata=_own_metadata(named(trace.get("metadata"))),
    )


def _payload(value: Any) -> Any:
    """A download encodes the trace's own input and output twice."""
    return None if is_marker(value := from_payload(from_payload(value))) else value


def _own_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in metadata.items() if key.partition(".")[0] not in _TRANSPORT}


def _under(metadata: dict[str, Any], name: str) -> dict[str, Any]:
    """A table in the metadata. Langfuse 4 and its table exports spread it over dotted keys."""
    spread = {key.partition(".")[2]: value for key, value in metadata.items() if key.startswith(f"{name}.")}
    return named(metadata.get(name)) | spread


def _observation(record: dict[str, Any], trace: dict[str, Any], metadata: dict[str, Any]) -> Span | None:
    attributes, own = _under(metadata, "attributes"), _own_metadata(metadata)
    if unread := unread_fields(record, _KNOWN_FIELDS):
        own["langfuse"] = unread
    kind = record.get("type")
    if not (events := events_in_payloads(record.get("input"), record.get("output"))):
        attributes |= present({"input": record.get("input"), "output": _output(record)})
    attributes |= present(
        {
            dialects.EXPORTED_AS_PLAIN if kind == "SPAN" else "langfuse.observation.type": kind,
            "langfuse.observation.level": record.get("level"),
            "langfuse.observation.status_message": first_of(record, "statusMessage", "status_message"),
            "langfuse.observation.model.name": first_of(
                record, "model", "providedModelName", "provided_model_name"
            ),
            "langfuse.observation.model.parameters": first_of(record, "modelParameters", "model_parameters"),
            "langfuse.observation.usage_details": _usage(record),
            "langfuse.observation.metadata": own,
            "langfuse.session.id": first_of(record, "sessionId", "session_id"),
            "langfuse.user.id": first_of(record, "userId", "user_id"),
            "langfuse.environment": record.get("environment"),
            "langfuse.trace.name": first_of(record, "traceName", "trace_name"),
            "langfuse.trace.tags": first_of(record, "tags", "traceTags", "trace_tags"),
            "tool_call.id": own.get("tool_call_id") if kind == "TOOL" else None,
        }
    )
    return to_span(
        RawSpan(
            label(trace.get("id")) or required_id(record, "traceId", "trace_id"),
            required_id(record, "id"),
            label(first_of(record, "parentObservationId", "parent_observation_id")),
            label(record.get("name")) or "",
            time_of(record, "startTime", "start_time"),
            time_of(record, "endTime", "end_time"),
            attributes,
            resource=_under(metadata, "resourceAttributes"),
            events=events,
        )
    )


def _output(record: dict[str, Any]) -> Any:
    """The API parses payloads and a download does not. Where the input is parsed, the answer "1" is text."""
    output = record.get("output")
    is_parsed = record.get("type") == "TOOL" and type(record.get("input")) is dict
    looks_like_value = type(output) is str and from_payload(output) != from_json_text(output)
    return json.dumps(output) if is_parsed and looks_like_value else output


def _usage(record: dict[str, Any]) -> dict[str, Any]:
    for key in ("usageDetails", "usage_details", "providedUsageDetails", "provided_usage_details"):
        if details := table(record.get(key)):
            return details
    usage = table(record.get("usage"))
    return {name: usage[name] for name in ("input", "output", "total") if usage.get(name)}
