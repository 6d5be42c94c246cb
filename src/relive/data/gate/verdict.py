"""The gate's verdict on a whole run."""

from collections.abc import Mapping
from typing import Literal, Self

from msgspec import Struct

from relive.data.findings import AgainstBaseline, ReplayCheck
from relive.data.gate.baseline import counted, unbiased_notes, without_outages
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
    unmeasured: dict[str, str] = {}
    """Cases that the baseline lacks, or has for another recording."""
    unfinished: int = 0
    scope: str = ""
    """Which part of the suite it speaks for, if not the whole."""

    @classmethod
    def of(
        cls,
        results: Mapping[str, ReplayCheck],
        unfinished: int = 0,
        scope: str = "",
        *,
        is_shard: bool = False,
    ) -> Self:
        """From results that have their `against_baseline`. A shard leaves the rises to the whole run."""
        pairs = [
            (each.against_baseline.before, counted(notes))
            for each in results.values()
            if each.against_baseline and each.against_baseline.before
            if (notes := without_outages(unbiased_notes(each)))
        ]
        verdict = cls(rises=[] if is_shard else list(rises(pairs)), unfinished=unfinished, scope=scope)
        tables = {
            "worse": verdict.worse,
            "undecided": verdict.undecided,
            "flaky": verdict.flaky,
            "as before": verdict.as_before,
        }
        for name, check in results.items():
            judged = check.against_baseline or AgainstBaseline(
                "unmeasured", "it was not held to the baseline"
            )
            if judged.kind in tables:
                tables[judged.kind][name] = judged.why
            elif not check.passed:
                (verdict.failing if check.status == "FAIL" else verdict.drifting)[name] = judged.why
            if judged.kind == "unmeasured":
                verdict.unmeasured[name] = judged.why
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
        answer = (
            "Undecided" if self.answer == "undecided" else f"{self.answer.capitalize()} than the baseline"
        )
        return f"{answer}{self.scope and f' in {self.scope}'}: {self._why()}."

    def _why(self) -> str:
        if self.worse:
            (name, why), *others = self.worse.items()
            return f"{name}: {why}" + (f", and {_cases(len(others))} more got worse" if others else "")
        if self.rises:
            return self.rises[0]
        counts = {
            "failed, which the baseline does not excuse": len(self.failing),
            "drifted, which the baseline does not excuse": len(self.drifting),
            "never passed in this run, which may be chance": len(self.undecided),
            "did not finish": self.unfinished,
        }
        if open_ones := [f"{_cases(count)} {what}" for what, count in counts.items() if count]:
            return "; ".join(open_ones)
        lapsed = len(self.flaky) + len(self.as_before)
        return f"{_cases(lapsed)} fell short only as the baseline did" if lapsed else "every case passed"

    def explain(self) -> str:
        """The cases behind the sentence."""
        groups = {
            "worse": self.worse,
            "not excused by the baseline": self.failing | self.drifting,
            "undecided": self.undecided,
            "known flaky": self.flaky,
            "as before": self.as_before,
            "not measured": self.unmeasured,
        }
        lines = [f"more often across the suite: {rise}" for rise in self.rises]
        for label, cases in groups.items():
            lines += [f"{label} ({len(cases)}):"] if cases else []
            lines += [f"  {name}: {why}" for name, why in list(cases.items())[:_MOST_NAMED]]
            lines += [f"  and {len(cases) - _MOST_NAMED} more"] if len(cases) > _MOST_NAMED else []
        return "\n".join(lines)


def _cases(count: int) -> str:
    return f"{count:,} case{'s' * (count != 1)}"
