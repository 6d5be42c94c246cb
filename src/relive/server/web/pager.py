"""Numbered pages of a list whose length is known."""

from collections.abc import Sequence
from typing import TypeVar

_Item = TypeVar("_Item")


class Pager:
    """A number past the end gives the last page, since a list may have shrunk since a link was made."""

    def __init__(self, number: int, size: int, total: int) -> None:
        self.size, self.total = size, total
        self.last = max(1, -(-total // size))
        self.number = min(number, self.last)
        self.start = (self.number - 1) * size
        self.stop = min(self.start + size, total)

    def of(self, items: Sequence[_Item]) -> Sequence[_Item]:
        return items[self.start : self.stop]
