"""Watching an attempt, and putting it in the journal. This runs where the agent does."""

import zlib
from collections.abc import Sequence
from functools import partial

from msgspec import structs

from relive.authoring.mend.fetching import declare_tools, is_fetched, left_out
from relive.authoring.mend.measuring.differences import counterpart, variations
from relive.authoring.mend.measuring.journal import Journal, KeptAttempt
from relive.authoring.mend.measuring.judging import keys_of
from relive.authoring.mend.new_recording import new_recording
from relive.authoring.mend.renames import doubtful_renames
from relive.authoring.playback import play_attempt
from relive.data import times
from relive.data.calls import Call
from relive.data.errors import FormatError, SuiteError
from relive.data.findings import ReplayCheck, TraceDiff
from relive.data.recording import Observation
from relive.formats.fixture import from_bytes
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.run.attempt import Attempt
from relive.stubs.played import ANSWERED_KEY, SECOND_KEY, Answered
from relive.stubs.tools.sources import ToolRequest
from relive.stubs.watched import WatchedStubs
from relive.values.diff import differences
from relive.verdict.nearest import is_unmasked


class MeasuredStubs(WatchedStubs):
    """They assume an answer only where a setting may yet give one. Any other miss is an error."""

    is_learning = False
    """Whether other words, another order or a generated value get the recorded answer."""

    def assumed(self, request: ToolRequest) -> Observation | None:
        call = request.call
        if call.miss is None or not all(each in self.assumer.made for each in call.miss.surplus):
            return None
        if (recorded := counterpart(call, self)) is None:
            # It may be an optional write, or a renamed one.
            return super().assumed(request)
        found = list(variations(recorded, call))
        if not found:
            return super().assumed(request) if call.miss.surplus else None
        if not (self.is_learning and all(each.setting for each in found)):
            return None
        answer = super().assumed(request) if call.writes else recorded.observation
        return answer if answer and answer.captured else None

    def written_down(self, call: Call, observation: Observation) -> Observation:
        marks = {ANSWERED_KEY: self._how_answered(call), SECOND_KEY: call.start_nanos // 10**9}
        return structs.replace(
            observation,
            name=self.given_names.get(call, observation.name),
            # The log spells a sandbox's ids as the recording does.
            input=call.arguments if self.world.sandboxed else observation.input,
            metadata=observation.metadata | marks,
        )

    def bind_missed_secrets(self) -> None:
        """So that a secret gets its recorded placeholder, also in a call that missed for another reason."""
        for call in self.log:
            if call.miss and (recorded := counterpart(call, self)):
                for each in differences(recorded.fields, call.fields):
                    if is_unmasked(each, call):
                        self.bind_secrets(each.old, each.new, call.shown)

    def _how_answered(self, call: Call) -> Answered | None:
        if call.served == "local" or call.served == "sandbox" or call.served == "live":
            return call.served
        if call.served != "miss":
            return None
        if assumption := self.assumer.made.get(call):
            return None if assumption.model else "made up"
        if call.error is not None and call.answered_by is None:
            return "refused"
        return "fetched" if call.answered_by == "the real tool" and is_fetched(call, self) else None


class AttemptWatcher:
    """A runner's `watch`. `tools` are the paths that `--tools` gave."""

    def __init__(self, journal: Journal, tools: Sequence[str], is_learning: bool) -> None:
        self._journal, self._tools, self._is_learning = journal, tools, is_learning

    def __call__(self, attempt: Attempt) -> None:
        declare_tools(self._tools)
        loaded, options = attempt.loaded, attempt.options
        world = loaded.world(options.local or ())
        stubs = MeasuredStubs(world, options, loaded.start, loaded.keys.redact, loaded.tools_in_contract)
        stubs.is_learning = self._is_learning
        attempt.stubs, attempt.keep_result = stubs, partial(self._keep, attempt, stubs)

    def _keep(self, attempt: Attempt, stubs: MeasuredStubs, check: ReplayCheck) -> None:
        kept = KeptAttempt(
            _without_inner_misses(check, stubs),
            ignored_in_prompt=attempt.loaded.keys.ignore_in_prompt,
            called=sorted({*stubs.given_names.values()}),
            doubtful=doubtful_renames(check, stubs),
            unfetched=left_out(attempt, reads_only=True),
        )
        try:
            if attempt.exchanges and not attempt.loaded.missing:
                fixture = to_bytes(_session(attempt, stubs))
                case = attempt.case.with_recordings(attempt.loaded.recordings)
                _, again, played = play_attempt(case, from_bytes(fixture))
                kept.session, kept.withheld = zlib.compress(fixture), again.withheld
                kept.played = sorted(keys_of(played.findings))
        except (FormatError, SuiteError) as error:
            kept.unfetched.append(str(error))
        self._journal.write(attempt.case.id, attempt.case.first_repeat, kept)


def _session(attempt: Attempt, stubs: MeasuredStubs) -> Recording:
    """Its turns have their real times, by which a reading of the clock in a reply is known."""
    stubs.bind_missed_secrets()
    session = new_recording(attempt, stubs)
    turns = list(session.traces)
    for number, exchange in enumerate(attempt.exchanges, stubs.start_turn):
        turns[number] = structs.replace(
            turns[number], start_time=times.from_nanos(exchange.start_nanos), end_time=None
        )
    return structs.replace(session, traces=turns)


def _without_inner_misses(check: ReplayCheck, stubs: MeasuredStubs) -> ReplayCheck:
    """The calls that a fetched tool made are not made again once its answer is recorded."""
    inner = {each.what for each in stubs.timeline if each.inside and each.inside.served == "miss"}
    numbers = {number for number, call in enumerate(stubs.log, 1) if call in inner}
    findings = [each for each in check.findings if not (each.kind == "drift" and each.call in numbers)]
    return structs.replace(check, findings=findings, trace_diff=TraceDiff())
