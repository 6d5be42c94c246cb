"""What two plays of the recording's calls say of a sandbox, and judging an end state by that."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any

from msgspec import Struct

from relive.data.calls import Call, RecordedCall
from relive.data.evidence import Evidence
from relive.data.findings import Change, Finding
from relive.redaction.placeholders import PLACEHOLDER
from relive.stubs.sandbox.changes import ValueChange, changes_between
from relive.stubs.sandbox.generated import Period
from relive.stubs.sandbox.tools import compared_answer
from relive.values.diff import ABSENT, Difference
from relive.values.paths import Path, spell
from relive.verdict.wording import Wording, setting_fix

_MOST_REPORTED = 5


class PlayedCall(Struct):
    recorded: RecordedCall
    made: Call
    ignored: list[str]
    changes: list[ValueChange]
    """From the sandbox's answer to the recorded one."""


class Play(Struct):
    """The recording's calls, made once in a fresh sandbox."""

    calls: list[PlayedCall]
    state: Any
    period: Period


class Baseline:
    """`drift` is empty if the sandbox is the recorded world."""

    def __init__(self, first: Play, second: Play, wording: Wording, *, compare_state: bool) -> None:
        self._first = first
        self._wording = wording
        self.generated: set[str] = set()
        """The recorded answers' values that a sandbox makes anew, as text."""
        findings: dict[str | None, Finding] = {}
        for one, other in zip(first.calls, second.calls, strict=True):
            answers = (compared_answer(each.made, each.ignored) for each in (one, other))
            real = self._real(one.changes, {change.place for change in changes_between(*answers)})
            masked = [change for change in real if PLACEHOLDER.fullmatch(str(change.new))]
            self.generated |= {str(each.new) for each in one.changes if each not in real or each in masked}
            if real := [change for change in real if change not in masked]:
                finding = self._other_answer(one.recorded, real)
                findings.setdefault(finding.cause, finding)
        self.drift = list(findings.values())[:_MOST_REPORTED]
        between_plays = list(changes_between(first.state, second.state))
        self._volatile = {change.place for change in between_plays}
        if compare_state and (unsteady := [change for change in between_plays if change.is_structural]):
            message = "the recording's calls leave two sandboxes in different states"
            fix = "start every sandbox from the same data, and leave logs and random rows out of its state"
            shown = self._shown(unsteady, first.state, second.state)
            self.drift.append(
                Finding("drift", "unsteady_sandbox", message, changes=shown, fix=fix, cause=message)
            )

    def end_state_findings(self, state: Any, as_worded: Any, evidence: Evidence) -> Iterator[Finding]:
        """`as_worded` is the state with the recorded prose in the place of the agent's own wording of it."""
        real = self._real(list(changes_between(self._first.state, state)), self._volatile)
        if real and as_worded is not state:
            left = self._real(list(changes_between(self._first.state, as_worded)), self._volatile)
            places = {change.path for change in left}
            real = [change for change in real if change.path in places]
        if not real:
            return
        made = Counter(
            c.key for c in evidence.log if c.served == "sandbox" and c.writes is not False and not c.failed
        )
        # With only recorded writes made, something was left out, which drift elsewhere can excuse.
        only_omitted = made < Counter(call.key for call in evidence.recorded if not call.failed) and any(
            call.writes is not False and call.key not in made for call in evidence.recorded
        )
        yield Finding(
            "omission" if only_omitted else "violation",
            "other_state",
            "the sandbox ends in another state than the recording's calls lead to",
            changes=self._shown(real, self._first.state, state),
            cause=f"the end state differs in {_field(real[0].path)}",
        )

    def _real(self, changes: list[ValueChange], volatile: set[Hashable]) -> list[ValueChange]:
        return [
            change
            for change in changes
            if change.is_structural
            or not (
                change.place in volatile
                or (change.path, None) in volatile
                or self._first.period.has_reading(change.old)
            )
        ]

    def _other_answer(self, call: RecordedCall, changes: list[ValueChange]) -> Finding:
        fields = list(dict.fromkeys(_field(change.path) for change in changes))
        cause = f"the sandbox answers {call.name} differently from the recording, in {fields[0]}"
        fix = "fill the sandbox with the data that the session had"
        if all(change.path and change.path[0] != "(error)" for change in changes):
            fix += f", or set {setting_fix(call.name, {'ignore_answer': fields})}"
        return Finding(
            "drift",
            "sandbox_differs",
            f"{cause}, so the agent was not run",
            call.turn + 1,
            tool=call.name,
            changes=self._wording.changes(Difference(each.path, each.new, each.old) for each in changes),
            detail=self._wording.call(call),
            fix=fix,
            cause=cause,
        )

    def _shown(self, changes: list[ValueChange], old: Any, new: Any) -> list[Change]:
        self._wording.redactor.learn([old, new])
        return self._wording.changes(Difference(_labelled(c, old), c.old, c.new) for c in changes)


def _field(path: Path) -> str:
    """The path with no positions, and `*` for keys that are ids, so that it reads the same in every case."""
    steps = ("*" if any(map(str.isdigit, str(step))) else step for step in path if type(step) is not int)
    return spell(tuple(steps)) or "the whole value"


def _labelled(change: ValueChange, state: Any) -> Path:
    """A row goes by its first field, such as `orders[id=A1]`, since its position says little."""
    steps: list[Any] = []
    for step in change.path if change.old is not ABSENT else ():
        state = state[step] if type(state) in (dict, list, tuple) else None
        if type(step) is int and steps and type(state) is dict and state:
            steps[-1] = f"{steps[-1]}[{'='.join(map(str, next(iter(state.items()))))}]"
        else:
            steps.append(step)
    return tuple(steps) or change.path
