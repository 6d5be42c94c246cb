"""Whether one replay may become its case's recording, and what the user must name for that."""

from contextlib import suppress

from msgspec import structs

from relive.authoring.learn.proposal import values_of
from relive.authoring.learn.reads import required_reads
from relive.authoring.learn.session import Session
from relive.authoring.mend.causes import LONGEST_SHOWN, MISSES, Cause, causes_of_change, causes_of_failure
from relive.authoring.mend.changes import Edits, NewRecording, Review, RuleEdit
from relive.authoring.mend.fetching import is_fetched, why_not_fetched
from relive.authoring.mend.new_recording import new_recording
from relive.authoring.mend.store import Store
from relive.authoring.mend.text_changes import text_changes
from relive.authoring.playback import idle_status, play, relaxations, without_outsiders
from relive.data.errors import SuiteError
from relive.data.findings import Finding, ReplayCheck
from relive.data.recording import is_assumed
from relive.formats.fixture import from_bytes
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.rules.decisions.reading import recorded_decisions
from relive.rules.rule import Table
from relive.rules.table import may_relax
from relive.run.attempt import Attempt
from relive.stubs.watched import WatchedStubs
from relive.suites.case import Case, CaseRecordings
from relive.suites.keys import merge
from relive.suites.start import resolve_start
from relive.values.display import show_call

_DRIFT_FROM_RECORDING = (
    *MISSES,
    "changed_context",
    "approval_skipped",
    "step_unclear",
    "confirm_unclear",
    "rewording_unclear",
    "reply_unclear",
    "misreported_write",
    "undeclared_tools",
)
_UNSEEN_MODEL = (
    "no model call passed through Relive, so the recorded ones would be lost; "
    "point the agent's model client at modelUrl, or name the case with --case"
)
_CHECKS_NOTHING = (
    "with its new recording it would pass an agent that does nothing; "
    "give it says or expect_tools first, or delete the case"
)


class Reviewer:
    """It raises a `SuiteError` with the reason if the case cannot change, named or not."""

    def __init__(self, attempt: Attempt, store: Store, settings: Edits) -> None:
        assert isinstance(attempt.stubs, WatchedStubs)
        self._attempt, self._stubs, self._loaded = attempt, attempt.stubs, attempt.loaded
        self._case = attempt.case.with_recordings(attempt.loaded.recordings)
        self._store, self._settings = store, settings

    def fill(self, review: Review, *, may_lose_model_calls: bool) -> None:
        stubs, old, start = self._stubs, self._loaded.recording, self._loaded.start
        failures = self._failures(review.check)
        review.causes = causes_of_failure(failures)
        review.needs_naming = bool(review.causes)
        self._refuse_obstacles(failures)
        recording = from_bytes(fixture := to_bytes(new_recording(self._attempt, stubs)))
        table, broken = self._rule_edit(recording)
        review.causes = causes_of_failure(failures + broken, text_changes(stubs, recording, failures))
        review.needs_naming = bool(review.causes)
        if not review.causes:
            at_model = {name for call, name in stubs.given_names.items() if call.at_model}
            review.causes = causes_of_change(
                old, recording, start, self._case.keys.ignore_in_prompt, at_model
            )
            if not review.causes:
                return
            if self._case.keys.bad:
                review.causes.append(Cause("a bad case is mended, and becomes an ordinary one"))
        had_model_calls = any(turn.generations for turn in old.traces[start:])
        if had_model_calls and not (stubs.generations or may_lose_model_calls):
            raise SuiteError(_UNSEEN_MODEL)
        review.assumed = sorted({call.name for call in recording.tool_calls() if is_assumed(call)})
        review.changes = [NewRecording(self._case.id, fixture, bool(stubs.generations))]
        review.changes += [RuleEdit(self._case.id, table)] if table else []

    def _failures(self, check: ReplayCheck) -> list[Finding]:
        """A fetched read is no drift. A dropped fact is no failure, but the case would stop checking it."""
        fetched = {number for number, call in enumerate(self._stubs.log, 1) if is_fetched(call, self._stubs)}
        found = (each for each in check.findings if each.status or each.code == "dropped_fact")
        return [self._in_full(each) for each in found if not (each.kind == "drift" and each.call in fetched)]

    def _in_full(self, finding: Finding) -> Finding:
        """A verdict cuts the values of a new write short, and what is wrong with it may be in the rest."""
        if finding.code != "unrecorded_write" or finding.call is None:
            return finding
        call = self._stubs.log[finding.call - 1]
        arguments = self._attempt.redactor().value(call.arguments)
        return structs.replace(finding, message=show_call(call.name, arguments, LONGEST_SHOWN))

    def _refuse_obstacles(self, failures: list[Finding]) -> None:
        stubs = self._stubs
        # An agent that got an error of Relive's for an answer has shown nothing worth keeping.
        for number, call in enumerate(stubs.log, 1):
            is_unanswered = call.served == "miss" and call not in stubs.assumer.made
            if is_unanswered and (why := why_not_fetched(call, stubs)):
                if mendable := next((each for each in failures if each.call == number and each.repair), None):
                    raise SuiteError(f"{mendable.message}; {mendable.fix}")
                if self._attempt.options.miss_policy != "passthrough":
                    why = "pass --fetch to run the real read, or --sandbox"
                why = self._attempt.redactor().text(why)
                raise SuiteError(f"no recording answers a call of {call.name}; {why}")
        barring = [each for each in failures if each.status and not _may_be_meant(each)]
        # Drift comes before the crash that it leads to.
        if finding := min(barring, key=lambda each: each.kind == "omission", default=None):
            rest = finding.fix or ("change the case's rule first" if finding.status == "FAIL" else None)
            rest = "mend the agent first" if finding.code in ("crash", "no_reply") else rest
            raise SuiteError("; ".join(filter(None, [finding.message.partition("\n")[0], rest])))

    def _rule_edit(self, recording: Recording) -> tuple[Table, list[Finding]]:
        """The least edit of the case's keys with which the recording passes, and what it excuses."""
        keys, table = self._case.keys, self._same_start(recording)
        if keys.bad:
            # The recording sets the example from here on. What was forbidden stays so.
            table |= {"bad": None, "effects": "same"}
            table |= {"decisions": "same"} if recorded_decisions(recording) else {}
        case = self._with(recording, table)
        broken = [each for each in play(case, recording, is_replay=True).findings if each.status]
        if broken:
            table = merge(table, relaxations(case, recording))
            case = self._with(recording, table)
            if not (check := play(case, recording, is_replay=True)).passed:
                raise SuiteError(f"the new recording would not pass its case: {first_problem(check)}")
        added = self._checks_to_add(case, recording, table)
        if reads := added.pop("expect_tools", None):
            written = merge(self._store.defaults, self._store.table_of(self._case)) | table
            table["expect_tools"] = [*written.get("expect_tools", []), *reads]
        table |= added
        return table, [each for each in broken if _may_be_meant(each)]

    def _checks_to_add(self, case: Case, recording: Recording, table: Table) -> Table:
        """For a case that has lost its last write, or the last rule that took an agent to do anything."""
        keys, session = self._case.keys, Session(recording, case.keys.tools)
        if session.written and case.keys.effects != "any":
            return {}
        had_write = keys.effects != "any" and Session(self._loaded.recording, keys.tools).written
        is_emptied = idle_status(case) != "FAIL" and idle_status(self._case) == "FAIL"
        if not (is_emptied or ((had_write or keys.bad) and not case.keys.expect_tools)):
            return {}
        added = values_of(required_reads(session))
        is_excused = keys.bad or keys.judge or keys.min_scores
        if is_emptied and not is_excused and idle_status(self._with(recording, table | added)) != "FAIL":
            raise SuiteError(_CHECKS_NOTHING)
        return added

    def _with(self, recording: Recording, table: Table) -> Case:
        """The case alone with this recording. A judge, a scorer and a sandbox have had their say."""
        edits = structs.replace(self._settings, tables={self._case.id: table} if table else {})
        case = without_outsiders(self._store.case_after(self._case, edits))
        return case.with_recordings(CaseRecordings(recording))

    def _same_start(self, recording: Recording) -> Table:
        """A `start_at` that keeps the case's first turn, where the old one no longer would."""
        loaded = self._loaded
        for start_at, keys in ((self._case.keys.start_at, {}), (loaded.start, {"start_at": loaded.start})):
            with suppress(SuiteError):
                if resolve_start(recording, start_at, self._case.place) == (loaded.start, loaded.state):
                    return keys
        raise SuiteError(
            "its start_at would lead to another turn or state; write it as a turn's number first"
        )


def _may_be_meant(finding: Finding) -> bool:
    """What a person forbade may not, and neither may a replay that broke off or was not judged."""
    return finding.code in _DRIFT_FROM_RECORDING if finding.kind == "drift" else may_relax(finding)


def first_problem(check: ReplayCheck) -> str:
    return next(each for each in check.findings if each.status).message.partition("\n")[0]
