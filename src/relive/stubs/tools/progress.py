"""How the writes of one replay compare with those of one recording, as far as they touch a call."""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import Literal

from msgspec import Struct

from relive.data.calls import Miss, RecordedCall
from relive.stubs.tools.recorded import Source
from relive.stubs.tools.touching import Link, touches
from relive.stubs.tools.writes import Write, WriteLog, within

Validity = Literal["holds", "not yet", "never"]
"""The writes that touch a call are the recorded ones; some are yet to come; or one came that it never saw."""

_MOST_NAMED = 25


class _Track(Struct):
    """The writes of one link. Positions are the recording's, except in `strays`."""

    recorded: Sequence[int]
    strays: list[int] = []
    """Those of the replay that the recording lacks, or has in another order."""
    latest: int = -1
    """The latest that has been made."""
    complete: int = 0
    """How many of the first ones have all been made."""
    read: int = 0


class Progress:
    def __init__(self, source: Source, made: WriteLog) -> None:
        self._source = source
        self._recorded = source.writes.writes
        self._made = made
        self._twins: list[int | None] = []
        """For each write that was made, its position in the recording."""
        self._made_at: dict[int, int] = {}
        self._tracks: dict[Link, _Track] = {}

    def validity(self, call: RecordedCall, links: list[Link]) -> Validity:
        tracks, start = self._followed(links), call.writes_before
        for track in tracks:
            if track.strays or not self._may_swap(call, self._made_from(track, start)):
                return "never"
        for first, second in pairwise(sorted({track.latest for track in tracks} - {-1})):
            if self._made_at[first] > self._made_at[second] and not self._may_follow(first, iter([second])):
                return "never"
        owed = (self._unmade_before(track, start) for track in tracks)
        return "holds" if all(self._may_swap(call, each) for each in owed) else "not yet"

    def stale(self, call: RecordedCall, links: list[Link]) -> Miss:
        """The miss of a call that does not hold. Of many writes, those at the two ends explain it."""
        lacking: set[int] = set()
        surplus: set[int] = set()
        start = call.writes_before
        for track in self._followed(links):
            surplus.update(track.strays[:_MOST_NAMED], track.strays[-_MOST_NAMED:])
            later = islice(within(track.recorded, start, track.latest + 1, backwards=True), _MOST_NAMED)
            surplus.update(self._made_at[at] for at in later if at in self._made_at)
            lacking.update(track.recorded[track.complete : track.complete + _MOST_NAMED])
            lacking.update(islice(within(track.recorded, 0, start, backwards=True), _MOST_NAMED))
        unmade = (self._recorded[at] for at in sorted(lacking) if at < start and at not in self._made_at)
        made = (self._made.writes[at] for at in sorted(surplus))
        return Miss(
            "stale",
            lacking=[write.recorded for write in unmade if write.recorded],
            surplus=[write.attempt for write in made if write.attempt],
        )

    def latest_pairs(self, call: RecordedCall, links: list[Link], most: int) -> list[tuple[Write, Write]]:
        """The latest writes that touch a call, in order: each as it was recorded, and as it was made."""
        self._pair_new_writes()
        latest = islice(self._source.writes.touching(links, 0, call.writes_before, backwards=True), most)
        made = sorted(at for at in latest if at in self._made_at)
        return [(self._recorded[at], self._made.writes[self._made_at[at]]) for at in made]

    def _may_swap(self, call: RecordedCall, positions: Iterator[int]) -> bool:
        """Writes that ran side by side had no order, unless they are related."""
        return all(
            call.writes
            and write.recorded
            and call.overlaps(write.recorded)
            and not touches(write.name, write.marks, self._source.links(call, strict=False))
            for write in map(self._recorded.__getitem__, positions)
        )

    def _may_follow(self, position: int, later: Iterator[int]) -> bool:
        return self._may_swap(self._source.recorded.writes[position], later)

    def _made_from(self, track: _Track, start: int) -> Iterator[int]:
        latest_first = within(track.recorded, start, track.latest + 1, backwards=True)
        return (at for at in latest_first if at in self._made_at)

    def _unmade_before(self, track: _Track, stop: int) -> Iterator[int]:
        first = track.recorded[track.complete] if track.complete < len(track.recorded) else stop
        return (at for at in within(track.recorded, first, stop) if at not in self._made_at)

    def _followed(self, links: list[Link]) -> list[_Track]:
        """The tracks that have any write, each read up to the replay's last."""
        self._pair_new_writes()
        tracks = []
        for link in links:
            recorded, made = self._source.writes.positions(link), self._made.positions(link)
            if recorded or made:
                tracks.append(track := self._tracks.setdefault(link, _Track(recorded)))
                self._follow(track, made[track.read :])
        return tracks

    def _follow(self, track: _Track, made: Sequence[int]) -> None:
        for position in made:
            twin = self._twins[position]
            overtakers = () if twin is None else self._made_from(track, twin + 1)
            earlier = (at for at in overtakers if self._made_at[at] < position)
            if twin is None or not self._may_follow(twin, earlier):
                track.strays.append(position)
            else:
                track.latest = max(track.latest, twin)
        track.read += len(made)
        while track.complete < len(track.recorded) and track.recorded[track.complete] in self._made_at:
            track.complete += 1

    def _pair_new_writes(self) -> None:
        while (position := len(self._twins)) < len(self._made.writes):
            twin = self._twin_of(self._made.writes[position])
            self._twins.append(twin)
            if twin is not None:
                self._made_at[twin] = position

    def _twin_of(self, write: Write) -> int | None:
        if write.recorded is None:
            return None
        if (own := self._positions.get(write.recorded)) is not None and own not in self._made_at:
            return own
        # Writes that are so alike are related, so only the first that is still unmade can be due.
        alike = self._alike.get(write.key_without_prose)
        while alike and alike[0] in self._made_at:
            alike.popleft()
        return alike[0] if alike and self._recorded[alike[0]].same_as(write) else None

    @cached_property
    def _positions(self) -> dict[RecordedCall | None, int]:
        return {write.recorded: position for position, write in enumerate(self._recorded)}

    @cached_property
    def _alike(self) -> dict[Hashable, deque[int]]:
        alike: dict[Hashable, deque[int]] = {}
        for position, write in enumerate(self._recorded):
            alike.setdefault(write.key_without_prose, deque()).append(position)
        return alike
