"""Grafana Tempo's replies and downloads, which hold OTLP JSON under other keys."""

from typing import Any

from relive.formats.spans import otlp
from relive.formats.spans.span import OnError, Span
from relive.values.decoding import first_of, label

_GROUPS = ("batches", "resourceSpans")


def recognises(document: Any) -> bool:
    groups = _groups(document)
    return type(groups) is list and any(
        type(group) is dict and group.keys() & {"scopeSpans", "instrumentationLibrarySpans"}
        for group in groups
    )


def read_spans(document: Any, on_error: OnError = None) -> list[Span]:
    spans = otlp.read_spans({"resourceSpans": _groups(document)}, on_error)
    if document.get("status") in ("PARTIAL", 1):
        reason = label(document.get("message")) or "it is too large"
        for span in spans:
            span.warnings = [*span.warnings, f"Tempo gave only a part of trace {span.trace_id}: {reason}"]
    return spans


def _groups(document: Any) -> Any:
    """The second version of the API wraps them in `trace`."""
    trace = document.get("trace", document) if type(document) is dict else None
    return first_of(trace, *_GROUPS) if type(trace) is dict else None
