"""Values that a sandbox makes anew each time: ids, which later calls pass on, and readings of the clock."""

from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any
from uuid import UUID

from msgspec import Struct

from relive.stubs.sandbox.changes import WORD, ValueChange
from relive.values.names import name_words

# A clock reading may be cut to the minute.
_CLOCK_SLACK_SECONDS = 61


class Period(Struct):
    """When a sandbox was open, in seconds since 1970."""

    start: float
    end: float

    def has_reading(self, value: Any) -> bool:
        """Two plays can read the same second or day, and it is still no value to compare."""
        if type(value) is str and value[4:5] == "-":
            with suppress(ValueError):
                value = (date if len(value) == len("2000-01-01") else datetime).fromisoformat(value)
        if type(value) is date:
            ends = (
                datetime.fromtimestamp(end, zone) for end in (self.start, self.end) for zone in (UTC, None)
            )
            return any(value == end.date() for end in ends)
        moments: list[float] = []
        with suppress(OverflowError, ValueError, OSError):
            if type(value) is datetime:
                moments = [value.timestamp(), value.replace(tzinfo=value.tzinfo or UTC).timestamp()]
            elif type(value) in (int, float):
                moments = [value / 1, value / 1000]
        return any(self.start - _CLOCK_SLACK_SECONDS <= each <= self.end + 1 for each in moments)


class Respelling:
    """Replaces one side's generated ids by the other side's, in a call's arguments."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._numbers: dict[int, tuple[Any, Any]] = {}

    def add(self, change: ValueChange, *, backwards: bool = False) -> None:
        old, new = (change.new, change.old) if backwards else (change.old, change.new)
        if type(old) is int:
            self._numbers[old] = new, change.path[-1] if change.path else None
        elif old is not None and not change.is_structural and type(old) not in (bool, float, dict, list):
            self._texts[str(old)] = str(new)
            if str(old).isdecimal() and str(new).isdecimal():
                self._numbers[int(old)] = int(new), None

    def apply(self, value: Any, name: Any = None) -> Any:
        if not self._texts and not self._numbers:
            return value
        if type(value) is dict:
            return {key: self.apply(item, key) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(self.apply(item, name) for item in value)
        if type(value) is str:
            return self._texts.get(value) or WORD.sub(lambda word: self._in_text(word[0]), value)
        if type(value) is int and value in self._numbers:
            # A small number is also a quantity or an amount, so it needs a name that says it is an id.
            new, field = self._numbers[value]
            return new if name == field or name_words(str(name))[-1:] in (["id"], ["ids"]) else value
        return UUID(self._texts[str(value)]) if type(value) is UUID and str(value) in self._texts else value

    def _in_text(self, word: str) -> str:
        if word not in self._texts and word.isdecimal() and 3 < len(word) < 20 and int(word) in self._numbers:
            return str(self._numbers[int(word)][0])
        return self._texts.get(word, word)
