"""Playing a recorded session against a case, with no agent and no model."""

from contextlib import suppress

from msgspec import structs

from relive.data.evidence import Exchange
from relive.data.findings import Finding, ReplayCheck
from relive.formats.recording import Recording
from relive.run.attempt import Attempt
from relive.stubs.tools.recorded import RecordedWorld
from relive.suites.case import Case
from relive.suites.start import prompt_of, turns_to_send
from relive.values.display import as_text
from relive.values.keys import same


def without_outsiders(case: Case) -> Case:
    """The case less what takes a judge, a scorer or a sandbox. The same writes stand for the same state."""
    effects = "same" if case.keys.effects == "state" else case.keys.effects
    return structs.replace(case, keys=structs.replace(case.keys, judge=[], min_scores={}, effects=effects))


def play(case: Case, session: Recording) -> ReplayCheck:
    """The verdict on an agent that does and says just what the session shows."""
    attempt = Attempt(case)
    stubs = attempt.stubs
    for made in RecordedWorld(session, tools=case.keys.tools).sources[0].calls:
        if made.turn < stubs.start_turn or made.fetched:
            continue
        stubs.turn = made.turn
        # The log holds the outcome, whether it was a miss or a recorded error.
        with suppress(Exception):
            stubs.call(made.name, made.arguments or {})
        call = stubs.log[-1]
        # Here, unlike in a replay, it is known whether the call really worked, and what it answered.
        call.failed = made.failed
        answer = made.observation
        if call.served == "miss":
            call.answer = answer.output
        elif call.source and answer.captured and not same(call.source.observation.output, answer.output):
            message = f"{made.name} gave the two sessions different answers to the same call"
            stubs.note(Finding("warning", "other_answer", message, made.turn + 1, len(stubs.log), made.name))
    for number in turns_to_send(session, stubs.start_turn):
        turn, stubs.turn = session.traces[number], number
        attempt.exchanges.append(Exchange(prompt_of(turn), 1, len(stubs.generations), turn.output, 1))
        stubs.generations += turn.generations
    owed_reply = any(as_text(turn.output).strip() for turn in stubs.recording.traces[stubs.start_turn :])
    return attempt.verdict(owed_reply=owed_reply)
