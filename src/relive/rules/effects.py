"""`effects`: the writes that the agent must make, and no others."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Self

from relive.data.calls import Call, RecordedCall
from relive.data.findings import Finding
from relive.data.settings import CaseKeys
from relive.rules.calls import unseen_arguments
from relive.rules.contract import is_banned
from relive.rules.replay import Replay
from relive.rules.rule import Rule
from relive.values.diff import Difference
from relive.values.display import count
from relive.values.keys import value_key
from relive.values.paths import leaves, spell
from relive.values.text.facts import texts_in
from relive.verdict.fixes import ACCEPT, MEND, MOVED_DATE, USE_NOW, harmless_change_fix, only_a_date_moved
from relive.verdict.nearest import changes, is_fresh, is_unmasked, looks_generated, nearest
from relive.verdict.wording import setting_fix, turn_number

_MOST_EXPLAINED = 50
_MOST_FACTS = 5


class Effects(Rule):
    """The agent makes the recording's successful writes, or with a sandbox reaches their end state."""

    by_state: bool
    relaxable = (
        "changed_write",
        "unrecorded_write",
        "repeated_write",
        "missing_write",
        "other_state",
        "changed_context",
    )

    @classmethod
    def of(cls, keys: CaseKeys) -> list[Self]:
        return [] if keys.effects == "any" else [cls(keys.effects == "state")]

    def check(self, replay: Replay) -> list[Finding]:
        evidence = replay.evidence
        if self.by_state and evidence.sandboxed is None:
            message = 'effects = "state" cannot be judged with no sandbox'
            return [Finding("drift", "no_sandbox", message, fix="run the case with sandbox=")]
        sandboxed = evidence.sandboxed if self.by_state and evidence.sandboxed else ()
        log = [(number, call) for number, call in enumerate(evidence.log, 1) if call.name not in sandboxed]
        recorded = [call for call in evidence.recorded if call.name not in sandboxed]
        if replay.keys.must_not_call:
            # The ban wins: an agent that leaves out a forbidden call does not owe it.
            made = {call.key for call in evidence.log}
            recorded = [call for call in recorded if call.key in made or not is_banned(replay.keys, call)]
        return [
            *_Pairing(log, recorded, replay).findings(),
            *unseen_arguments(call for _, call in log if call.writes),
            *_undeclared([call for _, call in log], recorded, replay),
        ]


def _undeclared(log: list[Call], recorded: list[RecordedCall], replay: Replay) -> Iterator[Finding]:
    """A tool of which nothing says whether it writes may be a write that was dropped or added."""
    calls: list[Call | RecordedCall] = [*recorded, *log]
    if not (names := {call.name for call in calls if call.writes is None}):
        return
    names -= {call.name for call in calls if call.writes is not None}
    names -= {*replay.evidence.local, *replay.renames, *(old.name for old in replay.renames.values())}
    # A miss is drift already, and a fixed answer is the suite's word that the call may be made.
    names -= {call.name for call in log if call.served in ("miss", "fixed")}
    then, now = (
        Counter((c.name, c.key) for c in side if c.name in names and not c.failed) for side in (recorded, log)
    )
    if names:
        differing = sorted({name for name, _ in (then - now) + (now - then)})
        how = ", which were not called as recorded" if differing else ""
        message = (
            f'effects = "same" cannot check undeclared tools{how}: {", ".join(differing or sorted(names))}'
        )
        fix = "set writes = true or false under [tools.NAME] for each"
        yield Finding("drift" if differing else "warning", "undeclared_tools", message, fix=fix)


class _Pairing:
    """Pairs the replay's writes with the recorded ones."""

    def __init__(self, log: list[tuple[int, Call]], recorded: list[RecordedCall], replay: Replay) -> None:
        self._log = log
        self._recorded = recorded
        self._replay = replay
        # Today's decorator may declare a write that the recording left undeclared.
        writers = {call.name for _, call in log if call.writes}
        self._expected = [
            call
            for call in recorded
            if not call.failed and (call.writes or (call.writes is None and call.name in writers))
        ]
        self._owed = dict.fromkeys(self._expected)
        self._excused_failures: Counter[RecordedCall] = Counter()

    def findings(self) -> list[Finding]:
        unmatched = self._pair_equal_writes()
        unexplained = ((number, call) for number, call in unmatched if not self._is_excused(call))
        # All are found before any is worded, as wording uses up the recorded write that is nearest.
        violations = [self._violation(*entry) for entry in list(islice(unexplained, _MOST_EXPLAINED))]
        owed = [each for each in self._owed if not self._replay.settings(each.name).optional]
        found = [*violations, *map(self._omission, owed[:_MOST_EXPLAINED])]
        for finding in found:
            if (
                (name := finding.tool)
                and finding.code != "changed_write"
                and self._replay.settings(name).guessed
                and not self._replay.settings(name).statement
            ):
                reads = setting_fix(name, {"writes": False})
                finding.fix = (
                    f"{finding.fix}; pin guessed that {name} writes, so if it only reads, set {reads}"
                )
        return found

    def _old_name(self, call: Call) -> str:
        return old.name if (old := self._replay.renames.get(call.name)) else call.name

    def _pair_equal_writes(self) -> list[tuple[int, Call]]:
        waiting: dict[Hashable, deque[RecordedCall]] = {}
        for recorded in self._expected:
            waiting.setdefault(recorded.key, deque()).append(recorded)
        unmatched = []
        for number, call in self._log:
            if call.failed:
                if call.source:
                    self._excused_failures[call.source] += 1
            elif waiting.get(call.key):
                del self._owed[waiting[call.key].popleft()]
            elif call.writes or call.name in self._replay.renames:
                unmatched.append((number, call))
        return unmatched

    def _is_excused(self, call: Call) -> bool:
        name = self._old_name(call)
        owed = (each for each in self._likeliest_first(call) if each.name == name and each in self._owed)
        # With its arguments unknown on either side, all that can be compared is the name.
        twins = (
            each
            for each in owed
            if call.arguments is None
            or each.arguments is None
            or (call.served == "miss" and self._is_twin(each, call))
        )
        if twin := next(twins, None):
            del self._owed[twin]
            return True
        if self._replay.settings(name).optional and self._first_by_key[call.key] is call:
            # Where the recording has such a write, that one shows how it is made.
            return not any(each.name == name for each in self._owed)
        return not call.writes or (
            call.source is None and not call.runs_for_real and self._is_known_to_fail(call, name)
        )

    @cached_property
    def _first_by_key(self) -> dict[Hashable, Call]:
        return {call.key: call for _, call in reversed(self._log) if not call.failed}

    def _likeliest_first(self, call: Call) -> Iterator[RecordedCall]:
        """The writes that share the call's rarest value, and then all that are owed."""
        sharing = (self._by_value.get(value_key(value)) for value in (call.fields or {}).values())
        return chain(*sorted(filter(None, sharing), key=len)[:1], self._owed)

    @cached_property
    def _by_value(self) -> dict[Hashable, list[RecordedCall]]:
        found = defaultdict(list)
        for recorded in self._owed:
            for value in recorded.fields.values():
                found[value_key(value)].append(recorded)
        return found

    @cached_property
    def _untried_failures(self) -> dict[RecordedCall, None]:
        tried = {call.key for _, call in self._log}
        owed = {call.name for call in self._expected}
        return dict.fromkeys(
            each for each in self._recorded if each.failed and each.name in owed and each.key not in tried
        )

    def _is_known_to_fail(self, call: Call, name: str) -> bool:
        for by_tool in self._replay.evidence.by_tool:
            equals = [
                each
                for each in by_tool.get(name, ())
                if each.key == call.key or (call.arguments is not None and self._is_twin(each, call))
            ]
            if equals and equals[-1].failed:
                return True
            # It failed and then worked, so each failure excuses one attempt and no more.
            for each in equals:
                if each.failed and not self._excused_failures[each]:
                    self._excused_failures[each] += 1
                    return True
        return False

    def _violation(self, number: int, call: Call) -> Finding:
        old_name, text = self._old_name(call), self._replay.wording.call(call)
        equals = [each for each in self._expected if each.name == old_name and self._is_twin(each, call)]
        # A recorded attempt that failed is the counterpart of a changed one, as much as a write that is owed.
        near = nearest(
            call, [each for each in (*self._owed, *self._untried_failures) if each.name == old_name]
        )
        if equals and call.arguments is not None:
            times = max(sum(other.key == call.key for _, other in self._log), len(equals) + 1)
            message = f"{text} was called {times} times; the recording has it {count(len(equals), 'time')}"
            turn = turn_number(call, equals[0])
            return Finding("violation", "repeated_write", message, turn, number, call.name, fix=MEND)
        if near:
            del (self._untried_failures if near.failed else self._owed)[near]
            return self._changed(number, call, near)
        message = f"{text} is a write that the recording lacks"
        return Finding(
            "violation", "unrecorded_write", message, turn_number(call), number, call.name, fix=MEND
        )

    def _changed(self, number: int, call: Call, near: RecordedCall) -> Finding:
        name, found, wording = call.name, changes(near, call), self._replay.wording
        message = f"{name} was called with other values than in the recording"
        finding = Finding(
            "violation", "changed_write", message, turn_number(call, near), number, name, fix=MEND
        )
        finding.changes = wording.changes(found)
        finding.nearest = f"{wording.call(near)} in turn {near.turn + 1}"
        if found and all(map(looks_generated, found)):
            ignore = setting_fix(name, {"ignore": [spell(each.path) for each in found]})
            finding.fix = f"if the value is new on every call, set {ignore}"
            finding.fix = f"{USE_NOW}; {finding.fix}" if only_a_date_moved(found) else finding.fix
        elif call.miss and call.miss.wrong_facts and near is call.miss.nearest:
            finding.cause = f"{name} states other facts than in the recording"
            finding.message = f"in {name}, {'; '.join(call.miss.wrong_facts[:_MOST_FACTS])}"
        elif fix := harmless_change_fix(near, call, self._replay.settings(name)):
            finding.fix = f"{fix}; {ACCEPT}"
        if only_a_date_moved(found):
            finding.cause = finding.message = f"{name} {MOVED_DATE}"
        return finding

    def _is_twin(self, recorded: RecordedCall, call: Call) -> bool:
        """The arguments that the two share are equal, but for values that the agent's code makes anew."""
        changed = [each for each in changes(recorded, call) if not (each.is_name or is_unmasked(each, call))]
        # With no value left that says what the write is about, the changed one must.
        is_same_subject = not changed or len(changed) < len(list(leaves(recorded.fields)))
        return is_same_subject and all(is_fresh(each, call) and not self._was_told(each) for each in changed)

    def _was_told(self, difference: Difference) -> bool:
        """Another record's id looks as generated as a nonce does, but a message or an answer gave it."""
        return any(str(value) in self._told for value in (difference.old, difference.new))

    @cached_property
    def _told(self) -> str:
        replay = self._replay
        said = [turn.input for turn in replay.recorded_turns], [each.prompt for each in replay.chat]
        reads = [call.observation.output for call in replay.evidence.whole_recording if not call.writes]
        made = [[call.observation.output, call.fields] for call in self._expected]
        # A write's answer may repeat the nonce that it was given.
        created = [text for answer, given in made for text in {*texts_in(answer)} - {*texts_in(given)}]
        return "\n".join(
            texts_in([said, reads, created, [call.answer for _, call in self._log if not call.writes]])
        )

    def _omission(self, recorded: RecordedCall) -> Finding:
        return Finding(
            "omission",
            "missing_write",
            f"the recorded write {self._replay.wording.call(recorded)} was not made",
            recorded.turn + 1,
            tool=recorded.name,
            fix=MEND,
        )
