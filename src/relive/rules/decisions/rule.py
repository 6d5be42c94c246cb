"""The rule itself. The rest is imported only for a case that has it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from relive.data.findings import Finding
from relive.data.settings import CaseKeys
from relive.rules.replay import Replay
from relive.rules.rule import Rule

if TYPE_CHECKING:
    from relive.rules.decisions.comparison import Comparison


class Decisions(Rule):
    """Structured replies and outputs, hand-offs, guardrail trips and pauses are the recorded ones."""

    relaxable = ("changed_decision", "missing_decision", "unrecorded_decision")

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [cls()] if keys.decisions == "same" else []

    def check(self, replay: Replay) -> Iterator[Finding]:
        if found := comparison(replay):
            yield from found.findings()


def comparison(replay: Replay) -> "Comparison | None":
    from relive.rules.decisions.comparison import Comparison

    recording = replay.evidence.recording
    return Comparison(replay, recording) if recording and replay.keys.decisions == "same" else None
