"""Taking back what `pin` learned and good attempts do not keep to: a look-up, a step or a budget."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import ceil
from typing import Any

from relive.authoring.learn.budgets import limit
from relive.authoring.learn.proposal import is_evidence
from relive.authoring.learn.session import Session, record_ids
from relive.authoring.learn.steps import Steps
from relive.authoring.mend.changes import Change, Loosening
from relive.authoring.mend.measuring.judging import Judged
from relive.authoring.mend.measuring.trial import Trial
from relive.data.settings import budget_limit
from relive.rules.after import After
from relive.rules.budgets import Budget, MaxTokens, MaxTurns
from relive.rules.calls import ExpectTools
from relive.rules.contract import listed
from relive.rules.replay import Replay
from relive.suites.case import Case
from relive.suites.suite_file import Place
from relive.values.display import as_text

_BUDGETS = ("over_max_calls", "over_max_tokens", "over_max_repeats", "over_max_extra_calls")
_CODES = ("missing_call", "skipped_step", *_BUDGETS)
# An attempt that takes more than this many times its budget is in a loop.
_LOOP = 2

_Line = tuple[str | None, Place]
"""The case in whose file it stands, if not in the suite's, and its place there."""


class LooserRules:
    """An attempt is good if it breaks no other rule. What every attempt at a case does is a change."""

    def __init__(self, trial: Trial, changes: Sequence[Change]) -> None:
        self._trial = trial
        self.left: list[str] = []
        self._skipped: dict[_Line, list[tuple[Any, str]]] = defaultdict(list)
        self._amounts: dict[_Line, Counter[int]] = defaultdict(Counter)
        self._exceeded: dict[_Line, int] = {}
        """With what the recording took, for a budget that is a multiple of that."""
        for case, attempts in trial.under(changes, trial.troubled):
            good = [each.playback.attempt.replay() for each in attempts if each.playback and _is_good(each)]
            for rule in case.loaded().rules if good else ():
                if isinstance(rule, ExpectTools):
                    self._look_ups(case, rule, good)
                elif isinstance(rule, After):
                    self._steps_before(case, rule, good)
                elif isinstance(rule, Budget) and not isinstance(rule, MaxTurns):
                    self._budget(case, rule, good)

    def changes(self) -> Iterator[Loosening]:
        for line, skipped in self._skipped.items():
            gone = [entry for entry, _ in skipped]
            rest = [entry for entry in listed(self._trial.store.line(*line).value) if entry not in gone]
            if not rest and line[0] and line[1] == ("expect_tools",):
                self.left.append(f"{self._trial.names[line[0]]}: it would expect no call, so give it says")
            yield self._loosening(line, rest, "; ".join(dict.fromkeys(why for _, why in skipped)))
        for line, recorded in self._exceeded.items():
            amounts = self._amounts[line]
            most = f"{ceil(10 * limit(amounts) / recorded) / 10:g}x" if recorded else limit(amounts)
            yield self._loosening(line, most, f"{amounts.total()} good attempts took up to {max(amounts):,}")

    def _look_ups(self, case: Case, rule: ExpectTools, good: list[Replay]) -> None:
        """A look-up may go unless it is a check, or two signs say that the case is about it."""
        session, line = Session(case.loaded().recording, case.keys.tools), self._line(case, "expect_tools")
        names = [each for each in rule.entries if isinstance(each, str)]
        skips = {name: sum(not any(each.calls_of(name)) for each in good) for name in names}
        said = as_text([turn.input for turn in session.recording.traces])
        for name in (each for each in names if 0 < skips[each] < len(good)):
            calls = [call for call in session.calls if call.name == name]
            is_asked = any(id in said for call in calls for id in record_ids(call))
            is_last = (
                all(skips.get(each) for each in rule.entries if isinstance(each, str))
                and names == rule.entries
            )
            comment = self._trial.store.line(*line).evidence
            if not is_evidence(comment) or not (name in comment or len(rule.entries) == 1):
                self._leave(case, f"{name} is sometimes skipped, but pin did not put it in expect_tools")
            elif name in self._steps.checks() or any(call.writes for call in calls):
                self._leave(case, f"{name} is sometimes skipped, but it looks like a check")
            elif is_asked + session.replies_use(name) + is_last > 1:
                self._leave(case, f"{name} is sometimes skipped, but the answer to the user rests on it")
            else:
                self._skipped[line].append(
                    (name, f"{skips[name]} of {len(good)} good attempts skipped {name}")
                )

    def _steps_before(self, case: Case, rule: After, good: list[Replay]) -> None:
        line = self._line(case, "tools", rule.tool, "after")
        for step in rule.steps:
            names = listed(step)
            skips = sum(
                any(each.status for each in After(rule.tool, [step]).check(replay)) for replay in good
            )
            if not 0 < skips < len(good):
                continue
            what = f"{' or '.join(names)} sometimes does not come before {rule.tool}"
            if not is_evidence(self._trial.store.line(*line).evidence):
                self._leave(case, f"{what}, but pin did not write that rule")
            elif not self._steps.is_habit(rule.tool, names):
                self._leave(case, f"{what}, but it is a check, or the write rests on it")
            else:
                why = f"good attempts skipped {' or '.join(names)}, of which the write had no use"
                self._skipped[line].append((step, why))

    def _budget(self, case: Case, rule: Budget, good: list[Replay]) -> None:
        line, evidence = self._line(case, rule.key), good[0].evidence
        recorded = len(evidence.recorded)
        if isinstance(rule, MaxTokens):
            recorded = self._trial.attempts[case.id][0].check.recorded_tokens
        if (most := budget_limit(rule.most, recorded or None)) is None:
            return
        amounts = [rule.taken(replay) for replay in good]
        if not min(amounts) <= most < max(amounts):
            return
        usual = [each for each in amounts if each <= _LOOP * most]
        if not is_evidence(self._trial.store.line(*line).evidence):
            self._leave(case, f"{rule.key} is sometimes exceeded, but pin did not write it")
        elif max(usual) <= most:
            self._leave(case, f"{rule.key} is sometimes exceeded, but by so much that it looks like a loop")
        else:
            self._amounts[line].update(usual)
            self._exceeded[line] = recorded if isinstance(rule.most, str) and line[0] else 0

    @cached_property
    def _steps(self) -> Steps:
        steps = Steps()
        for case in self._trial.store.suite.cases:
            for recording in () if case.keys.bad else case.recordings()[:1]:
                steps.add(Session(recording, case.keys.tools))
        return steps

    def _line(self, case: Case, *place: str) -> _Line:
        return None if self._trial.store.line(case.id, place).value is None else case.id, place

    def _loosening(self, line: _Line, value: Any, evidence: str) -> Loosening:
        return Loosening(*line, value, f"{self._trial.store.line(*line).evidence}; {evidence}")

    def _leave(self, case: Case, why: str) -> None:
        self.left.append(f"{self._trial.names[case.id]}: {why}")


def _is_good(attempt: Judged) -> bool:
    check = attempt.check
    return check is not None and all(each.code in _CODES for each in check.findings if each.status)
