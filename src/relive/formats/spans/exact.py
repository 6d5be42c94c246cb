"""Spans that Relive wrote. An attribute of its own keeps each whole, so nothing is guessed."""

import json
from typing import Any

import msgspec
from msgspec import structs

from relive.data import times
from relive.data.errors import FormatError
from relive.data.recording import Stored
from relive.formats.json_text import OWN_DEPTH, parse_json
from relive.formats.spans.raw import RawSpan
from relive.formats.spans.span import Span
from relive.values.plain import check_depth
from relive.values.tagged import from_json, to_json

EXACT = "relive.span"


def exact_text(span: Span) -> str:
    return json.dumps(to_json(_fields(span)), ensure_ascii=False, separators=(",", ":"))


def read_exact(raw: RawSpan) -> Span:
    try:
        fields = from_json(parse_json(str(raw.attributes[EXACT])))
        check_depth(fields, allowance=OWN_DEPTH)
        span = msgspec.convert(fields, Span)
    except (json.JSONDecodeError, msgspec.ValidationError) as error:
        raise FormatError(f"{EXACT} is damaged ({error}); export the session again") from None
    observation = span.observation
    observation.start_time = observation.start_time and times.normalise(observation.start_time)
    observation.end_time = observation.end_time and times.normalise(observation.end_time)
    return structs.replace(span, trace_id=raw.trace_id, position=span.position or 0)


def _fields(value: Any) -> Any:
    if not isinstance(value, Stored):
        return value
    return {
        field.encode_name: _fields(item)
        for field in structs.fields(value)
        if (item := getattr(value, field.name)) is not field.default
    }
