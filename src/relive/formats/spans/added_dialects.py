"""Span dialects that other packages add through the entry point group `relive.span_dialects`.

Each is a function from a span's name and attributes to more attributes, in a dialect that Relive reads.
"""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from relive.data.errors import FormatError
from relive.formats.spans.raw import RawSpan


def translated(raw: RawSpan) -> dict[str, Any]:
    """The span's attributes, with those that the added dialects make of them."""
    attributes = raw.attributes
    for entry in _entries():
        try:
            attributes = attributes | dict(_load(entry)(raw.name, dict(attributes)) or {})
        except Exception as error:
            raise FormatError(
                f"the span dialect {entry.name!r} failed ({type(error).__name__}: {error}); "
                "update or remove its package"
            ) from error
    return attributes


@cache
def _entries() -> list[EntryPoint]:
    return sorted(entry_points(group="relive.span_dialects"), key=lambda entry: entry.name)


_load = cache(EntryPoint.load)
