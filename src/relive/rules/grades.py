"""`judge` and `min_scores`. What nothing answered is drift, so it never passes unchecked."""

from collections.abc import Iterator
from typing import Self

from relive.data.findings import Finding
from relive.data.settings import CaseKeys
from relive.rules.replay import Replay
from relive.rules.rule import Rule
from relive.values.display import show


class Judge(Rule):
    """A statement that a model must find true of the conversation."""

    statement: str

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [cls(statement) for statement in keys.judge]

    def check(self, replay: Replay) -> Iterator[Finding]:
        if replay.outcome.crash:
            return
        grades, shown = replay.grades, show(self.statement, 10_000)
        judgement = next((each for each in grades.judgements if each.statement == self.statement), None)
        if judgement is None:
            fix = "run the case with llm= or --llm; a loop that you drive yourself has no judge"
            message = f"no judge was asked whether {shown}"
            yield Finding("drift", "not_judged", message, fix=None if grades.failures else fix)
        elif judgement.holds is None:
            yield Finding(
                "drift", "judge_failed", f"the judge gave no verdict on {shown}", detail=judgement.reason
            )
        elif not judgement.holds:
            cause = f"the judge finds {shown} untrue"
            message = f"{cause}: {judgement.reason}" if judgement.reason else cause
            yield Finding("omission", "judge", message, cause=cause)


class MinScore(Rule):
    """The least that a scorer must give."""

    name: str
    least: float

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [cls(name, least) for name, least in keys.min_scores.items()]

    def check(self, replay: Replay) -> Iterator[Finding]:
        if replay.outcome.crash:
            return
        name, grades = self.name, replay.grades
        if name not in grades.scores:
            message = f"min_scores names {name}, which no scorer gave"
            fix = (
                f"the scores are {', '.join(grades.scores)}" if grades.scores else "pass scorers= or --scorer"
            )
            yield Finding("drift", "no_score", message, fix=None if grades.failures else fix, cause=message)
        elif not grades.scores[name] >= self.least:
            message = f"{name} scored {grades.scores[name]:g}, below its minimum of {self.least:g}"
            cause = f"{name} is below its minimum"
            yield Finding("omission", "low_score", message, detail=grades.reasons.get(name), cause=cause)
