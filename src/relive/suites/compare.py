"""The verdict on one recorded session against another."""

from contextlib import suppress
from pathlib import Path

from relive.formats.fixture import SUFFIX
from relive.model.calls import Outcome
from relive.model.findings import Finding, ReplayCheck
from relive.model.recording import Recording
from relive.suites.case import ReplayCase
from relive.suites.folder import CASE_SUFFIX, read_cases
from relive.suites.proposals import propose_keys
from relive.values.display import as_text
from relive.values.keys import same
from relive.world.recorded import RecordedWorld


def case_for(path: Path, recording: Recording, other: Recording) -> ReplayCase:
    """The recording's own case if it has a case file, and otherwise the one that `pin` would write."""
    stem = path.name.removesuffix(SUFFIX)
    if path.name.endswith(SUFFIX) and path.with_name(stem + CASE_SUFFIX).exists():
        return next(case for case in read_cases(path.parent) if case.id == stem)
    return ReplayCase.from_recording(recording, **propose_keys(recording, other))


def compare(case: ReplayCase, other: Recording) -> ReplayCheck:
    """Make the other session's calls against the case."""
    stubs = case.stubs()
    for made in RecordedWorld(other, tools=case._keys.tools).sources[0].calls:
        if made.turn < stubs.start_turn or made.fetched:
            continue
        stubs.turn = made.turn
        # The log holds the outcome, whether it was a miss or a recorded error.
        with suppress(Exception):
            stubs.call(made.name, made.arguments or {})
        call = stubs.log[-1]
        # Here, unlike in a replay, it is known whether the call really worked.
        call.failed = made.failed
        answer = made.observation
        if call.source and answer.captured and not same(call.source.observation.output, answer.output):
            message = f"{made.name} gave the two sessions different answers to the same call"
            stubs.note(Finding("warning", "other_answer", message, made.turn + 1, len(stubs.log), made.name))
    replies = [turn.output for turn in other.traces[stubs.start_turn :] if turn.answered]
    owed_reply = any(as_text(turn.output).strip() for turn in stubs.recording.traces)
    return case._judge(stubs.evidence(), Outcome(replies, owed_reply=owed_reply))
