"""Fetching the reads that a recording lacks, and placing their answers in it."""

from collections.abc import Iterator

from msgspec import structs

from relive.data.calls import Call, RecordedCall
from relive.data.recording import FETCHED_KEY, TOOL, Observation, Turn
from relive.formats.recording import Recording
from relive.redaction.redactor import Redactor, redact_recording
from relive.stubs.stubs import Stubs
from relive.values.exceptions import describe
from relive.values.keys import same
from relive.verdict.wording import Wording

# These are a tool's answer ("no such order"). Others, such as a time-out, say nothing of the world.
_LASTING_ERRORS = (LookupError, ValueError)


class Fetcher:
    """Watches one replay under `passthrough`, and lets through only reads that can be truthful."""

    def __init__(self, stubs: Stubs, redact: list[str]) -> None:
        self._stubs = stubs
        self._redact = redact
        self._refusals: dict[Call, str] = {}

    @property
    def _allowed(self) -> list[Call]:
        return [call for call in self._stubs.log if call.answered_by == "the real tool"]

    def truthful(self) -> Iterator[Call]:
        """The calls whose real answer may be kept."""
        for call in self._allowed:
            if call.exception and not isinstance(call.exception, _LASTING_ERRORS):
                self._refusals[call] = f"the real tool raised {type(call.exception).__name__}: {call.error}"
            elif write := self._stubs.write_before(call):
                self._refusals[call] = f"it follows the write {write}, which touches it"
            elif call.finished:
                yield call

    def fetched(self) -> list[Call]:
        """The same, without repeats."""
        calls: list[Call] = []
        for call in self.truthful():
            polled = call.miss and call.miss.reason == "used_up"
            if polled or not any(each.key == call.key and same(each.answer, call.answer) for each in calls):
                calls.append(call)
        return calls

    def why_not(self, call: Call) -> str:
        if call.miss and call.miss.not_live and "stubbed" in call.miss.not_live:
            return f"{call.miss.not_live}, so it cannot be fetched; run relive accept with --sandbox"
        return self._refusals.get(call) or (call.miss and call.miss.not_live) or self._why_not_tried(call)

    def left_out(self) -> Iterator[str]:
        """Each miss that was not fetched, with the reason."""
        wording = Wording(self._stubs.evidence().secrets, self._redact)
        for call in self._stubs.log:
            if call.served == "miss" and (call in self._refusals or call not in self._allowed):
                yield wording.redactor.text(f"{wording.call(call)}: {self.why_not(call)}")

    def is_undeclared(self, name: str) -> bool:
        return self._stubs.world.rules(name).settings.writes is None

    def _why_not_tried(self, call: Call) -> str:
        settings = self._stubs.world.rules(call.name).settings
        if call.writes:
            return "it is a write, and update never runs one; if the change is meant, run relive accept"
        if settings.writes is None:
            return (
                f"it is not a confirmed read; set writes = false under [tools.{call.name}] if it only reads"
            )
        if settings.guessed:
            return f"that it only reads is a guess; delete guessed under [tools.{call.name}] to confirm it"
        return "its real function is unknown; decorate it with @relive.tool, or give update its --tools"

    def extended(self, calls: list[Call]) -> Recording:
        """The recording with these answers in it, and nothing else changed."""
        original = self._stubs.recording
        turns = [structs.replace(turn, observations=list(turn.observations)) for turn in original.traces]
        turns = turns or [Turn("turn-0")]
        redactor = Redactor(self._redact)
        redactor.learn(original)
        for secret, mask in self._stubs.evidence().secrets.items():
            redactor.know(secret, mask)
        ids = {observation.id for observation in original.select()}
        for call in calls:
            number = next(n for n in range(1, len(ids) + 2) if f"fetched-{n}" not in ids)
            ids.add(f"fetched-{number}")
            self._place(call, redactor.value(_observation(call, f"fetched-{number}")), turns)
        return redact_recording(structs.replace(original, traces=turns), self._redact)

    def _place(self, call: Call, fetched: Observation, turns: list[Turn]) -> None:
        source = self._stubs.world.sources[0]
        gap = call.miss and call.miss.unanswered
        if gap and gap in source.calls:
            answer = {
                name: getattr(fetched, name) for name in ("output", "error", "raised", "level", "captured")
            }
            filled = structs.replace(gap.observation, **answer)
            observations = turns[gap.turn].observations
            observations[_position(observations, gap)] = filled
            return
        equals = [each.turn for each in source.by_tool.get(call.name, ()) if each.key == call.key]
        turn = min(max([call.turn or 0, *equals]), len(turns) - 1)
        # It was read before any write that touches it, so that is where it must stand.
        first = self._stubs.recorded_write_after(call)
        if first and first.turn <= turn:
            observations = turns[first.turn].observations
            observations.insert(_position(observations, first), fetched)
        else:
            turns[turn].observations.append(fetched)


def _position(observations: list[Observation], call: RecordedCall) -> int:
    return next(index for index, each in enumerate(observations) if each is call.observation)


def _observation(call: Call, id: str) -> Observation:
    raised = describe(call.exception) if call.exception else None
    return Observation(
        id,
        TOOL,
        call.name,
        level="ERROR" if raised else "DEFAULT",
        input=call.arguments,
        output=call.answer,
        error=call.error,
        raised=raised,
        metadata={FETCHED_KEY: True},
    )
