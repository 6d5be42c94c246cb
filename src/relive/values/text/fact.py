"""One fact of a text."""

from dataclasses import dataclass, field
from typing import Literal

FactKind = Literal["number", "date", "id", "email", "url"]
Unit = Literal["money", "percent", "duration", "measure", "place", "count", ""]
"""A `place` is a house number or a postal code. "" is a number that stands alone, and may be any of them."""


@dataclass(slots=True, unsafe_hash=True)
class Fact:
    """Facts are shared through a cache, so none may change once it has been read."""

    kind: FactKind
    value: str
    """One form for all spellings. A spelling with no usual reading has all of them, joined by `|`."""
    text: str = field(compare=False)
    """As it was written."""
    start: int = field(default=0, compare=False)
    readings: tuple[str, ...] = field(default=(), compare=False)
    """Each value that it may have, if there are several."""
    unit: Unit = field(default="", compare=False)
    symbols: tuple[str, ...] = ()
    """Its currency, unit or time zone. Of several, as for `$`, the first is the usual one."""
    street: str = field(default="", compare=False)
    """Of a house number, which is small, and so may well be in a session for another reason."""
    group: str = field(default="", compare=False)
    """The id that it makes with its neighbours, if they are one that was printed in groups."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def values(self) -> tuple[str, ...]:
        return self.readings or (self.value,)
