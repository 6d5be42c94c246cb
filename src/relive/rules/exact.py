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
from relive.values.text.phrases import as_label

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
    """The last reply is the expected one. As a label, each earlier label is the recorded one too."""

    expected: Any
    is_label: bool
    relaxable = ("other_output",)

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [cls(keys.expected, keys.output_exact == "label")] if keys.output_exact else []

    def check(self, replay: Replay) -> Iterator[Finding]:
        outcome, recorded = replay.outcome, replay.recorded_turns[replay.outcome.first_turn :]
        for turn, each in enumerate((outcome.exchanges or [])[:-1], outcome.first_turn + 1):
            if self.is_label and each.position is not None and as_label(recorded[each.position].output):
                yield from self._compare(recorded[each.position].output, each.reply, turn, replay)
        yield from self._compare(
            self.expected, outcome.replies[-1] if outcome.replies else None, None, replay
        )

    def _compare(self, expected: Any, reply: Any, turn: int | None, replay: Replay) -> Iterator[Finding]:
        output, wording = freeze(reply), replay.wording
        if self.is_label and (label := as_label(expected)) and label == as_label(output):
            return
        if not same(output, expected) and not same(wording.redactor.value(output), expected):
            found = wording.changes(differences({"output": expected}, {"output": output}))
            yield Finding(
                "omission", "other_output", "the output is not the expected one", turn, changes=found
            )

    def relaxed_for(self, replay: Replay) -> Table:
        return {"expected": None}
