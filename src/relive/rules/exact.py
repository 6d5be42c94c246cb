"""`exact` and `output_exact`."""

from collections.abc import Iterator
from typing import Any, Self

from relive.data.findings import Finding, TraceDiff
from relive.data.settings import CaseKeys
from relive.rules.calls import unseen_arguments
from relive.rules.replay import Replay
from relive.rules.rule import Rule, Table
from relive.values.diff import differences
from relive.values.keys import same
from relive.values.plain import freeze

_MOST_SHOWN = 20


class Exact(Rule):
    """The calls are the recorded ones, in their order."""

    relaxable = ("not_exact",)

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [cls()] if keys.exact else []

    def check(self, replay: Replay) -> Iterator[Finding]:
        steps = (row.step for row in replay.rows if row.tool not in replay.evidence.local)
        if differing := [step for step in steps if step.kind != "same"]:
            message = "the calls are not exactly the recorded ones"
            detail = TraceDiff(differing[:_MOST_SHOWN]).explain()
            yield Finding("omission", "not_exact", message, differing[0].turn, detail=detail)
        yield from unseen_arguments(replay.evidence.log)


class OutputExact(Rule):
    """The last reply is the expected one."""

    expected: Any
    relaxable = ("other_output",)

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [cls(keys.expected)] if keys.output_exact else []

    def check(self, replay: Replay) -> Iterator[Finding]:
        replies, wording = replay.outcome.replies, replay.wording
        output = freeze(replies[-1]) if replies else None
        if not same(output, self.expected) and not same(wording.redactor.value(output), self.expected):
            found = wording.changes(differences({"output": self.expected}, {"output": output}))
            yield Finding("omission", "other_output", "the output is not the expected one", changes=found)

    def relaxed_for(self, replay: Replay) -> Table:
        return {"expected": None}
