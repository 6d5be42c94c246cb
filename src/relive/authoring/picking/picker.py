"""Picking from any number of sessions, which are read once and never all held."""

import pickle
import random
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from relive.authoring.picking.behaviours import WORDINGS, Behaviour, behaviours
from relive.authoring.picking.choosing import Frequencies, choose
from relive.authoring.picking.coverage import Covered
from relive.data.errors import ReliveError
from relive.formats.recording import Recording

SAMPLE_SIZE = 200
"""So many sessions, taken at random, are the evidence for rules beside the picked ones."""
_ALL_KEPT = 1000
_MOST_KEPT = 10_000
_MOST_RECORDS = 100_000


class Pick(NamedTuple):
    session_id: str
    adds: list[Behaviour]


class Picker:
    """Keeps on disk the sessions that may turn out best: for each behaviour, the richest so far."""

    def __init__(self, covered: Covered, file: IO[bytes]) -> None:
        self.frequencies = Frequencies()
        self.picks: list[Pick] = []
        self._covered = covered
        self._file = file
        self._candidates: dict[frozenset[Behaviour], int] = {}
        """By what it would add, where a session is in the file."""
        self._richest: dict[Behaviour, int] = {}
        self._one_copy: dict[Behaviour, Behaviour] = {}
        self._sample: list[int] = []
        self._picked: list[int] = []
        self._random = random.Random(0)

    def add(self, recording: Recording, found: frozenset[Behaviour]) -> None:
        covered = self._covered
        offset, new = None, found - covered.behaviours
        if recording.session_id not in covered.sessions and self._may_be_best(new):
            new = frozenset(self._one_copy.setdefault(each, each) for each in new)
            offset = self._candidates[new] = self._keep(recording)
        if len(self._sample) < SAMPLE_SIZE:
            self._sample.append(self._keep(recording) if offset is None else offset)
        elif (place := self._random.randrange(self.frequencies.sessions)) < SAMPLE_SIZE:
            self._sample[place] = self._keep(recording) if offset is None else offset

    def choose(self, most: int) -> None:
        offsets = list(self._candidates.values())
        for choice in choose(list(self._candidates), self.frequencies, self._covered.behaviours, most):
            self._picked.append(offsets[choice.position])
            # A word that is common in other sessions may be a secret in this one.
            masked = self._covered.masked(self._load(self._picked[-1]))
            shown = behaviours(masked, self._covered.tools)
            self.picks.append(Pick(masked.session_id, [each for each in choice.adds if each in shown]))

    def picked(self) -> Iterator[Recording]:
        return map(self._load, self._picked)

    def sample(self) -> Iterator[Recording]:
        """The random sample, less the sessions that were picked."""
        return map(self._load, sorted(set(self._sample) - set(self._picked)))

    def gaps(self) -> list[Behaviour]:
        """What is still not covered, with the picked sessions in the suite."""
        picked = (found for found, offset in self._candidates.items() if offset in self._picked)
        return self.frequencies.gaps(self._covered.behaviours.union(*picked))

    def _may_be_best(self, new: frozenset[Behaviour]) -> bool:
        if not new or new in self._candidates:
            return False
        calls = sum(each.kind not in WORDINGS for each in new)
        records = [
            each for each in new if self._richest.get(each, -1) < calls and self.frequencies.matters(each)
        ]
        if len(self._richest) < _MOST_RECORDS:
            self._richest.update(dict.fromkeys(records, calls))
        if len(self._candidates) >= _MOST_KEPT:
            # With very many tools, every session has a new pair. A late tool or error must still get in.
            return any(each.kind in ("tool", "write", "error") for each in records)
        return bool(records) or len(self._candidates) < _ALL_KEPT

    def _keep(self, recording: Recording) -> int:
        try:
            offset = self._file.seek(0, 2)
            pickle.dump(recording, self._file)
        except OSError as error:
            place = tempfile.gettempdir()
            raise ReliveError(f"{place}: cannot write: {error.strerror}; free space, or set TMPDIR") from None
        return offset

    def _load(self, offset: int) -> Recording:
        self._file.seek(offset)
        recording: Recording = pickle.load(self._file)
        return recording


@contextmanager
def picking(recordings: Iterable[Recording], covered: Covered, most: int) -> Iterator[Picker]:
    """The `most` best of the sessions. They are not masked yet, so they wait in a file that has no name."""
    with tempfile.TemporaryFile() as file:
        picker = Picker(covered, file)
        for recording, found in covered.counted(recordings, picker.frequencies):
            picker.add(recording, found)
        picker.choose(most)
        yield picker
