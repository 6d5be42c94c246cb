"""OTLP protobuf as OTLP JSON, so that a file can be read without the protobuf library."""

import base64
import struct
from collections.abc import Callable
from typing import Any

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_FIXED_SIZES = {_FIXED64: 8, _FIXED32: 4}

_SCALARS: dict[str, tuple[int, Callable[[Any], Any]]] = {
    "text": (_BYTES, lambda data: str(data, "utf-8")),
    "id": (_BYTES, lambda data: data.hex()),
    "bytes": (_BYTES, lambda data: base64.b64encode(data).decode()),
    "bool": (_VARINT, bool),
    "int": (_VARINT, lambda number: number - 2**64 if number >= 2**63 else number),
    "time": (_FIXED64, lambda data: int.from_bytes(data, "little")),
    "double": (_FIXED64, lambda data: struct.unpack("<d", data)[0]),
}
# The fields that Relive reads, by number.
_MESSAGES = {
    "Request": {1: ("resourceSpans", "Group")},
    "Group": {1: ("resource", "Resource"), 2: ("scopeSpans", "Scope")},
    "Resource": {1: ("attributes", "Pair")},
    "Scope": {2: ("spans", "Span")},
    "Span": {
        1: ("traceId", "id"),
        2: ("spanId", "id"),
        4: ("parentSpanId", "id"),
        5: ("name", "text"),
        7: ("startTimeUnixNano", "time"),
        8: ("endTimeUnixNano", "time"),
        9: ("attributes", "Pair"),
        10: ("droppedAttributesCount", "int"),
        11: ("events", "Event"),
        15: ("status", "Status"),
    },
    "Event": {2: ("name", "text"), 3: ("attributes", "Pair")},
    "Status": {2: ("message", "text"), 3: ("code", "int")},
    "Pair": {1: ("key", "text"), 2: ("value", "Value")},
    "Value": {
        1: ("stringValue", "text"),
        2: ("boolValue", "bool"),
        3: ("intValue", "int"),
        4: ("doubleValue", "double"),
        5: ("arrayValue", "Array"),
        6: ("kvlistValue", "Table"),
        7: ("bytesValue", "bytes"),
    },
    "Array": {1: ("values", "Value")},
    "Table": {1: ("values", "Pair")},
}
_REPEATED = frozenset({"resourceSpans", "scopeSpans", "spans", "attributes", "events", "values"})


def to_document(data: memoryview, message: str = "Request") -> dict[str, Any]:
    """Raises ValueError for what is not protobuf."""
    document: dict[str, Any] = {}
    at = 0
    while at < len(data):
        number, wire_type, payload, at = _field(data, at)
        if number not in _MESSAGES[message]:
            continue
        name, kind = _MESSAGES[message][number]
        if wire_type != (_SCALARS[kind][0] if kind in _SCALARS else _BYTES):
            continue
        value = _SCALARS[kind][1](payload) if kind in _SCALARS else to_document(payload, kind)
        if name in _REPEATED:
            document.setdefault(name, []).append(value)
        else:
            document[name] = value
    return document


def _field(data: memoryview, at: int) -> tuple[int, int, Any, int]:
    tag, at = _varint(data, at)
    number, wire_type = divmod(tag, 8)
    if not number or wire_type not in (_VARINT, _BYTES, *_FIXED_SIZES):
        raise ValueError("no such field")
    if wire_type == _VARINT:
        return number, wire_type, *_varint(data, at)
    size, at = _varint(data, at) if wire_type == _BYTES else (_FIXED_SIZES[wire_type], at)
    if at + size > len(data):
        raise ValueError("a field is cut short")
    return number, wire_type, data[at : at + size], at + size


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    number = 0
    for count, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return number, at + count + 1
    raise ValueError("a number is cut short")
