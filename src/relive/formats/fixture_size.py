"""How much a fixture's links stand for. A few megabytes of them can name terabytes."""

from itertools import accumulate
from typing import Any

from relive.data.history import History, Message
from relive.data.limits import LimitError
from relive.data.recording import RecordingData
from relive.formats.fixture_links import Links

MAX_UNFOLDED_BYTES = 512 * 2**20
UNFOLDS_TOO_FAR = (
    f"its links to repeated text stand for more than {MAX_UNFOLDED_BYTES >> 20} MiB; split the session"
)
# About what the server holds for each message by which a history differs from the earlier ones.
_HISTORY_ENTRY_BYTES = 256
_ITEM_BYTES = 8


def check_unfolded_size(recording: RecordingData, links: Links, file_bytes: float) -> None:
    """Refuse a recording, its links just followed, that is too large to copy. Linear in the fixture."""
    # No link stands for more than the whole file, so most fixtures need no measuring.
    copies = (1 + links.repeats) * (1 + links.runs_in_turn_inputs)
    at_most = copies * file_bytes * _ITEM_BYTES + links.history_entries * _HISTORY_ENTRY_BYTES
    if at_most <= MAX_UNFOLDED_BYTES or not (links.repeats or links.history_entries):
        return
    sizes = _Sizes(links.table)
    total = sizes.of(links.table)
    for turn in recording.traces:
        total += sizes.of(turn.input) + sizes.of(turn.output)
        for observation in turn.observations:
            given = observation.stored_input
            total += sizes.added_by(given) if isinstance(given, History) else sizes.of(given)
            total += (
                sizes.of(observation.output) + sizes.of(observation.request) + sizes.of(observation.metadata)
            )
    if total > MAX_UNFOLDED_BYTES:
        raise LimitError(UNFOLDS_TOO_FAR)


class _Sizes:
    def __init__(self, table: list[Message]) -> None:
        self._known: dict[int, int] = {}
        self._table_up_to = [0, *accumulate(map(self.of, table))]
        self._prefixes: dict[tuple[int, int, int], int] = {}
        self._furthest: dict[tuple[int, int], int] = {}

    def of(self, value: Any) -> int:
        """Its size when written out in full."""
        if isinstance(value, History):
            return sum(self._table_up_to[stop] - self._table_up_to[start] for start, stop in value.runs)
        if isinstance(value, dict | list | tuple | set | frozenset):
            if id(value) not in self._known:
                items = (*value, *value.values()) if isinstance(value, dict) else value
                self._known[id(value)] = _ITEM_BYTES + sum(map(self.of, items))
            return self._known[id(value)]
        if isinstance(value, int):
            return _ITEM_BYTES + value.bit_length() // 8
        return _ITEM_BYTES + (len(value) if isinstance(value, str | bytes) else 0)

    def added_by(self, history: History) -> int:
        """A model call's history stays shared, so it costs only what it adds to an earlier one."""
        added, prefix = 0, -1
        for number, (start, stop) in enumerate(history.runs):
            # The first message stands apart, since a system prompt may change with each call.
            first = start if number else start + 1
            reached = self._furthest.get((prefix, first), first)
            added += max(0, stop - reached)
            self._furthest[prefix, first] = max(stop, reached)
            if first < stop:
                prefix = self._prefixes.setdefault((prefix, first, stop), len(self._prefixes))
        return added * _HISTORY_ENTRY_BYTES
