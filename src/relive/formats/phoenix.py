"""Phoenix's spans, as its REST API and its client give them, or as the rows of its dataframe."""

from collections.abc import Iterator
from typing import Any

from relive.formats.spans import dialects, otlp
from relive.formats.spans.flattened import unflatten
from relive.formats.spans.mapping import to_span
from relive.formats.spans.records import filled, raw_span, rows_of
from relive.formats.spans.span import OnError, Span, read_each
from relive.values.decoding import named
from relive.values.plain import check_depth

_COLUMNS = frozenset({"name", "context.trace_id"})
_PREFIX = "attributes."
_KIND = "openinference.span.kind"
# These were sent as JSON, which Phoenix opens, and its API spreads over dotted keys.
_TABLES = ("tool.parameters", "metadata")


def recognises(document: Any) -> bool:
    if rows := rows_of(document, _COLUMNS):
        return _is_span(rows[0]) or ("next_cursor" in document and _is_otlp(rows[0]))
    return type(document) is dict and document.keys() == {"data", "next_cursor"}


def has_next_page(document: dict[str, Any]) -> bool | None:
    """None unless the document is a page of a list."""
    return bool(document["next_cursor"]) if "next_cursor" in document else None


def read_spans(document: Any, on_error: OnError = None) -> list[Span]:
    rows = rows_of(document, _COLUMNS)
    if rows and _is_otlp(rows[0]):
        return otlp.read_spans({"resourceSpans": [{"scopeSpans": [{"spans": rows}]}]}, on_error)
    check_depth(document, allowance=8)
    return read_each(rows, _read, "span", on_error)


def _is_span(row: Any) -> bool:
    context = row.get("context") if type(row) is dict else None
    return "trace_id" in context if type(context) is dict else type(row) is dict and "context.trace_id" in row


def _is_otlp(row: Any) -> bool:
    return type(row) is dict and row.keys() >= {"span_id", "start_time_unix_nano"}


def _read(row: Any) -> Span | None:
    record = filled(row)
    given = named(record.get("attributes"))
    given |= {key.removeprefix(_PREFIX): cell for key, cell in record.items() if key.startswith(_PREFIX)}
    attributes = dict(pair for key, value in given.items() for pair in _flattened(key, value))
    for name in _TABLES:
        spread = [key for key in attributes if key.startswith(f"{name}.")]
        if spread and name not in attributes:
            attributes[name] = unflatten({key[len(name) + 1 :]: attributes.pop(key) for key in spread})
    if "span_kind" in record:
        attributes.setdefault(_KIND, record["span_kind"])
    if span := to_span(raw_span(record, attributes)):
        span.needs_parent = span.observation.parent_id is not None
    return span


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Attributes as they were sent. Phoenix nests them by the dots in their keys."""
    if type(value) is dict and value and key not in _TABLES:
        parts: Any = value.items()
    elif type(value) is list and value and f"{key}.".startswith(tuple(dialects.FLATTENED)):
        parts = enumerate(value)
    else:
        yield key, value
        return
    for name, part in parts:
        yield from _flattened(f"{key}.{name}", part)
