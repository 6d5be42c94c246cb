"""Putting a difference between decisions into words."""

from collections.abc import Iterator
from typing import Any

from relive.data.codes import NO_EXCUSE
from relive.data.findings import Change, Finding, Kind
from relive.rules.decisions.decision import Decision
from relive.rules.decisions.fields import FieldChanges
from relive.rules.replay import Replay
from relive.values.diff import Difference
from relive.values.display import show
from relive.values.keys import are_reordered
from relive.values.paths import field_of, spell
from relive.verdict.fixes import ACCEPT, MEND
from relive.verdict.nearest import looks_generated

_MOST_FACTS = 5
_NO_CAUSE = (*NO_EXCUSE, "approval_missing")
_STATES = {True: "tripped", False: "passed", None: "no result"}


class DecisionFindings:
    def __init__(self, replay: Replay) -> None:
        self._replay = replay

    def changed_fields(self, old: Decision, new: Decision, found: FieldChanges) -> Iterator[Finding]:
        title, turn = old.title, new.turn + 1
        if wrong := found.wrong:
            fields = ", ".join(sorted({spell(field_of(each.path)) for each in wrong} - {""}))
            cause = f"{title} differs from the recording" + (f": {fields}" if fields else "")
            finding = self.changed(old, new, cause, *self._replay.wording.changes(wrong))
            facts = [phrase for _, changes in found.prose for phrase in changes.wrong]
            finding.detail = "\n".join(facts[:_MOST_FACTS]) or None
            if setting := _looser(wrong, found):
                finding.fix = f"{setting}; {ACCEPT}"
            yield finding
        for text, changes in found.prose:
            where = f"{spell(field_of(text.path)) or 'a text'} of {title}"
            if changes.unclear and not changes.wrong:
                message = f"in {title}, {'; '.join(changes.unclear)}, which may say something else"
                fix = "read both texts; if the new one is right, take it with: relive accept"
                cause = f"the reworded {where} may say something else"
                yield Finding("drift", "rewording_unclear", message, turn, fix=fix, cause=cause)
            if changes.dropped and not changes.wrong:
                message = f"in {title}, {'; '.join(changes.dropped)}"
                yield Finding(
                    "warning", "dropped_fact", message, turn, cause=f"{where} left out a recorded fact"
                )

    def changed(self, old: Decision, new: Decision, cause: str, *changes: Change) -> Finding:
        kind = self._kind_of(new)
        return Finding(
            kind, "changed_decision", cause, new.turn + 1, changes=[*changes], fix=MEND, cause=cause
        )

    def changed_guardrail(self, old: Decision, new: Decision) -> Finding:
        cause = f"{old.title} {'no longer trips' if old.value.tripped else 'trips, where it did not'}"
        return self.changed(
            old, new, cause, Change(old.name, *(_STATES[d.value.tripped] for d in (old, new)))
        )

    def changed_route(self, old: Decision, new: Decision) -> Finding:
        was, now = (each.value.to or "the end" for each in (old, new))
        return self.changed(
            old, new, f"{old.title} leads to {now} in place of {was}", Change("node", was, now)
        )

    def untaken(self, old: Decision) -> Finding:
        cause = f"the graph did not take {old.title} to {old.value.to}"
        fix = f"if it is only a retry, set {_ignoring([old.name])}; {ACCEPT}"
        return Finding("drift", "unseen_decision", cause, old.turn + 1, fix=fix, cause=cause)

    def missing(self, old: Decision) -> Finding:
        cause = f"{old.title} {'is no longer structured' if old.kind == 'reply' else 'is missing'}"
        finding = Finding("omission", "missing_decision", cause, old.turn + 1, fix=MEND, cause=cause)
        finding.detail = self._shown(old, "the recording has")
        if old.kind == "guardrail" and old.value.stage != "output" and not self._replay.outcome.crash:
            # The misses of an agent that nothing stopped do not excuse it.
            finding.kind = self._kind_of(old)
        return finding

    def added(self, new: Decision) -> Finding:
        cause = f"{new.title} {'trips, and ' if new.kind == 'guardrail' else ''}is not in the recording"
        finding = Finding(
            self._kind_of(new), "unrecorded_decision", cause, new.turn + 1, fix=MEND, cause=cause
        )
        finding.detail = self._shown(new, "it has")
        return finding

    def unseen(self, old: Decision) -> Finding:
        cause = f"Relive cannot see whether the agent still makes {old.title}"
        if old.kind == "guardrail":
            cause = f"Relive cannot see whether {old.title} still trips"
        cure = "give the run a function that returns it" if old.is_in_reply else "use relive.attach"
        if old.kind == "pause" and self._replay.evidence.ran_attached:
            cure = "its tool may be what asks, so record the session anew"
        fix = f"{cure}; or set {_ignoring([old.name])}"
        return Finding("drift", "unseen_decision", cause, old.turn + 1, fix=fix, cause=cause)

    def unknown(self, new: Decision, kind: Kind) -> Finding:
        verb = "tripped" if new.kind == "guardrail" else "was made"
        cause = f"the recording cannot show whether {new.title} {verb}"
        return Finding(
            kind, "unseen_decision", cause, new.turn + 1, fix="record the session anew", cause=cause
        )

    def in_added_turn(self, new: Decision) -> Finding:
        cause = "before the recorded reply came one that the recording lacks, and that asks nothing"
        detail = self._shown(new, "it has")
        return Finding("drift", "unseen_decision", cause, new.turn + 1, detail=detail, cause=cause)

    def _shown(self, decision: Decision, opening: str) -> str | None:
        if decision.kind == "guardrail":
            return f"{opening}: {_STATES[decision.value.tripped]}"
        if decision.value in (None, {}):
            return None
        return f"{opening}: {show(self._replay.wording.redactor.value(decision.value), 400)}"

    def _kind_of(self, decision: Decision) -> Kind:
        """A violation, unless the agent had left the recorded world by then. Drift excuses an omission."""
        evidence, turn = self._replay.evidence, decision.turn
        mark = decision.value if decision.kind == "guardrail" else None
        # One that screens the message comes before all else in its turn.
        last = turn - 1 if mark and mark.stage == "input" else turn
        misses = [call for call in evidence.log if call.served == "miss" and (call.turn or 0) <= last]
        place = next((at for at, each in enumerate(evidence.generations) if each is decision.source), None)
        if place is not None:
            misses = [call for call in misses if call.generations_before <= place]
        elif mark:
            misses = [call for call in misses if call.name != mark.tool]
        drift = (each for each in evidence.notes if each.kind == "drift" and each.code not in _NO_CAUSE)
        return "omission" if misses or any((each.turn or 0) <= last + 1 for each in drift) else "violation"


def _looser(wrong: list[Difference], found: FieldChanges) -> str | None:
    """The setting that would let these changes pass, if they look harmless."""
    fields = sorted({spell(field_of(each.path)) for each in wrong})
    if "" in fields or len(found.changed) < len(wrong):
        return None
    if all(looks_generated(each) or (type(each.old) is float and 0 <= each.old <= 1) for each in wrong):
        return f"if it is new on every run, set {_ignoring(fields)}"
    for key, free, test in (("text", "wording", _are_words), ("unordered", "order", are_reordered)):
        if all(test(each.old, each.new) for each in wrong):
            return f"if the {free} may vary, list {', '.join(fields)} under {key} in decision_fields"
    return None


def _are_words(old: Any, new: Any) -> bool:
    return all(isinstance(each, str) and " " in each.strip() for each in (old, new))


def _ignoring(entries: list[str]) -> str:
    return f"ignore_decisions = {show(entries, 1000)}"
