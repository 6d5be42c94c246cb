"""Whether one case got worse, and whether another attempt could tell."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Self

from msgspec import Struct

from relive.data.findings import AgainstBaseline, AttemptNote, CaseBaseline, ReplayCheck
from relive.data.gate.baseline import Baseline, counted, without_outages
from relive.data.gate.noise import Count, Spread

MOST_ATTEMPTS = 16
NOT_IN_BASELINE = "the baseline lacks it"
# The chance of a false alarm in a whole run, from any case's failures and again from any case's causes.
_LEVEL = 0.004
# The same for what seldom happens by chance at all: a cause that the whole baseline lacks, or, where there
# may be no reruns, a case that always passed and now never does.
_RARE_LEVEL = 0.03
# "Again and again".
_FEWEST_TIMES = 2
_FEWEST_TIMES_IF_RARE = 4
# A cause that the whole baseline lacks gets this many attempts for each time that it came.
_TRIES_FOR_A_NEW_CAUSE = 3
# Where no rerun can be made, fewer attempts cannot tell a broken case from noise.
_FEWEST_TO_TELL = 3
# A case that never passed is run again while the attempts that are left have this chance of a pass.
_WORTH_A_TRY = 0.05


class Noise(Struct, frozen=True):
    """What a whole baseline shows."""

    failures: Spread
    causes: Spread
    known_causes: frozenset[str]
    known_violations: frozenset[str]
    has_flaky_case: bool
    excuses_failures: bool
    """A case that never passed may go on failing in the same way, as against an earlier report."""

    @classmethod
    def of(cls, cases: Collection[CaseBaseline], *, excuses_failures: bool = False) -> Self:
        causes = frozenset(cause for case in cases for cause in case.causes)
        counts = Counter(Count(times, case.attempts) for case in cases for times in case.causes.values())
        for case in cases:
            counts[Count(0, case.attempts)] += max(len(causes), 1) - len(case.causes)
        return cls(
            Spread.of(Counter(map(failures, cases))),
            Spread.of(+counts),
            causes,
            frozenset(code for case in cases for code in case.violations),
            any(0 < case.passes < case.attempts for case in cases),
            excuses_failures,
        )


class CaseGate(Struct, frozen=True):
    before: CaseBaseline
    noise: Noise

    def wants_another(self, notes: Sequence[AttemptNote]) -> bool:
        now = counted(notes)
        if now.passes == now.attempts or now.attempts >= MOST_ATTEMPTS or self._regression(now):
            return False
        if self._may_have_new_cause(now):
            return True
        if now.passes or self.before.passes or self.noise.excuses_failures:
            return bool(self.before.passes) and not now.passes
        so_far = Count(tries := self.before.attempts + now.attempts, tries)
        to_come = Count(left := MOST_ATTEMPTS - now.attempts, left)
        return self.noise.has_flaky_case and 1 - self.noise.failures.chance(so_far, to_come) >= _WORTH_A_TRY

    def judge(self, notes: Sequence[AttemptNote]) -> AgainstBaseline:
        before, now = self.before, counted(notes)
        if why := self._regression(now):
            if self._regression(counted(without_outages(notes))):
                return AgainstBaseline("worse", why, before)
            return AgainstBaseline("undecided", "the model's provider failed again and again", before)
        passed = _passes(before, now)
        if now.passes == now.attempts:
            return AgainstBaseline("passed", "", before)
        if now.passes or self._fails_as_before(now):
            return AgainstBaseline("flaky" if now.passes else "as before", passed, before)
        return AgainstBaseline("undecided" if before.passes else "never passed", passed, before)

    def _fails_as_before(self, now: CaseBaseline) -> bool:
        """Of a case that never passed in this run, and that no more attempts can be made at."""
        before, noise = self.before, self.noise
        if not noise.excuses_failures or self._may_have_new_cause(now):
            return False
        if before.passes and now.attempts >= MOST_ATTEMPTS:
            return False
        # Only noise that the baseline shows can explain why a case that always passed now never does.
        return before.passes < before.attempts or (noise.has_flaky_case and now.attempts >= _FEWEST_TO_TELL)

    def _may_have_new_cause(self, now: CaseBaseline) -> bool:
        """One that has come too often to be let go, and not yet often enough to be a regression."""
        before, noise = self.before, self.noise
        is_excused = noise.excuses_failures and not (before.passes or now.passes)
        return any(
            (cause not in noise.known_causes and now.attempts < times * _TRIES_FOR_A_NEW_CAUSE)
            or (is_excused and cause not in before.causes and times == now.attempts)
            for cause, times in now.causes.items()
        )

    def _regression(self, now: CaseBaseline) -> str | None:
        before, noise = self.before, self.noise
        if unseen := [code for code in now.violations if code not in noise.known_violations]:
            return f"a kind of violation that the baseline never saw ({unseen[0]})"
        # A small baseline cannot show how steady its cases are, so at the limit its majority decides.
        if not now.passes and now.attempts >= MOST_ATTEMPTS and 2 * before.passes > before.attempts:
            return _passes(before, now)
        is_collapse = noise.excuses_failures and before.passes == before.attempts and not now.passes
        chance = _chance(noise.failures, failures(before), failures(now))
        if chance * noise.failures.size <= (_RARE_LEVEL if is_collapse else _LEVEL):
            return _passes(before, now)
        for cause, times in now.causes.items():
            was = Count(before.causes.get(cause, 0), before.attempts)
            is_new = cause not in noise.known_causes and times >= _FEWEST_TIMES_IF_RARE
            # The more causes a baseline shows, the more it has missed.
            limit = (_RARE_LEVEL if is_new else _LEVEL) / noise.causes.size
            if _chance(noise.causes, was, Count(times, now.attempts)) <= limit:
                return f"{cause}: {_against(Count(times, now.attempts), was)}"
        return None


def gates_of_report(results: Mapping[str, ReplayCheck]) -> dict[str, CaseGate]:
    """With an earlier run as the baseline."""
    cases = Baseline.of(results.items()).cases
    noise = Noise.of(cases.values(), excuses_failures=True)
    return {name: CaseGate(before, noise) for name, before in cases.items()}


def failures(case: CaseBaseline) -> Count:
    """A drifted attempt is no pass."""
    return Count(case.attempts - case.passes, case.attempts)


def _chance(spread: Spread, before: Count, now: Count) -> float:
    has_risen = now.times >= _FEWEST_TIMES and now.times * before.attempts > before.times * now.attempts
    return spread.chance(before, now) if has_risen else 1


def _passes(before: CaseBaseline, now: CaseBaseline) -> str:
    return f"passed {_against(Count(now.passes, now.attempts), Count(before.passes, before.attempts))}"


def _against(now: Count, before: Count) -> str:
    return f"{now.times} of {now.attempts}, against {before.times} of {before.attempts} in the baseline"
