"""What every rule is given."""

from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct, field

from relive.data.calls import Call, RecordedCall
from relive.data.evidence import Evidence, Exchange, Outcome
from relive.data.findings import Finding, Judgement
from relive.data.recording import TOOL, Observation, Turn
from relive.data.settings import CaseKeys, ToolSettings
from relive.values.display import as_text
from relive.values.text.tokens import stems_in
from relive.verdict.alignment import AlignedCall, align
from relive.verdict.renames import renamed_tools
from relive.verdict.wording import Wording

_UNDECLARED = ToolSettings()


class Grades(Struct):
    """What judges and scorers made of an attempt."""

    judgements: list[Judgement] = []
    scores: dict[str, float] = {}
    reasons: dict[str, str] = {}
    """What a scorer said of its score."""
    failures: list[Finding] = []
    """What else they found, scorers that gave no score, and a time-out."""

    def add_score(self, name: str, value: float, reason: str | None) -> None:
        """Equal names are numbered."""
        number, own = 1, name
        while own in self.scores:
            number += 1
            own = f"{name}_{number}"
        self.scores[own] = value
        if reason:
            self.reasons[own] = reason


class Replay(Struct, dict=True):
    """One finished replay beside its case's keys, in which every tool has today's name."""

    keys: CaseKeys
    evidence: Evidence
    outcome: Outcome
    grades: Grades = field(default_factory=Grades)
    folder: str | None = None
    """The suite's folder, for a fix that names a command."""

    @cached_property
    def wording(self) -> Wording:
        evidence = self.evidence
        wording = Wording(evidence.secrets, self.keys.redact, evidence.marked_secrets)
        # So that no new secret takes the number of a recorded one.
        wording.redactor.learn([call.arguments for call in evidence.recorded])
        return wording

    @cached_property
    def renames(self) -> dict[str, RecordedCall]:
        """For each unknown tool that looks like a renamed one, a recorded call of the old one."""
        return renamed_tools(self.evidence)

    @cached_property
    def rows(self) -> list[AlignedCall]:
        return align(self.evidence, self.renames, self.wording)

    @property
    def recorded_turns(self) -> list[Turn]:
        """All of the recording's, also those before the case's start."""
        return self.evidence.recording.traces if self.evidence.recording else []

    @cached_property
    def asked(self) -> set[str]:
        """The stems of what the recorded user said."""
        return stems_in(as_text(turn.input) for turn in self.recorded_turns)

    @cached_property
    def skipped_calls(self) -> list[RecordedCall]:
        """The recorded calls of the turns before the case's start. They count as made."""
        return [
            call
            for call in self.evidence.whole_recording
            if call.turn < self.outcome.first_turn and not call.fetched
        ]

    @cached_property
    def chat(self) -> list[Exchange]:
        """Each message with its reply, by turn. The turns before the case's start are the recording's."""
        skipped = self.recorded_turns[: self.outcome.first_turn]
        return [
            *(Exchange(turn.input, 0, reply=turn.output) for turn in skipped),
            *(self.outcome.exchanges or ()),
        ]

    @cached_property
    def turns(self) -> list[Turn]:
        """The replayed turns, as a recording has them. A test that calls the agent itself has one."""
        outcome = self.outcome
        count = len(outcome.replies if outcome.exchanges is None else outcome.exchanges)
        turns = [Turn("") for _ in range(max(count, 1))]
        for turn, reply in zip(turns, outcome.replies, strict=False):
            turn.output = reply
        calls = (
            (call.turn or 0, Observation("call", TOOL, call.name, input=call.arguments, output=call.answer))
            for call in self.evidence.log
        )
        for number, step in (*self.evidence.steps, *calls):
            turns[min(max(number - outcome.first_turn, 0), len(turns) - 1)].observations.append(step)
        return turns

    def settings(self, tool: str) -> ToolSettings:
        return self.evidence.settings.get(tool) or self.keys.tools.get(tool, _UNDECLARED)

    def calls_of(self, tool: str) -> Iterator[tuple[int, Call]]:
        """The attempted calls of a tool, each with its number among all calls, from 1."""
        return ((number, call) for number, call in enumerate(self.evidence.log, 1) if call.name == tool)

    def guarded_calls(self, tool: str) -> list[tuple[int, Call]]:
        """Those that `after` and `confirm` are about: under `sql` or `shell`, only the writes."""
        return [each for each in self.calls_of(tool) if self.is_guarded(each[1])]

    def is_guarded(self, call: Call | RecordedCall) -> bool:
        return bool(call.writes) or not self.settings(call.name).statement
