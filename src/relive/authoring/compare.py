"""The verdict on one recorded session against another."""

from contextlib import suppress
from pathlib import Path

from relive.authoring.proposals import propose_keys
from relive.cases.case import Case
from relive.cases.folder import CASE_SUFFIX, read_cases
from relive.cases.start import prompt_of
from relive.formats.fixture import SUFFIX
from relive.formats.recording import Recording
from relive.model.calls import Exchange
from relive.model.findings import Finding, ReplayCheck
from relive.run.attempt import Attempt
from relive.values.display import as_text
from relive.values.keys import same
from relive.world.tools.recorded import RecordedWorld


def case_for(path: Path, recording: Recording, other: Recording) -> Case:
    """The recording's own case if it has a case file, and otherwise the one that `pin` would write."""
    stem = path.name.removesuffix(SUFFIX)
    if path.name.endswith(SUFFIX) and path.with_name(stem + CASE_SUFFIX).exists():
        return next(case for case in read_cases(path.parent) if case.id == stem)
    return Case.of_recording(recording, None, propose_keys(recording, other))


def compare(case: Case, other: Recording) -> ReplayCheck:
    """Make the other session's calls against the case."""
    attempt = Attempt(case)
    stubs = attempt.stubs
    for made in RecordedWorld(other, tools=case.keys.tools).sources[0].calls:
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
    answered = (turn for turn in other.traces[stubs.start_turn :] if turn.answered)
    attempt.exchanges += [Exchange(prompt_of(turn), 1, reply=turn.output, end_nanos=1) for turn in answered]
    owed_reply = any(as_text(turn.output).strip() for turn in stubs.recording.traces)
    return attempt.verdict(owed_reply=owed_reply)
