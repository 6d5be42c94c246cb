"""Playing a recorded session against a case, with no agent and no model."""

from contextlib import suppress
from itertools import takewhile

from msgspec import structs

from relive.data.calls import RecordedCall
from relive.data.evidence import Exchange
from relive.data.findings import Finding, ReplayCheck, Status
from relive.data.recording import TOOL
from relive.formats.recording import Recording
from relive.rules.decisions.reading import replayed_steps
from relive.rules.result import weigh
from relive.rules.rule import Table
from relive.run.attempt import Attempt
from relive.stubs.played import PlayedStubs, ran_for_real
from relive.stubs.stubs import Stubs
from relive.stubs.tools.recorded import RecordedWorld
from relive.suites.case import Case
from relive.suites.keys import merge
from relive.suites.start import prompt_of, turns_to_send
from relive.values.context import context_of
from relive.values.keys import same


def without_outsiders(case: Case) -> Case:
    """The case less what takes a judge, a scorer or a sandbox. The same writes stand for the same state."""
    effects = "same" if case.keys.effects == "state" else case.keys.effects
    keys = structs.replace(case.keys, judge=[], min_scores={}, effects=effects)
    return case if keys == case.keys else structs.replace(case, keys=keys)


def play(case: Case, session: Recording, *, is_replay: bool = False) -> ReplayCheck:
    """The verdict on an agent that does and says just what the session shows.

    A replay's arguments are given as they stand, since `renamed_args` may misread them.
    """
    attempt = _played(case, session, is_replay)
    return attempt.verdict(owed_reply=attempt.owes_reply)


def status_of(case: Case, session: Recording) -> Status:
    """As `play`, without the cost of a result to show."""
    attempt = _played(case, session)
    return weigh(attempt.rules, attempt.replay(owed_reply=attempt.owes_reply))[0]


def passes_idle_agent(case: Case) -> bool:
    """A judge or a scorer might tell, so a case that has one does not."""
    return not (case.keys.judge or case.keys.min_scores) and idle_status(case) == "PASS"


def idle_status(case: Case) -> Status:
    """The verdict on an agent that calls nothing and says nothing of use."""
    recording = case.loaded().recording
    turns = [
        structs.replace(turn, observations=[], output=None if turn.output is None else "Hm.")
        for turn in recording.traces
    ]
    return status_of(without_outsiders(case), structs.replace(recording, traces=turns))


def relaxations(case: Case, session: Recording, *, only_learned: bool = False) -> Table:
    """The keys of a case file with which the session meets each rule that it breaks and that may give way."""
    attempt = _played(case, session)
    replay = attempt.replay()
    table: Table = {}
    for rule in attempt.rules:
        if (rule.is_learned or not only_learned) and any(finding.status for finding in rule.check(replay)):
            table = merge(table, rule.relaxed_for(replay))
    return table


def play_attempt(case: Case, session: Recording) -> tuple[Attempt, PlayedStubs, ReplayCheck]:
    """As `play`, for a session that `PlayedStubs` can answer as its agent was answered."""
    case = without_outsiders(case)
    stubs = PlayedStubs(case.loaded().world(*ran_for_real(session)), case.loaded().start, case.keys.redact)
    attempt = _played(case, session, True, stubs)
    return attempt, stubs, attempt.verdict(owed_reply=attempt.owes_reply)


def _played(case: Case, session: Recording, is_replay: bool = False, stubs: Stubs | None = None) -> Attempt:
    attempt = Attempt(case, stubs=stubs, has_agent=False)
    stubs, (local, sandboxed) = attempt.stubs, ran_for_real(session) if stubs else ((), ())
    stubs.played_by, world = "session", stubs.world
    if session is not stubs.recording:
        world = RecordedWorld(session, tools=case.keys.tools, local=local, sandboxed=sandboxed)
    calls = [call for call in world.own.calls if call.turn >= stubs.start_turn and not call.fetched]
    for made in calls:
        _make(structs.replace(made, arguments=made.observation.input) if is_replay else made, stubs)
    for at, made in enumerate(calls):
        later = map(calls.__getitem__, range(at + 1, len(calls)))
        stubs.log[at].calls_before_answer = at + 1 + len(list(takewhile(made.overlaps, later)))
    for number in turns_to_send(session, stubs.start_turn):
        turn, stubs.turn = session.traces[number], number
        attempt.exchanges.append(Exchange(prompt_of(turn), 1, len(stubs.generations), turn.output, 1))
        is_recorded = [turn.input] == [each.input for each in stubs.recording.traces[number : number + 1]]
        attempt.exchanges[-1].position = number - stubs.start_turn if is_recorded else None
        stubs.generations += turn.generations
        stubs.observed += [(number, each) for each in replayed_steps(turn) if each.type != TOOL]
    return attempt


def _make(made: RecordedCall, stubs: Stubs) -> None:
    stubs.turn = made.turn
    if isinstance(stubs, PlayedStubs):
        stubs.due = made.observation
    # The log holds the outcome, whether it was a miss or a recorded error.
    with suppress(Exception):
        stubs.call(made.name, made.arguments or {}, context=context_of(made.observation), takes_stream=False)
    call, answer = stubs.log[-1], made.observation
    if isinstance(stubs, PlayedStubs):
        return stubs.settle(call)
    # Here, unlike in a replay, it is known whether the call really worked, and what it answered.
    call.failed = made.failed
    if call.served == "miss":
        call.answer = answer.output
    elif call.source and answer.captured and not same(call.source.observation.output, answer.output):
        message = f"{made.name} gave the two sessions different answers to the same call"
        stubs.note(Finding("warning", "other_answer", message, made.turn + 1, len(stubs.log), made.name))
