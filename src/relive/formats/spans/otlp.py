"""OpenTelemetry's trace export request, in JSON and in protobuf."""

import base64
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Literal

from relive.data import times
from relive.data.errors import FormatError
from relive.data.limits import MAX_DEPTH, TOO_DEEP, LimitError
from relive.formats.spans.exports import snake_case
from relive.formats.spans.histories import Histories
from relive.formats.spans.mapping import to_span
from relive.formats.spans.raw import RawSpan
from relive.formats.spans.span import OnError, Span, read_each

Half = Literal["first", "second"]
"""About half of a request's spans, in whole traces."""

_HEX = re.compile("[0-9a-fA-F]+")
_FAILED = (2, "STATUS_CODE_ERROR")
_TRACE_ID_BYTES, _SPAN_ID_BYTES = 16, 8
_NOT_PROTOBUF = "not a whole OTLP protobuf message; export the trace again"


def recognises(document: Any) -> bool:
    return type(document) is dict and bool(document.keys() & {"resourceSpans", "resource_spans"})


def read_spans(document: Any, on_error: OnError = None, *, half: Half | None = None) -> list[Span]:
    """The spans in parsed OTLP JSON. A fault outside any span is raised even with `on_error`."""
    pairs = list(_json_spans(document))
    if half:
        pairs = _half_of(pairs, [_text(span, "traceId") for span, _ in pairs], half)
    return _read_all(pairs, _from_json, on_error)


def read_protobuf(data: bytes, on_error: OnError = None, *, half: Half | None = None) -> list[Span]:
    # Slow to import, and most files are JSON.
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    try:
        request = TracesData.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        raise FormatError(_NOT_PROTOBUF) from None
    pairs = []
    for group in request.resource_spans:
        resource = _protobuf_table(group.resource.attributes)
        pairs += [(span, resource) for scope in group.scope_spans for span in scope.spans]
    if half:
        pairs = _half_of(pairs, [span.trace_id for span, _ in pairs], half)
    return _read_all(pairs, _from_protobuf, on_error)


def _half_of(pairs: list[Any], trace_ids: list[Any], half: Half) -> list[Any]:
    first, room = set(), len(pairs) / 2
    for trace_id, spans in Counter(trace_ids).items():
        if room < spans / 2:
            break
        first.add(trace_id)
        room -= spans
    is_first = half == "first"
    return [pair for pair, trace_id in zip(pairs, trace_ids, strict=True) if (trace_id in first) == is_first]


def _read_all(pairs: list[Any], to_raw: Callable[[Any, Any], RawSpan], on_error: OnError) -> list[Span]:
    histories = Histories()

    def read(pair: Any) -> Span | None:
        raw = to_raw(*pair)
        raw.histories = histories
        return to_span(raw)

    return read_each(pairs, read, "span", on_error)


def _json_spans(document: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    for group in _list(document, "resourceSpans"):
        resource = _json_table(_field(group, "resource") or {}, "attributes")
        for scope in _list(group, "scopeSpans") or _list(group, "instrumentationLibrarySpans"):
            yield from ((span, resource) for span in _list(scope, "spans"))


def _field(holder: Any, name: str) -> Any:
    """OTLP asks for lowerCamelCase keys, but protobuf's own printer can keep the snake_case ones."""
    if type(holder) is not dict:
        raise FormatError(f"expected an object with {name!r}, found {str(holder)[:40]!r}")
    return holder[name] if name in holder else holder.get(snake_case(name))


def _list(holder: Any, name: str) -> list[Any]:
    value = _field(holder, name)
    if value is not None and type(value) is not list:
        raise FormatError(f"{name} must be a list")
    return value or []


def _text(holder: Any, name: str) -> str:
    value = _field(holder, name)
    if value is not None and type(value) is not str:
        raise FormatError(f"{name} must be text")
    return value or ""


def _converted(convert: Callable[[Any], Any], value: Any, name: str) -> Any:
    try:
        return convert(value)
    except (ValueError, TypeError, OverflowError):
        raise FormatError(f"{str(value)[:40]!r} is no {name}") from None


def _from_json(span: Any, resource: dict[str, Any]) -> RawSpan:
    status = _field(span, "status") or {}
    start, end, dropped = (
        _converted(int, _field(span, name) or 0, name)
        for name in ("startTimeUnixNano", "endTimeUnixNano", "droppedAttributesCount")
    )
    return RawSpan(
        *_ids(
            _json_id(span, "traceId", _TRACE_ID_BYTES),
            _json_id(span, "spanId", _SPAN_ID_BYTES),
            _json_id(span, "parentSpanId", _SPAN_ID_BYTES),
        ),
        _text(span, "name"),
        _time(start),
        _time(end),
        _json_table(span, "attributes"),
        resource,
        [(_text(event, "name"), _json_table(event, "attributes")) for event in _list(span, "events")],
        _text(status, "message") if _field(status, "code") in _FAILED else None,
        dropped,
    )


def _json_id(span: Any, name: str, size: int) -> bytes:
    """Ids are hex. A stock protobuf printer writes base64, which its padding gives away."""
    text = _text(span, name)
    if not text or (len(text) == 2 * size and _HEX.fullmatch(text)):
        return bytes.fromhex(text)
    if text.endswith("=") and len(decoded := base64.b64decode(text)) == size:
        return decoded
    raise FormatError(f"{name} must be {2 * size} hex digits, not {text[:40]!r}")


def _ids(trace: bytes, span: bytes, parent: bytes) -> tuple[str, str, str | None]:
    for name, value, size in (("traceId", trace, _TRACE_ID_BYTES), ("spanId", span, _SPAN_ID_BYTES)):
        if len(value) != size or not any(value):
            raise FormatError(
                f"{name} must be {2 * size} hex digits and not all zero, not {value[:20].hex()!r}"
            )
    return trace.hex(), span.hex(), parent.hex() if any(parent) else None


def _time(nanos: int) -> str | None:
    return times.from_nanos(nanos) if nanos else None


def _json_table(holder: Any, name: str, depth: int = 0) -> dict[str, Any]:
    values = {}
    for pair in _list(holder, name):
        if type(pair) is not dict or type(key := pair.get("key", "")) is not str:
            raise FormatError(f"each of {name} must have a key and a value, not be {str(pair)[:40]!r}")
        value = pair.get("value")
        text = value.get("stringValue") if type(value) is dict else None
        values[key] = text if type(text) is str else _json_value(value, depth)
    return values


def _json_value(value: Any, depth: int) -> Any:
    if value is None:
        return None
    if type(value) is not dict:
        raise FormatError(
            f'an attribute value must look like {{"stringValue": ...}}, not {str(value)[:40]!r}'
        )
    if depth > MAX_DEPTH:
        raise LimitError(TOO_DEEP)
    for key, item in value.items():
        match key if item is not None else None:
            case "stringValue" | "string_value" if type(item) is str:
                return item
            case "boolValue" | "bool_value" if type(item) is bool:
                return item
            case "intValue" | "int_value":
                return _converted(int, item, key)
            case "doubleValue" | "double_value" if type(item) in (int, float, str):
                return _converted(float, str(item), key)
            case "bytesValue" | "bytes_value" if type(item) is str:
                return _converted(base64.b64decode, item, key)
            case "arrayValue" | "array_value":
                return [_json_value(member, depth + 1) for member in _list(item, "values")]
            case "kvlistValue" | "kvlist_value":
                return _json_table(item, "values", depth + 1)
            case "stringValue" | "boolValue" | "doubleValue" | "bytesValue":
                raise FormatError(f"{str(item)[:40]!r} is no {key}")
    return None


def _from_protobuf(span: Any, resource: dict[str, Any]) -> RawSpan:
    # A loop over a protobuf list ends with a costly IndexError, and one over its slice does not.
    return RawSpan(
        *_ids(span.trace_id, span.span_id, span.parent_span_id),
        span.name,
        _time(span.start_time_unix_nano),
        _time(span.end_time_unix_nano),
        _protobuf_table(span.attributes),
        resource,
        [(event.name, _protobuf_table(event.attributes)) for event in span.events[:]],
        span.status.message if span.HasField("status") and span.status.code in _FAILED else None,
        span.dropped_attributes_count,
    )


def _protobuf_table(pairs: Any) -> dict[str, Any]:
    return {pair.key: pair.value.string_value or _protobuf_value(pair.value) for pair in pairs[:]}


def _protobuf_value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_protobuf_value(member) for member in value.array_value.values]
    if kind == "kvlist_value":
        return _protobuf_table(value.kvlist_value.values)
    return getattr(value, kind) if kind else None
