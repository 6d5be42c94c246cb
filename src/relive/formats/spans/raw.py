"""A span as its source wrote it, before its dialect is read."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec import Struct

from relive.formats.spans import dialects
from relive.formats.spans.histories import Histories
from relive.formats.spans.markers import is_marker


class RawSpan(Struct):
    trace_id: str
    id: str
    parent_id: str | None
    name: str
    start_time: str | None
    end_time: str | None
    attributes: dict[str, Any]
    resource: dict[str, Any] = {}
    events: list[tuple[str, dict[str, Any]]] = []
    error: str | None = None
    """The status message if the span failed; it may be empty."""
    dropped: int = 0
    histories: Histories | None = None
    """Shared by the spans of one request."""


class Attributes:
    """A span's attributes. What is taken is gone, so what is left can be kept without repeating a payload."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.left: dict[str, Any] = {}
        self._groups: dict[str, dict[str, Any]] = {}
        for key, value in values.items():
            if grouped := _group_of(key):
                self._groups.setdefault(grouped[0], {})[grouped[1]] = value
            else:
                self.left[key] = value

    def take(self, keys: Iterable[str]) -> Any:
        """The first of these. The others say the same thing again, and go with it."""
        left, first = self.left, None
        for key in keys if left else ():
            if key in left and (value := left.pop(key)) != "" and first is None and _is_value(value):
                first = value
        return first

    def take_all(self, keys: Iterable[str]) -> dict[str, Any]:
        """Those that hold a value, in the order of `keys`."""
        left, found = self.left, {}
        for key in keys if left else ():
            if key in left and _is_value(value := left.pop(key)):
                found[key] = value
        return found

    def has_group(self, name: str) -> bool:
        return name in self._groups

    def group(self, name: str) -> dict[str, Any]:
        """The attributes under a prefix of `FLATTENED` or `KEYED`, by the rest of their keys."""
        return self._groups.pop(name, {})


def _is_value(value: Any) -> bool:
    return value is not None and not is_marker(value)


@lru_cache(maxsize=8192)
def _group_of(key: str) -> tuple[str, str] | None:
    for prefix, name in (dialects.FLATTENED | dialects.KEYED).items():
        rest = key.removeprefix(prefix)
        if key.startswith(prefix) and (prefix in dialects.KEYED or rest[:1].isdecimal()):
            return name, rest
    return None
