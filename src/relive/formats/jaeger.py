"""Jaeger's JSON: what its UI downloads, and the replies of its query API."""

from typing import Any

from relive.data import times
from relive.data.errors import FormatError
from relive.formats.spans import otlp
from relive.formats.spans.exports import listed, required_id
from relive.formats.spans.mapping import to_span
from relive.formats.spans.raw import RawSpan
from relive.formats.spans.span import OnError, Span, read_each, report
from relive.values.decoding import label, table
from relive.values.plain import check_depth

_TRACE_ID_DIGITS, _SPAN_ID_DIGITS = 32, 16


def recognises(document: Any) -> bool:
    if type(document) is not dict:
        return False
    return otlp.recognises(document.get("result")) or any(map(_is_trace, _traces(document)[:1]))


def read_spans(document: Any, on_error: OnError = None) -> list[Span]:
    # The third version of the API answers in OTLP.
    if otlp.recognises(document.get("result")):
        return otlp.read_spans(document["result"], on_error)
    check_depth(document, allowance=8)
    traces = _traces(document)
    if not all(map(_is_trace, traces)):
        raise FormatError("each of data must be a trace with its spans; download the traces again")
    pairs = [(span, trace) for trace in traces for span in trace["spans"]]
    spans = read_each(pairs, lambda pair: _read(*pair), "span", on_error)
    for failure in listed(document, "errors"):
        report(FormatError(f"Jaeger reported: {table(failure).get('msg', failure)}; ask it again"), on_error)
    return spans


def _traces(document: dict[str, Any]) -> list[Any]:
    return document["data"] if type(document.get("data")) is list else [document]


def _is_trace(value: Any) -> bool:
    return type(value) is dict and "traceID" in value and type(value.get("spans")) is list


def _read(span: Any, trace: dict[str, Any]) -> Span | None:
    span_id = _hex(required_id(span, "spanID"), _SPAN_ID_DIGITS)
    trace_id = _hex(label(span.get("traceID")) or required_id(trace, "traceID"), _TRACE_ID_DIGITS)
    attributes = _pairs(span, "tags")
    process = table(span.get("process") or table(trace.get("processes")).get(str(span.get("processID"))))
    start, duration = _microseconds(span, "startTime"), _microseconds(span, "duration")
    return to_span(
        RawSpan(
            trace_id,
            span_id,
            _parent(span, trace_id),
            label(span.get("operationName")) or "",
            times.from_nanos(start * 1000) if start else None,
            times.from_nanos((start + duration) * 1000) if start else None,
            attributes,
            resource=_pairs(process, "tags"),
            events=[_event(log) for log in listed(span, "logs")],
            error=_take_error(attributes),
        )
    )


def _hex(text: str, digits: int) -> str:
    """Jaeger may leave out leading zeros."""
    return text.lower().zfill(digits)


def _microseconds(span: dict[str, Any], key: str) -> int:
    try:
        return int(span.get(key) or 0)
    except (ValueError, TypeError, OverflowError):
        raise FormatError(f"{key} must count microseconds, not be {str(span[key])[:40]!r}") from None


def _pairs(holder: dict[str, Any], key: str) -> dict[str, Any]:
    return {required_id(pair, "key"): pair.get("value") for pair in listed(holder, key)}


def _parent(span: dict[str, Any], trace_id: str) -> str | None:
    """A link, which is a FOLLOWS_FROM reference, is no parent."""
    parents = [
        reference.get("spanID")
        for reference in map(table, listed(span, "references"))
        if reference.get("refType") == "CHILD_OF"
        and _hex(str(reference.get("traceID", trace_id)), _TRACE_ID_DIGITS) == trace_id
    ]
    parent = label(parents[0] if parents else span.get("parentSpanID"))
    return _hex(parent, _SPAN_ID_DIGITS) if parent and parent.strip("0") else None


def _event(log: Any) -> tuple[str, dict[str, Any]]:
    fields = _pairs(table(log), "fields")
    return str(fields.pop("event", "")), fields


def _take_error(tags: dict[str, Any]) -> str | None:
    """A span's status travels as tags."""
    flag, code = tags.pop("error", None), tags.pop("otel.status_code", None)
    message = label(tags.pop("otel.status_description", None)) or ""
    return message if flag in (True, "true") or code == "ERROR" else None
