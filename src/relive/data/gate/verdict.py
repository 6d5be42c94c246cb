"""The gate's verdict on a whole run."""

from collections.abc import Mapping
from typing import Literal, Self

from msgspec import Struct

from relive.data.findings import ReplayCheck
from relive.data.gate.baseline import counted, unbiased_notes
from relive.data.gate.rises import rises

_MOST_NAMED = 20


class GateVerdict(Struct, omit_defaults=True):
    """Each table has a reason by the case's name."""

    worse: dict[str, str] = {}
    rises: list[str] = []
    """What happens more often across the suite."""
    failing: dict[str, str] = {}
    """Failed cases that the baseline does not excuse, as it lacks them or they never passed."""
    drifting: dict[str, str] = {}
    """The same for drifted cases."""
    undecided: dict[str, str] = {}
    flaky: dict[str, str] = {}
    as_before: dict[str, str] = {}
    unfinished: int = 0

    @classmethod
    def of(cls, results: Mapping[str, ReplayCheck], unfinished: int = 0, *, is_whole: bool = True) -> Self:
        """From results that have their `standing`. A shard leaves the rises to the whole run."""
        pairs = [
            (each.standing.before, counted(unbiased_notes(each)))
            for each in results.values()
            if each.standing
        ]
        verdict = cls(rises=list(rises(pairs)) if is_whole else [], unfinished=unfinished)
        tables = {
            "worse": verdict.worse,
            "undecided": verdict.undecided,
            "flaky": verdict.flaky,
            "as before": verdict.as_before,
        }
        for name, check in results.items():
            unexcused = verdict.failing if check.status == "FAIL" else verdict.drifting
            if check.standing is None and not check.passed:
                unexcused[name] = "the baseline has not measured it"
            elif check.standing and check.standing.kind != "passed":
                tables.get(check.standing.kind, unexcused)[name] = check.standing.why
        return verdict

    @property
    def answer(self) -> Literal["worse", "not worse", "undecided"]:
        if self.worse or self.rises:
            return "worse"
        return (
            "undecided" if self.undecided or self.failing or self.drifting or self.unfinished else "not worse"
        )

    def sentence(self) -> str:
        """The answer, and why."""
        if self.worse:
            (name, why), *others = self.worse.items()
            more = f", and {_cases(len(others))} more got worse" if others else ""
            return f"Worse than the baseline: {name}: {why}{more}."
        if self.rises:
            return f"Worse than the baseline: {self.rises[0]}."
        counts = {
            "failed, with no pass in the baseline": len(self.failing),
            "drifted, with no pass in the baseline": len(self.drifting),
            "never passed in this run, which may be chance": len(self.undecided),
            "did not run": self.unfinished,
        }
        if open_ones := [f"{_cases(count)} {what}" for what, count in counts.items() if count]:
            return f"Undecided: {'; '.join(open_ones)}."
        lapsed = len(self.flaky) + len(self.as_before)
        why = f"{_cases(lapsed)} fell short only within its noise" if lapsed else "every case passed"
        return f"Not worse than the baseline: {why}."

    def explain(self) -> str:
        """The cases behind the sentence."""
        groups = {
            "worse": self.worse,
            "not excused by the baseline": self.failing | self.drifting,
            "undecided": self.undecided,
            "known flaky": self.flaky,
            "as before": self.as_before,
        }
        lines = [f"more often across the suite: {rise}" for rise in self.rises]
        for label, cases in groups.items():
            lines += [f"{label} ({len(cases)}):"] if cases else []
            lines += [f"  {name}: {why}" for name, why in list(cases.items())[:_MOST_NAMED]]
            lines += [f"  and {len(cases) - _MOST_NAMED} more"] if len(cases) > _MOST_NAMED else []
        return "\n".join(lines)


def _cases(count: int) -> str:
    return f"{count:,} case{'s' * (count != 1)}"
