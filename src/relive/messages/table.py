"""Storing each chat message of a session once."""

from collections.abc import Hashable, Iterable
from typing import Any

from relive.data.history import History, Message


def is_chat(value: Any) -> bool:
    return type(value) is list and {*map(type, value)} == {dict}


class MessageTable:
    """Turns message lists into `History` views of one shared table."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._keys: list[Hashable] = []
        self._first: dict[Hashable, int] = {}
        # Histories share message objects, so most keys are found by identity.
        self._known: dict[int, tuple[Message, Hashable]] = {}
        self._last: tuple[History, History] | None = None

    def share(self, messages: Iterable[Message]) -> History:
        shared, rest = self._resume(messages)
        runs = [list(run) for run in shared]
        keys = [self._key(message) for message in rest]
        size = len(self.messages)
        for index, (message, key) in enumerate(zip(rest, keys, strict=True)):
            # A run through the table's old end is the conversation going on, however it repeats itself.
            following = [] if runs and runs[-1][0] < size <= runs[-1][1] else keys[index + 1 : index + 2]
            position = self._position(key, following, runs[-1][1] if runs else 0)
            if position == len(self.messages):
                self.messages.append(message)
                self._keys.append(key)
                self._first.setdefault(key, position)
                self._known[id(message)] = (message, key)
            if runs and runs[-1][1] == position:
                runs[-1][1] += 1
            else:
                runs.append([position, position + 1])
        history = History(self.messages, tuple((start, stop) for start, stop in runs))
        self._last = (messages, history) if isinstance(messages, History) else None
        return history

    def _resume(self, messages: Iterable[Message]) -> tuple[tuple[tuple[int, int], ...], list[Message]]:
        """Skip what the previous history already placed, which keeps a long conversation linear."""
        if isinstance(messages, History) and self._last and messages.runs:
            before, placed = self._last
            if before.table is messages.table and before.runs and before.runs[:-1] == messages.runs[:-1]:
                (start, stop), (new_start, new_stop) = before.runs[-1], messages.runs[-1]
                if start == new_start and stop <= new_stop:
                    return placed.runs, messages.table[stop:new_stop]
        return (), list(messages)

    def _key(self, message: Message) -> Hashable:
        known = self._known.get(id(message))
        return known[1] if known else _exact_key(message)

    def _position(self, key: Hashable, following: list[Hashable], run_end: int) -> int:
        end = len(self._keys)
        if run_end < end and self._keys[run_end] == key:
            return run_end
        first = self._first.get(key, end)
        # A user who says "yes" again extends the conversation; pointing back would split every later run.
        repeats_alone = run_end == end and not (following and self._keys[first + 1 : first + 2] == following)
        return end if repeats_alone else first


def _exact_key(value: Any) -> Hashable:
    """Unlike matching, storage must tell 1 from 1.0."""
    if type(value) is dict:
        return (dict, *[(key, _exact_key(item)) for key, item in value.items()])
    if isinstance(value, list | tuple):
        return (type(value), *map(_exact_key, value))
    if type(value) in (str, int, bytes):
        return value  # type: ignore[no-any-return]
    return (type(value).__name__, repr(value))
