"""`expect_tools` and `must_not_call`."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime, time
from difflib import get_close_matches
from typing import Self

import msgspec

from relive.data.calls import Call
from relive.data.findings import Finding
from relive.data.settings import CallRule, CaseKeys
from relive.rules.after import skipped_steps, unreachable_steps
from relive.rules.contract import Contract, call_rules, covers, fewest_calls, listed
from relive.rules.replay import Replay
from relive.rules.rule import Rule, Table
from relive.values.diff import differences
from relive.values.display import count, show_call
from relive.values.keys import contains
from relive.values.statements.arguments import as_compared
from relive.verdict.wording import turn_number


class MustNotCall(Rule):
    """A call that is forbidden: always, beyond a number, or once some tools have been called."""

    entry: CallRule

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [cls(entry) for entry in call_rules(keys.must_not_call)]

    def check(self, replay: Replay) -> Iterator[Finding]:
        entry, allowed = self.entry, self.entry.max or 0
        # A ban starts with any attempt at these, however it ended: in doubt the call is forbidden.
        start = max((_first_attempt(name, replay) for name in listed(entry.after)), default=0)
        calls = [(number, call) for number, call in _calls_under(entry, replay) if number > start]
        # What the model asked for counts too, whatever became of it.
        asked = (each for each in replay.evidence.only_asked if each.name == entry.name)
        made = len(replay.evidence.log)
        calls += [(made + 1, call) for call in asked if start <= made and _has_args(call, entry, replay)]
        if len(calls) > allowed:
            when = f" after {', '.join(listed(entry.after))}" if entry.after else ""
            often = f" more than {count(allowed, 'time')}" if allowed else ""
            message = f"{_text(entry, replay)} was called{often}{when}, which must_not_call forbids"
            yield _violation("forbidden_call", message, *calls[allowed], replay, cause=message)
        yield from _unverified(entry, replay)
        yield from self._misspelt(replay)

    def _misspelt(self, replay: Replay) -> Iterator[Finding]:
        """Forbidding a name that no tool has would pass for ever."""
        name, evidence = self.entry.name, replay.evidence
        called = {call.name for call in evidence.log}
        if name not in called and name not in evidence.known and not evidence.calls_of(name):
            for meant in get_close_matches(name, called, n=1, cutoff=0.8):
                message = f"must_not_call names {name}, which is no known tool, and the agent called {meant}"
                fix = f"correct the name, or declare the tool under [tools.{name}]"
                yield Finding("warning", "unknown_forbidden_tool", message, tool=name, fix=fix)

    def conflicts(self, contract: Contract) -> Iterator[str]:
        ban, keys, allowed = self.entry, contract.keys, self.entry.max or 0
        # A ban that starts after another call can be met by calling earlier.
        if ban.after:
            return
        expected = (each for each in call_rules(keys.expect_tools) if each.name == ban.name)
        if any(contains(each.args, ban.args) and fewest_calls(each) > allowed for each in expected):
            yield f"expect_tools requires {ban.name}, which must_not_call forbids; remove one of them"
        elif sum(covers(ban, call) for call in contract.owed) > allowed:
            key, fix = ("exact", "exact = false") if keys.exact else ('effects = "same"', 'effects = "any"')
            yield f"{key} requires the recorded {ban.name}, which must_not_call forbids; set {fix}"


class ExpectTools(Rule):
    """Calls that must be made: so often, with such arguments, and after such steps."""

    entries: list[str | CallRule]
    relaxable = ("missing_call",)

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [cls(keys.expect_tools)] if keys.expect_tools else []

    def check(self, replay: Replay) -> Iterator[Finding]:
        for entry in call_rules(self.entries):
            calls, most = _calls_under(entry, replay), entry.max
            if most is not None and len(calls) > most:
                message = (
                    f"{_text(entry, replay)} was called {count(len(calls), 'time')}; at most {most} allowed"
                )
                yield _violation("too_many_calls", message, *calls[most], replay)
            if len(calls) < fewest_calls(entry):
                yield _missing_call(entry, len(calls), replay)
            for step in listed(entry.after):
                yield from skipped_steps("wrong_order", calls, [step], replay)
            yield from _unverified(entry, replay)

    def relaxed_for(self, replay: Replay) -> Table:
        entries = zip(self.entries, call_rules(self.entries), strict=True)
        met = [
            written for written, entry in entries if len(_calls_under(entry, replay)) >= fewest_calls(entry)
        ]
        return {"expect_tools": msgspec.to_builtins(met, builtin_types=(date, datetime, time))}

    def conflicts(self, contract: Contract) -> Iterator[str]:
        for entry in call_rules(self.entries):
            if entry.max is not None and sum(covers(entry, call) for call in contract.owed) > entry.max:
                yield f"the required calls of {entry.name} exceed its max in expect_tools; raise it"
            if entry.after:
                yield from unreachable_steps(entry.name, contract)


def unseen_arguments(calls: Iterable[Call]) -> Iterator[Finding]:
    """For the calls that were only reported by name, where a rule needs their arguments."""
    for name in dict.fromkeys(call.name for call in calls if call.served == "unseen"):
        message = f"the arguments of {name} cannot be checked, because only its name was reported"
        yield Finding("drift", "unseen_arguments", message, tool=name, fix="make the call through the stubs")


def _calls_under(entry: CallRule, replay: Replay) -> list[tuple[int, Call]]:
    return [(number, call) for number, call in replay.calls_of(entry.name) if _has_args(call, entry, replay)]


def _has_args(call: Call, entry: CallRule, replay: Replay) -> bool:
    if not entry.args or call.arguments is None:
        return not entry.args
    settings, given = replay.settings(call.name), {**(call.defaults or {}), **call.arguments}
    wanted = as_compared(entry.args, settings)
    return any(contains(as_compared(each, settings), wanted) for each in (given, call.fields or {}))


def _first_attempt(name: str, replay: Replay) -> float:
    """Its number. Those of the turns before the case's start come before all others."""
    if any(call.name == name for call in replay.skipped_calls):
        return 0
    return next((number for number, _ in replay.calls_of(name)), float("inf"))


def _text(entry: CallRule, replay: Replay) -> str:
    return show_call(entry.name, replay.wording.redactor.value(entry.args)) if entry.args else entry.name


def _violation(code: str, message: str, number: int, call: Call, replay: Replay, cause: str = "") -> Finding:
    detail = replay.wording.call(call) if call.arguments else None
    return Finding(
        "violation", code, message, turn_number(call), number, call.name, detail=detail, cause=cause
    )


def _missing_call(entry: CallRule, made: int, replay: Replay) -> Finding:
    how = (
        f"was called {count(made, 'time')}, fewer than {fewest_calls(entry)}" if made else "was never called"
    )
    finding = Finding(
        "omission", "missing_call", f"{_text(entry, replay)} is expected, but {how}", tool=entry.name
    )
    others = [call.arguments for _, call in replay.calls_of(entry.name) if not _has_args(call, entry, replay)]
    if others and others[-1] is not None:
        given = {name: value for name, value in others[-1].items() if name in entry.args}
        finding.changes = replay.wording.changes(differences(entry.args, given))
    return finding


def _unverified(entry: CallRule, replay: Replay) -> Iterable[Finding]:
    return unseen_arguments(call for _, call in replay.calls_of(entry.name)) if entry.args else ()
