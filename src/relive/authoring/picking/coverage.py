"""What a suite's cases do, beside what some sessions do."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from relive.authoring.picking.behaviours import Behaviour, behaviours
from relive.authoring.picking.choosing import Frequencies
from relive.data.settings import ToolSettings
from relive.formats.recording import Recording
from relive.redaction.environment import environment_secrets
from relive.redaction.redactor import redact_recording
from relive.suites.case import Case

_MOST_EXAMPLES = 100_000


class Covered(Struct):
    """All that picking needs to know of a suite."""

    behaviours: set[Behaviour] = set()
    tools: dict[str, ToolSettings] = {}
    sessions: set[str] = set()
    bad_sessions: set[str] = set()
    redact: set[str] = set()
    secrets: list[str] = []

    def masked(self, recording: Recording) -> Recording:
        """A summary keeps words and drops what marked them as secret, so it is made from this."""
        return redact_recording(recording, sorted(self.redact), self.secrets)

    def counted(
        self, recordings: Iterable[Recording], frequencies: Frequencies
    ) -> Iterator[tuple[Recording, frozenset[Behaviour]]]:
        """Each session that may become a case, with what it does. `frequencies` gains it first."""
        for recording in recordings:
            if recording.session_id in self.bad_sessions:
                continue
            found = behaviours(recording, self.tools)
            # Masking costs as much as reading, and words that a masked session had too give nothing away.
            if not found <= frequencies.of.keys():
                found = behaviours(self.masked(recording), self.tools)
            if found:
                frequencies.add(found)
                yield recording, found


def covered_by(cases: Iterable[Case]) -> Covered:
    """A bad case covers nothing: it does not hold an agent to what its recording does."""
    covered = Covered(secrets=environment_secrets())
    for case in cases:
        loaded = case.loaded()
        case.release()
        covered.tools = case.keys.tools | covered.tools
        covered.redact.update(loaded.keys.redact)
        if loaded.missing:
            continue
        covered.sessions.add(loaded.recording.session_id)
        if case.keys.bad:
            covered.bad_sessions.add(loaded.recording.session_id)
        else:
            covered.behaviours |= behaviours(loaded.recording, case.keys.tools, loaded.start)
    return covered


class Gap(NamedTuple):
    behaviour: Behaviour
    sessions: int
    example: str | None
    """The id of the first session that has it."""


class Coverage(Struct):
    frequencies: Frequencies
    gaps: list[Gap]
    """Most frequent first."""
    sessions_covered: int
    """Those whose every tool, error, write and order of calls is some case's too."""


def coverage(recordings: Iterable[Recording], covered: Covered) -> Coverage:
    """The sessions are read once, one at a time."""
    frequencies, whole = Frequencies(), 0
    examples: dict[Behaviour, str] = {}
    for recording, found in covered.counted(recordings, frequencies):
        new = [each for each in found - covered.behaviours if each.kind != "request"]
        whole += all(each.kind == "message" for each in new)
        if len(examples) < _MOST_EXAMPLES and (first := [each for each in new if each not in examples]):
            examples |= dict.fromkeys(first, covered.masked(recording).session_id)
    gaps = frequencies.gaps(covered.behaviours)
    return Coverage(frequencies, [Gap(g, frequencies.of[g], examples.get(g)) for g in gaps], whole)
