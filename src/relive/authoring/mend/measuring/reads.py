"""Adding the answers that the attempts fetched to their cases' recordings."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import structs

from relive.authoring.mend.changes import Change, FetchedAnswers
from relive.authoring.mend.fetching import declared_reads, extended
from relive.authoring.mend.measuring.journal import KeptAttempt
from relive.authoring.mend.measuring.judging import Judged, Playback, judged
from relive.authoring.mend.measuring.trial import Trial
from relive.data.calls import Call
from relive.data.recording import Observation
from relive.formats.fixture_writer import to_bytes
from relive.stubs.played import ANSWERED_KEY, SECOND_KEY
from relive.suites.case import Case


class FetchedReads:
    """Only the reads that still miss under `settings` are added."""

    def __init__(self, trial: Trial, settings: Sequence[Change]) -> None:
        self.changes: list[Change] = []
        self.left: list[str] = []
        self.foreseen: dict[str, list[Case]] = {}
        """Where the attempts keep asking new things: for each, its case with only the others' answers.

        With its own, it would pass more often than any later run will.
        """
        for case, attempts in trial.under(settings, trial.troubled):
            if any(each.playback and _fetched(each.playback) for each in attempts):
                self._add(case, attempts, trial)

    def _add(self, case: Case, attempts: list[Judged], trial: Trial) -> None:
        kept, name = trial.attempts[case.id], trial.names[case.id]
        after = _with_answers(case, kept)
        checks = [check for each in kept if (check := judged(each, after).check) is not None]
        if (
            all(each.status == "FAIL" for each in checks)
            and checks
            and case.id not in trial.approval.case_ids
        ):
            self.left.append(f"{name}: it fails with the fetched answers too; pass --accept CASE to add them")
            return
        self.changes.append(FetchedAnswers(case.id, to_bytes(after.loaded().recording)))
        playbacks = [each.playback for each in attempts if each.playback]
        for playback in playbacks:
            self.changes += declared_reads(playback.attempt, _fetched(playback))
        if tools := list(_ever_new(playbacks)):
            self.foreseen[case.id] = [
                _with_answers(case, [*kept[:at], *kept[at + 1 :]]) for at in range(len(kept))
            ]
            self.left += [
                f"{name}: its attempts keep calling {tool} in new ways, so later runs will drift too; "
                f"if it is safe to run for real, set live = true under [tools.{tool}]"
                for tool in tools
            ]


def _fetched(playback: Playback) -> dict[Call, Observation]:
    return {
        call: structs.replace(
            given,
            name=call.name,
            parent_id=None,
            start_time=None,
            end_time=None,
            metadata={
                key: each for key, each in given.metadata.items() if key not in (ANSWERED_KEY, SECOND_KEY)
            },
        )
        for call, given in playback.stubs.given.items()
        if call.served == "miss" and given.metadata.get(ANSWERED_KEY) == "fetched"
    }


def _with_answers(case: Case, attempts: list[KeptAttempt]) -> Case:
    for kept in attempts:
        if (playback := judged(kept, case).playback) and (answers := _fetched(playback)):
            own = extended(playback.stubs, answers)
            case = case.with_recordings(structs.replace(case.loaded().recordings, own=own))
    return case


def _ever_new(playbacks: list[Playback]) -> Iterator[str]:
    """The tools of which several attempts made a call that no other attempt made."""
    asked = [{(call.name, call.key) for call in _fetched(each)} for each in playbacks]
    times = Counter(call for each in asked for call in each)
    lone = Counter(name for each in asked for name in {call[0] for call in each if times[call] == 1})
    return (name for name, attempts in sorted(lone.items()) if attempts > 1)
