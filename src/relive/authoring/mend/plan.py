"""Replaying a suite and working out its new recordings. Nothing here changes the suite."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

from msgspec import Struct, field, structs

from relive.authoring.mend.causes import Cause, causes_of_change, causes_of_failure
from relive.authoring.mend.contract import Amendment, amendment_for, obstacle, with_recording
from relive.authoring.mend.fetching import Fetcher
from relive.authoring.mend.new_recording import lacks_pattern, new_recording
from relive.authoring.playback import play
from relive.capture.clients import capture_models
from relive.data.calls import Call
from relive.data.errors import FormatError, SuiteError
from relive.data.findings import Finding, ReplayCheck
from relive.data.recording import is_assumed
from relive.formats.fixture import from_bytes
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.run.agents import Agent
from relive.run.attempt import Attempt
from relive.run.options import RunOptions
from relive.run.replay_case import ReplayCase
from relive.run.runner import Runner
from relive.stubs.watched import WatchedStubs
from relive.suites.case import Case, CaseRecordings
from relive.suites.start import resolve_start
from relive.suites.suite import Suite

_UNSEEN_MODEL = (
    "the agent reported no model calls, so the recorded ones would be lost; "
    "send them as modelCalls with each reply, or name the case with --case"
)


class Named(Struct):
    """The failures that the user means."""

    case_ids: Collection[str] = ()
    causes: Collection[str] = ()

    def covers(self, case: Case, causes: list[Cause]) -> bool:
        """Every cause must be named, so that no regression rides along with a meant change."""
        return case.id in self.case_ids or all(any(map(each.is_named_by, self.causes)) for each in causes)


class Review(Struct):
    """What became of one case."""

    name: str
    case: Case
    check: ReplayCheck
    """The verdict on the live replay."""
    causes: list[Cause] = []
    needs_naming: bool = False
    recording: bytes | None = None
    """The new fixture, if the case is to change."""
    amendment: Amendment = field(default_factory=Amendment)
    assumed: list[str] = []
    """The tools that have an assumed answer in it."""
    reason: str | None = None
    """Why it cannot change, named or not."""
    caveat: str | None = None
    """Why a named case that changes is still not green under the recorded model."""
    has_model_calls: bool = False

    def refuse(self, reason: str) -> None:
        self.recording, self.amendment, self.reason = None, Amendment(), reason


class _Replay(Struct):
    attempt: Attempt
    stubs: WatchedStubs
    fetcher: Fetcher | None


def review_suite(
    suite: Suite,
    agent: Agent,
    options: RunOptions,
    named: Named,
    advance: Callable[[ReplayCheck], None] | None = None,
) -> list[Review]:
    """Each case is replayed once with the live model, so what is shown is what would be written.

    Under `miss_policy="passthrough"`, a read that the real tool answers truthfully is no drift.
    """
    if agent.external is None:
        capture_models()
    replays: dict[int, _Replay] = {}

    def watch(attempt: Attempt) -> None:
        loaded, redact = attempt.loaded, attempt.case.keys.redact
        world = loaded.world(options.local or ())
        attempt.stubs = stubs = WatchedStubs(world, options, loaded.start, redact, loaded.tools_in_contract)
        fetcher = Fetcher(stubs, redact) if options.miss_policy == "passthrough" else None
        replays[id(attempt.case)] = _Replay(attempt, stubs, fetcher)

    reviews = {}
    with Runner(agent, options, ReplayCase, watch=watch) as runner:
        for result in runner.run(suite.cases):
            case = suite.cases[result.index]
            review = reviews[result.index] = Review(suite.names[result.index], case, result.check)
            try:
                _decide(review, replays.pop(id(case)), named, is_external=agent.external is not None)
            except (FormatError, SuiteError) as error:
                review.refuse(str(error))
            if advance:
                advance(result.check)
    ordered = [reviews[index] for index in sorted(reviews)]
    _try_recorded_model([each for each in ordered if each.recording and each.has_model_calls], agent, options)
    return ordered


def _decide(review: Review, replay: _Replay, named: Named, *, is_external: bool) -> None:
    case, stubs, loaded = review.case, replay.stubs, replay.attempt.loaded
    fetched = set(replay.fetcher.truthful()) if replay.fetcher else set()
    numbers = {number for number, call in enumerate(stubs.log, 1) if call in fetched}
    findings = [
        each
        for each in review.check.findings
        if each.status and not (each.kind == "drift" and each.call in numbers)
    ]
    if findings:
        review.causes, review.needs_naming = causes_of_failure(findings, case.keys.tools), True
        review.reason = _unanswered(replay, fetched, findings) or obstacle(findings)
        if review.reason or not named.covers(case, review.causes):
            return
    recording = from_bytes(data := to_bytes(new_recording(replay.attempt, stubs)))
    if not findings:
        review.causes = causes_of_change(loaded.recording, recording, loaded.start)
        if not review.causes:
            return
        review.causes += [Cause("a bad case is mended, and becomes an ordinary one")] * case.keys.bad
    amendment = Amendment(_same_start(replay.attempt, recording))
    if case.keys.bad or findings:
        amendment |= amendment_for(case, amendment.applied_to(case.keys, case.place), recording, loaded.start)
    own = play(with_recording(case, amendment.applied_to(case.keys, case.place), recording), recording)
    had_model_calls = any(turn.generations for turn in loaded.recording.traces[loaded.start :])
    if not own.passed:
        review.reason = f"the new recording would not pass its case: {_first_problem(own)}"
    elif lacks_pattern(loaded.recording, case.keys.redact):
        review.reason = "its recording was masked with a pattern that the case lacks; add it to redact"
    elif is_external and had_model_calls and not stubs.generations and case.id not in named.case_ids:
        review.reason = _UNSEEN_MODEL
    else:
        review.recording, review.amendment = data, amendment
        review.assumed = sorted({call.name for call in recording.tool_calls() if is_assumed(call)})
        review.has_model_calls = bool(stubs.generations)


def _unanswered(replay: _Replay, fetched: set[Call], findings: list[Finding]) -> str | None:
    """An agent that got an error of Relive's for an answer has shown nothing worth keeping."""
    stubs = replay.stubs
    for number, call in enumerate(stubs.log, 1):
        if call.served == "miss" and call not in stubs.assumer.made and call not in fetched:
            # A rename, or an argument to ignore, is the better cure.
            if mendable := next((each for each in findings if each.call == number and each.repair), None):
                return f"{mendable.message}; {mendable.fix}"
            cure = "pass --fetch to run the real read, or --sandbox"
            why = replay.attempt.redactor().text(replay.fetcher.why_not(call)) if replay.fetcher else cure
            return f"no recording answers a call of {call.name}; {why}"
    return None


def _same_start(attempt: Attempt, recording: Recording) -> dict[str, int]:
    """A `start_at` that keeps the case's first turn, where the old one no longer would."""
    loaded, place = attempt.loaded, attempt.case.place
    for start_at, keys in ((attempt.case.keys.start_at, {}), (loaded.start, {"start_at": loaded.start})):
        with suppress(SuiteError):
            if resolve_start(recording, start_at, place) == (loaded.start, loaded.state):
                return keys
    raise SuiteError("its start_at would lead to another turn or state; write it as a turn's number first")


def _try_recorded_model(reviews: list[Review], agent: Agent, options: RunOptions) -> None:
    """Run the agent offline on each new recording, as CI will."""
    offline = RunOptions(
        local=options.local,
        model="recorded",
        concurrency=options.concurrency,
        timeout_seconds=options.timeout_seconds,
    )
    with Runner(agent, offline, ReplayCase) as runner:
        for result in runner.run([_as_accepted(each) for each in reviews]):
            review, check = reviews[result.index], result.check
            if check.passed:
                continue
            problem = f"under --model recorded it would be {check.status}: {_first_problem(check)}"
            # A prompt that holds the real time never passes offline, and must not bar a named change.
            if review.needs_naming and all(f.code == "model_request" for f in check.findings if f.status):
                review.caveat = problem
            else:
                review.refuse(problem)


def _as_accepted(review: Review) -> Case:
    case = review.case
    keys = review.amendment.applied_to(case.keys, case.place)
    return structs.replace(with_recording(case, keys, Recording("")), read=partial(_read, review.recording))


def _read(data: bytes | None) -> CaseRecordings:
    return CaseRecordings(from_bytes(data) if data else None)


def _first_problem(check: ReplayCheck) -> str:
    return next(each for each in check.findings if each.status).message.partition("\n")[0]
