"""What two plays of the recording's calls say of a sandbox, and judging an end state by that."""

from collections import Counter
from typing import Any

from msgspec import Struct

from relive.data.calls import Call, RecordedCall
from relive.data.evidence import Evidence
from relive.data.findings import Change, Finding
from relive.redaction.placeholders import PLACEHOLDER
from relive.stubs.sandbox.changes import Key, changes_between, column
from relive.stubs.sandbox.counterparts import SEGMENT, Binding, StateBinding, Use
from relive.stubs.sandbox.period import Period
from relive.stubs.sandbox.respelling import Respelling, is_ambiguous
from relive.stubs.sandbox.tools import answer_changes, compared_answer
from relive.stubs.sandbox.words import all_words, are_of_one_kind, changed_words, words_of
from relive.values.diff import ABSENT, Difference
from relive.values.paths import Path, leaves
from relive.verdict.wording import Wording, setting_fix

_MOST_REPORTED = 5
_WRONG_COUNTERPART = "a generated value is not the one that belongs in its place"


class PlayedCall(Struct):
    recorded: RecordedCall
    made: Call
    ignored: list[str]
    changes: list[Difference]
    """From the sandbox's answer to the recorded one."""


class Play(Struct):
    """The recording's calls, made once in a fresh sandbox."""

    calls: list[PlayedCall]
    state: Any
    period: Period
    respelling: Respelling


class EndState(Struct):
    """The state that an agent left, and how it differs from that of the first play."""

    state: Any
    changes: list[Difference]
    conflicts: list[Difference]
    """Generated values in the place of others."""
    doubtful: list[Difference]
    unproven: list[Use]
    """Counterparts that are not yet known to be generated themselves."""

    def prove(self, repeated: Any) -> None:
        """A generated value changes when the agent's calls are made again. One that it chose does not."""
        changes = changes_between(self.state, repeated)
        steady = [each for each in changes if are_of_one_kind(each.old, each.new)]
        varied = {word for each in steady for word in set(words_of(each.old)) - set(words_of(each.new))}
        self.unproven = [use for use in self.unproven if varied.isdisjoint(words_of(use.counterpart))]
        if len(steady) < len(changes):
            self.doubtful += [use.change for use in self.unproven]
            self.unproven = []


class Baseline:
    """`drift` is empty if the sandbox is the recorded world."""

    def __init__(self, first: Play, second: Play, wording: Wording, *, compare_state: bool) -> None:
        self.respelling = first.respelling
        self._first = first
        self._periods = first.period, second.period
        self._pairs: set[tuple[str, str]] = set()
        self.drift = self._other_answers(first, second, wording)
        self.still_true = [
            each.recorded.observation
            for each in first.calls
            if not answer_changes(each.made, each.recorded, [], ())
        ]
        """The calls that got the very answer that was recorded, with nothing generated or ignored."""
        between_plays = changes_between(first.state, second.state, self._pairs)
        self._in_second = {change.path: change.new for change in between_plays}
        arguments = all_words([call.recorded.arguments for call in first.calls])
        self._given = {segment for word in arguments for segment in SEGMENT.findall(word)}
        if compare_state and (unsteady := _unsteady(between_plays)):
            message = "the recording's calls leave two sandboxes in different states"
            fix = "start every sandbox from the same data, and leave logs and random rows out of its state"
            shown = self._shown(unsteady, wording)
            self.drift.append(
                Finding("drift", "unsteady_sandbox", message, changes=shown, fix=fix, cause=message)
            )

    def compare(self, state: Any, period: Period) -> EndState:
        binding = StateBinding(self._periods, state, period, self._given)
        changes = [
            change
            for change in changes_between(self._first.state, state)
            if not binding.explains(change, self._in_second.get(change.path, change.old))
        ]
        end = EndState(state, changes, [], [], binding.uses + binding.late)
        for change, is_sure in binding.conflicts():
            (end.conflicts if is_sure else end.doubtful).append(change)
        return end

    def finding(
        self, end: EndState, evidence: Evidence, wording: Wording, *, in_doubt: bool
    ) -> Finding | None:
        wrong = end.changes or end.conflicts or [use.change for use in end.unproven]
        if not wrong and not end.doubtful:
            return None
        changes = self._shown(wrong or end.doubtful, wording)
        if in_doubt or not wrong:
            message = "Relive cannot tell whether the end state's generated values are the right ones"
            fix = "give the sandbox random ids, or leave the serial numbers out of its state"
            return Finding("drift", "unsure_generated", message, changes=changes, fix=fix, cause=message)
        made = Counter(
            c.key for c in evidence.log if c.served == "sandbox" and c.writes is not False and not c.failed
        )
        # With only recorded writes made, something was left out, which drift elsewhere can excuse.
        only_omitted = made < Counter(call.key for call in evidence.recorded if not call.failed) and any(
            call.writes is not False and call.key not in made for call in evidence.recorded
        )
        return Finding(
            "omission" if only_omitted else "violation",
            "other_state",
            "the sandbox ends in another state than the recording's calls lead to",
            changes=changes,
            detail=None if end.changes else _WRONG_COUNTERPART,
            cause=f"the end state differs in {self._columns(wrong, evidence)}",
        )

    def _columns(self, changes: list[Difference], evidence: Evidence) -> str:
        """The same in every case: a key that the sandbox generated, or that a call held, is a record's."""
        held = [[call.arguments, call.answer] for call in evidence.log]
        held += [[each.made.arguments, each.made.answer] for each in self._first.calls]
        ids = {str(value) for _, value in leaves(held, opening=True)}
        ids |= {str(step) for path in self._in_second for step in path if isinstance(step, Key)}
        ids -= {str(change.path[0]) for change in changes if change.path[1:]}
        return ", ".join(sorted({column(change.path, ids) for change in changes}))

    def _other_answers(self, first: Play, second: Play, wording: Wording) -> list[Finding]:
        """One binding spans all the answers, so each change's path starts with its call."""
        binding, wrong = Binding(self._periods), []
        for number, (one, other) in enumerate(zip(first.calls, second.calls, strict=True)):
            ours, theirs = (compared_answer(each.made, each.ignored) for each in (one, other))
            varied = changes_between(ours, theirs, self._pairs)
            self._pairs.update(pair for each in varied for pair in changed_words(each.old, each.new))
            in_second = {change.path: change.new for change in varied}
            for change in one.changes:
                placed = change._replace(path=(number, one.recorded.name, *change.path))
                is_masked = PLACEHOLDER.fullmatch(str(change.new))
                if not (is_masked or binding.explains(placed, in_second.get(change.path, change.old))):
                    wrong.append(placed)
        by_call: dict[int, list[Difference]] = {}
        for change in wrong + [change for change, is_sure in binding.conflicts() if is_sure]:
            by_call.setdefault(change.path[0], []).append(change._replace(path=change.path[2:]))
        findings: dict[str | None, Finding] = {}
        for number, changes in by_call.items():
            finding = self._other_answer(first.calls[number].recorded, changes, wording)
            findings.setdefault(finding.cause, finding)
        return list(findings.values())[:_MOST_REPORTED]

    def _other_answer(self, call: RecordedCall, changes: list[Difference], wording: Wording) -> Finding:
        fields = list(dict.fromkeys(column(change.path) for change in changes))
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
            changes=wording.changes(Difference(each.path, each.new, each.old) for each in changes),
            detail=wording.call(call),
            fix=fix,
            cause=cause,
        )

    def _shown(self, changes: list[Difference], wording: Wording) -> list[Change]:
        labelled = (each._replace(path=_labelled(each, self._first.state)) for each in changes)
        return wording.changes(labelled)


def _unsteady(between_plays: list[Difference]) -> list[Difference]:
    """Rows that come and go, and links that lead to another row in each play."""
    counterparts: dict[str, str] = {}
    return [
        change
        for change in between_plays
        if not are_of_one_kind(change.old, change.new)
        or any(
            counterparts.setdefault(one, other) != other
            for one, other in changed_words(change.old, change.new)
            if not is_ambiguous(one)
        )
    ]


def _labelled(change: Difference, state: Any) -> Path:
    """A row goes by its first field, such as `orders[id=A1]`, since its position says little."""
    steps: list[Any] = []
    for step in change.path if change.old is not ABSENT else ():
        state = state[step] if isinstance(state, dict | list | tuple) and type(step) is not Key else None
        if type(step) is int and steps and type(state) is dict and state:
            steps[-1] = f"{steps[-1]}[{'='.join(map(str, next(iter(state.items()))))}]"
        else:
            steps.append(step)
    return tuple(steps) or change.path
