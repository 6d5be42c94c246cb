"""Writes in order, and which of them could have touched a call."""

import threading
from bisect import bisect_left
from collections.abc import Hashable, Sequence

from msgspec import Struct

from relive.stubs.tools.writes import Probe, Write

_FEW = 8


class _Growing(Struct):
    """Positions that were gathered from other lists, and how much of each list has been read."""

    positions: list[int]
    read: list[int]


class _Subject(Struct):
    """The writes that have one subject and the same ids."""

    ids: dict[str, set[str]]
    positions: list[int]


class WriteLog:
    """The word index is built on first use; a faithful replay never needs it."""

    def __init__(self, writes: Sequence[Write] = ()) -> None:
        self.writes = list(writes)
        self._lock = threading.Lock()
        self._all: list[int] = []
        self._by_key: dict[Hashable, list[int]] = {}
        self._by_word: dict[str, list[int]] = {}
        self._by_subject_word: dict[str, dict[str, dict[Hashable, _Subject]]] = {}
        self._nameless: list[int] = []
        self._unbounded: list[int] = []
        self._by_name: dict[tuple[str, bool], tuple[list[int], _Growing]] = {}
        self._unions: dict[frozenset[int], _Growing] = {}

    def touching(self, probe: Probe, start: int, stop: int) -> list[Write]:
        """The writes in a range that name the call's records, or whose own records its answer names."""
        if start >= stop:
            return []
        positions = self.positions(probe)
        return [
            self.writes[at] for at in positions[bisect_left(positions, start) : bisect_left(positions, stop)]
        ]

    def positions(self, probe: Probe) -> list[int]:
        """Of all the writes that touch a call. Calls about one busy record get the same, growing list."""
        with self._lock:
            self._index()
            if not probe.names:
                return self._all
            is_write = bool(probe.call.writes)
            runs = [self._nameless, *(self._naming(name, is_write) for name in probe.names)]
            if not is_write:
                runs.append(self._unbounded)
            for word in probe.answer.words:
                for subject, found in self._by_subject_word.get(word, {}).items():
                    if subject not in probe.names and subject in probe.answer:
                        runs += [
                            each.positions for each in found.values() if not probe.is_sibling_of(each.ids)
                        ]
            return self._union(runs)

    def has(self, key: Hashable, start: int, stop: int) -> bool:
        """Whether a range holds a recorded write with this key. `positions` must have been asked before."""
        positions = self._by_key.get(key, [])
        return bisect_left(positions, start) < bisect_left(positions, stop)

    def _naming(self, name: str, is_write: bool) -> list[int]:
        if (name, is_write) not in self._by_name:
            rarest = min((self._by_word.setdefault(word, []) for word in name.split()), key=len)
            self._by_name[name, is_write] = rarest, _Growing([], [0])
        candidates, found = self._by_name[name, is_write]
        for at in candidates[found.read[0] :]:
            if name in (self.writes[at].mentions if is_write else self.writes[at].reach):
                found.positions.append(at)
        found.read[0] = len(candidates)
        return found.positions

    def _union(self, runs: list[list[int]]) -> list[int]:
        """The long runs are merged once, and then only where they grew."""
        merged: list[int] = []
        if long := sorted((run for run in runs if len(run) > _FEW), key=id):
            union = self._unions.setdefault(frozenset(map(id, long)), _Growing([], [0] * len(long)))
            new = {at for run, read in zip(long, union.read, strict=True) for at in run[read:]}
            union.positions += sorted(new)
            merged, union.read = union.positions, [len(run) for run in long]
        others = {at for run in runs if len(run) <= _FEW for at in run if not _holds(merged, at)}
        return sorted([*merged, *others]) if others else merged

    def _index(self) -> None:
        for position in range(len(self._all), len(self.writes)):
            write = self.writes[position]
            self._all.append(position)
            if write.recorded:
                self._by_key.setdefault(write.recorded.key, []).append(position)
            for word in write.reach.words:
                self._by_word.setdefault(word, []).append(position)
            ids = write.records.ids
            kind = frozenset((name, frozenset(phrases)) for name, phrases in ids.items())
            for subject in write.subjects:
                # Ids tend to end in what tells them apart.
                by_subject = self._by_subject_word.setdefault(subject.rpartition(" ")[2], {})
                by_subject.setdefault(subject, {}).setdefault(kind, _Subject(ids, [])).positions.append(
                    position
                )
            if not write.records.sure:
                self._nameless.append(position)
            elif write.unbounded:
                self._unbounded.append(position)


def _holds(positions: list[int], at: int) -> bool:
    index = bisect_left(positions, at)
    return index < len(positions) and positions[index] == at
