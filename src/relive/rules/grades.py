"""What judges and scorers made of an attempt, and the findings that follow from it."""

from collections.abc import Iterator

from msgspec import Struct

from relive.data.findings import Finding, Judgement
from relive.data.settings import CaseKeys
from relive.values.display import show


class Grades(Struct):
    judgements: list[Judgement] = []
    scores: dict[str, float] = {}
    reasons: dict[str, str] = {}
    """What a scorer said of its score."""
    failures: list[Finding] = []
    """Scorers that gave none, and a time-out."""

    def add_score(self, name: str, value: float, reason: str | None) -> None:
        """Equal names are numbered."""
        number, own = 1, name
        while own in self.scores:
            number += 1
            own = f"{name}_{number}"
        self.scores[own] = value
        if reason:
            self.reasons[own] = reason


def grade_findings(keys: CaseKeys, grades: Grades) -> Iterator[Finding]:
    """A statement or a minimum that nothing answered is drift, so it never passes unchecked."""
    yield from grades.failures
    judged = {each.statement: each for each in grades.judgements}
    for statement in keys.judge:
        judgement, shown = judged.get(statement), show(statement, 10_000)
        if judgement is None:
            fix = "run the case with llm= or --llm; a loop that you drive yourself has no judge"
            cause = "judge statements were not judged"
            message = f"no judge was asked whether {shown}"
            yield Finding("drift", "not_judged", message, fix=None if grades.failures else fix, cause=cause)
        elif judgement.holds is None:
            message, cause = f"the judge gave no verdict on {shown}", "the judge gave no verdict"
            yield Finding("drift", "judge_failed", message, detail=judgement.reason, cause=cause)
        elif not judgement.holds:
            cause = f"the judge finds {shown} untrue"
            message = f"{cause}: {judgement.reason}" if judgement.reason else cause
            yield Finding("omission", "judge", message, cause=cause)
    for name, least in keys.min_scores.items():
        if name not in grades.scores:
            message = f"min_scores names {name}, which no scorer gave"
            fix = (
                f"the scores are {', '.join(grades.scores)}" if grades.scores else "pass scorers= or --scorer"
            )
            yield Finding("drift", "no_score", message, fix=None if grades.failures else fix, cause=message)
        elif not grades.scores[name] >= least:
            message = f"{name} scored {grades.scores[name]:g}, below its minimum of {least:g}"
            cause = f"{name} is below its minimum"
            yield Finding("omission", "low_score", message, detail=grades.reasons.get(name), cause=cause)
