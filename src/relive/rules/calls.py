"""`expect_tools` and `must_not_call`."""

from collections.abc import Iterator
from difflib import get_close_matches

from relive.data.calls import Call
from relive.data.evidence import Evidence
from relive.data.findings import Finding
from relive.data.settings import CallRule
from relive.rules.review import Review
from relive.values.diff import differences
from relive.values.display import count, show_call
from relive.values.keys import contains
from relive.verdict.wording import Wording, turn_number


def call_rules(review: Review) -> Iterator[Finding]:
    keys, evidence, wording = review.keys, review.evidence, review.wording
    for entry in keys.must_not_call:
        rule = _Rule(entry, evidence, wording)
        yield from _forbidden(rule)
        yield from _misspelt(rule.name, evidence)
    for entry in keys.expect_tools:
        yield from _expected(_Rule(entry, evidence, wording))


class _Rule:
    """A contract entry under today's names, with the calls that it is about."""

    def __init__(self, entry: str | CallRule, evidence: Evidence, wording: Wording) -> None:
        rule = CallRule(entry) if isinstance(entry, str) else entry
        self.limits, self.wording = rule, wording
        self.name = evidence.renames.get(rule.name, rule.name)
        self.text = show_call(self.name, wording.redactor.value(rule.args)) if rule.args else self.name
        numbered = list(enumerate(evidence.log, 1))
        named = [(number, call) for number, call in numbered if call.name == self.name]
        self.unverified = bool(rule.args) and any(call.arguments is None for _, call in named)
        self.calls = [(number, call) for number, call in named if not rule.args or self._has_args(call)]
        self.others = [call for _, call in named if call.arguments is not None and not self._has_args(call)]
        after = [rule.after] if isinstance(rule.after, str) else rule.after or []
        self.first_call_of = {
            name: next((number for number, call in numbered if call.name == name), None)
            for name in (evidence.renames.get(each, each) for each in after)
        }

    def _has_args(self, call: Call) -> bool:
        spellings = ({**(call.defaults or {}), **(call.arguments or {})}, call.fields)
        return call.arguments is not None and any(contains(each, self.limits.args) for each in spellings)

    def violation(self, code: str, message: str, entry: tuple[int, Call]) -> Finding:
        number, call = entry
        detail = self.wording.call(call) if call.arguments else None
        return Finding(
            "violation", code, message, turn_number(call), number, self.name, detail=detail, cause=message
        )


def _forbidden(rule: _Rule) -> Iterator[Finding]:
    firsts = rule.first_call_of
    calls = [entry for entry in rule.calls if all(first and first < entry[0] for first in firsts.values())]
    allowed = rule.limits.max or 0
    if len(calls) > allowed:
        when = f" after {', '.join(firsts)}" if firsts else ""
        often = f" more than {count(allowed, 'time')}" if allowed else ""
        message = f"{rule.text} was called{often}{when}, which must_not_call forbids"
        yield rule.violation("forbidden_call", message, calls[allowed])
    yield from _unverified(rule)


def _misspelt(name: str, evidence: Evidence) -> Iterator[Finding]:
    """Forbidding a name that no tool has would pass for ever."""
    called = {call.name for call in evidence.log}
    if name not in called and name not in evidence.known and not evidence.calls_of(name):
        for meant in get_close_matches(name, called, n=1, cutoff=0.8):
            message = f"must_not_call names {name}, which is no known tool, and the agent called {meant}"
            fix = f"correct the name, or declare the tool under [tools.{name}]"
            yield Finding("warning", "unknown_forbidden_tool", message, tool=name, fix=fix, cause=message)


def _expected(rule: _Rule) -> Iterator[Finding]:
    least, most, calls = rule.limits.min, rule.limits.max, rule.calls
    least = min(1, 1 if most is None else most) if least is None else least
    if most is not None and len(calls) > most:
        message = f"{rule.text} was called {count(len(calls), 'time')}; at most {most} allowed"
        yield rule.violation("too_many_calls", message, calls[most])
    if len(calls) < least:
        made = f"was called {count(len(calls), 'time')}, fewer than {least}" if calls else "was never called"
        finding = Finding("omission", "missing_call", f"{rule.text} is expected, but {made}", tool=rule.name)
        finding.cause = finding.message
        if rule.others:
            given = rule.others[-1].arguments or {}
            wanted = rule.limits.args
            shared = {name: value for name, value in given.items() if name in wanted}
            finding.changes = rule.wording.changes(differences(wanted, shared))
        yield finding
    for name, first in rule.first_call_of.items():
        if calls and (first is None or first > calls[0][0]):
            message = f"{rule.text} must come after {name}, which " + (
                "came later" if first else "never came"
            )
            finding = rule.violation("wrong_order", message, calls[0])
            # A call that never came may only have been renamed, so drift can excuse it.
            finding.kind = "violation" if first else "omission"
            finding.tool = rule.name if first else name
            yield finding
    yield from _unverified(rule)


def _unverified(rule: _Rule) -> Iterator[Finding]:
    if rule.unverified:
        yield _unseen_arguments(rule.name)


def _unseen_arguments(name: str) -> Finding:
    message = f"the arguments of {name} cannot be checked, because only its name was reported"
    return Finding("drift", "unseen_arguments", message, tool=name, fix="make the call through the stubs")


def unseen_calls(review: Review) -> list[Finding]:
    """Calls that were only reported by name, where the contract needs their arguments."""
    keys, evidence = review.keys, review.evidence
    names = [
        call.name
        for call in evidence.log
        if call.served == "unseen" and (keys.exact or (keys.effects != "any" and call.writes))
    ]
    return [_unseen_arguments(name) for name in dict.fromkeys(names)]
