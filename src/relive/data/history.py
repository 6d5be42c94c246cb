"""Chat history held once, however many model calls repeat it."""

from collections.abc import Iterator
from typing import Any

Message = dict[str, Any]
Runs = tuple[tuple[int, int], ...]


class History:
    """One model call's messages, as runs of positions in a table that the session's calls share."""

    __slots__ = ("runs", "table")

    def __init__(self, table: list[Message], runs: Runs) -> None:
        self.table = table
        self.runs = runs

    def __iter__(self) -> Iterator[Message]:
        for start, stop in self.runs:
            yield from self.table[start:stop]

    def __reversed__(self) -> Iterator[Message]:
        return (self.table[at] for start, stop in reversed(self.runs) for at in reversed(range(start, stop)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, History | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"History({sum(stop - start for start, stop in self.runs)} messages)"
