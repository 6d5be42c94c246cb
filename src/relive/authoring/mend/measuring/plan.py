"""From a measurement's attempts to proven changes, and the baseline that is true under them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from relive.authoring.mend.changes import Change, Edits, Loosening
from relive.authoring.mend.measuring.judging import Judged, judged
from relive.authoring.mend.measuring.reads import FetchedReads
from relive.authoring.mend.measuring.rules import LooserRules
from relive.authoring.mend.measuring.trial import Trial
from relive.authoring.mend.measuring.values import value_settings
from relive.data.findings import ReplayCheck
from relive.data.gate.baseline import Baseline, counted, note_of
from relive.suites.baseline import digest

_MADE_OR_LEFT_OUT = ("unrecorded_write", "missing_write")


class MeasuredPlan(Struct):
    """Cases go by their ids."""

    changes: list[Change]
    checks: dict[str, list[ReplayCheck]] = {}
    """Of the attempts that can be judged under the changes."""
    digests: dict[str, str] = {}
    left: list[str] = []

    @property
    def edits(self) -> Edits:
        return Edits.of(self.changes)

    def baseline(self, model: str) -> Baseline:
        notes = {id: [*map(note_of, checks)] for id, checks in self.checks.items() if checks}
        return Baseline(
            model=model, cases={id: counted(each, self.digests[id]) for id, each in notes.items()}
        )


def plan_of(trial: Trial, changes: Sequence[Change] = (), reads: FetchedReads | None = None) -> MeasuredPlan:
    """With just these changes."""
    plan = MeasuredPlan(list(changes))
    for case, attempts in trial.under(changes, trial.names):
        if reads and case.id in reads.foreseen and case.id in plan.edits.recordings:
            recordings = (each.loaded().recordings for each in reads.foreseen[case.id])
            attempts = [*map(judged, trial.attempts[case.id], map(case.with_recordings, recordings))]
        checks = (
            now.check for kept, now in zip(trial.attempts[case.id], attempts, strict=True) if kept.is_reusable
        )
        plan.checks[case.id] = [each for each in checks if each is not None]
        plan.digests[case.id] = digest(case.loaded().recording)
    return plan


class Planner:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._values = value_settings(trial)

    def plan(self, optional: Sequence[Loosening] = ()) -> MeasuredPlan:
        trial = self._trial
        settings: list[Change] = [*trial.renames, *self._values, *optional]
        reads = FetchedReads(trial, settings)
        changes = [*settings, *reads.changes]
        rules = LooserRules(trial, changes)
        looser = list(rules.changes())
        changes += [each for each in looser if self._turns_to_pass(each, [*changes, *looser])]
        left = [*trial.left, *reads.left, *rules.left]
        while harm := self._harm(changes):
            culprit, name = harm
            changes = [each for each in changes if each is not culprit]
            left.append(f"{name}: a change was withdrawn, since an attempt that passed would not with it")
        plan = plan_of(trial, changes, reads)
        for id, checks in plan.checks.items():
            drifting = {each.tool for check in checks for each in check.findings if each.kind == "drift"}
            lines = (line for kept in trial.attempts[id] for line in kept.unfetched)
            own = (line for line in lines if "(" not in line or line.partition("(")[0] in drifting)
            left += [f"{trial.names[id]}: {line}" for line in own]
        plan.left = list(dict.fromkeys(left))
        return plan

    def maybe_optional(self, plan: MeasuredPlan) -> Iterator[Loosening]:
        """For each write that some attempts make and others leave out, with no other fault."""
        cases_of: dict[str, list[str]] = {}
        for id, checks in plan.checks.items():
            found = (each for check in checks for each in check.findings if each.code in _MADE_OR_LEFT_OUT)
            for tool in {each.tool for each in found if each.tool}:
                cases_of.setdefault(tool, []).append(id)
        for tool, ids in sorted(cases_of.items()):
            line, tally = Loosening(None, ("tools", tool, "optional"), True, ""), Counter[bool]()
            for case, attempts in self._trial.under([*plan.changes, line], ids):
                kept = zip(self._trial.attempts[case.id], attempts, strict=True)
                made = [tool in each.called for each, now in kept if _is_good_but_for(tool, now)]
                tally.update(made if len(set(made)) > 1 else ())
            if tally:
                line.evidence = (
                    f"{tally[True]} attempts made it and {tally[False]} did not, with no other fault"
                )
                yield line

    def _turns_to_pass(self, change: Loosening, changes: list[Change]) -> bool:
        ids = [change.case_id] if change.case_id else self._trial.troubled
        cases = self._trial.with_and_without(changes, [each for each in changes if each is not change], ids)
        return any(loose.passed and not strict.passed for attempts in cases for loose, strict in attempts)

    def _harm(self, changes: list[Change]) -> tuple[Change, str] | None:
        """The first change with which an attempt no longer passes, and the name of its case."""
        trial, renames = self._trial, len(self._trial.renames)

        def harmed(count: int, ids: list[str]) -> Iterator[str]:
            for case, attempts in trial.under(changes[:count], ids):
                if any(
                    was and not now.passed for was, now in zip(trial.passes[case.id], attempts, strict=True)
                ):
                    yield case.id

        ids = [id for id, passes in trial.passes.items() if any(passes) and len(changes) > renames]
        if (id := next(harmed(len(changes), ids), None)) is None:
            return None
        count = next(count for count in range(renames + 1, len(changes) + 1) if any(harmed(count, [id])))
        return changes[count - 1], trial.names[id]


def _is_good_but_for(tool: str, attempt: Judged) -> bool:
    """Where no recording has the write, it still lacks an answer."""
    findings = attempt.check.findings if attempt.check is not None else None
    return findings is not None and all(
        each.kind == "drift" and each.tool == tool for each in findings if each.status
    )
