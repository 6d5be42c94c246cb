"""`effects = "same"`: the agent makes exactly the recording's successful writes."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import chain, islice

from msgspec import structs

from relive.data.calls import Call, RecordedCall
from relive.data.evidence import Evidence
from relive.data.findings import Finding
from relive.data.settings import ToolSettings
from relive.rules.review import Review
from relive.values.display import count
from relive.values.keys import value_key
from relive.values.paths import spell
from relive.values.tool_names import sounds_like_write
from relive.verdict.fixes import ACCEPT, MOVED_DATE, USE_NOW, cure, only_a_date_moved
from relive.verdict.nearest import changes, looks_generated, nearest, same_but_for_interface
from relive.verdict.wording import Wording, setting_fix, turn_number

_MOST_EXPLAINED = 50
_MOST_FACTS = 5
_FIX = f"mend the agent; {ACCEPT}"


def same_effects(review: Review) -> list[Finding]:
    evidence = review.evidence
    if review.keys.effects == "any":
        return []
    if review.keys.effects == "state":
        if evidence.sandboxed is None:
            message = 'effects = "state" cannot be judged with no sandbox'
            return [Finding("drift", "no_sandbox", message, fix="run the case with sandbox=", cause=message)]
        # The end state speaks for the sandbox's tools. Their calls stay in the log, to keep the numbering.
        log = [
            structs.replace(c, failed=True, source=None) if c.served == "sandbox" else c for c in evidence.log
        ]
        recorded = [call for call in evidence.recorded if call.name not in evidence.sandboxed]
        evidence = structs.replace(evidence, log=log, recorded=recorded)
    return Effects(evidence, review.renames, review.wording).findings()


class Effects:
    """Pairs the replay's writes with the recorded ones."""

    def __init__(self, evidence: Evidence, renames: dict[str, RecordedCall], wording: Wording) -> None:
        self._evidence = evidence
        self._renames = renames
        self._wording = wording
        # Today's decorator may declare a write that the recording left undeclared.
        writers = {call.name for call in evidence.log if call.writes}
        self._expected = [
            call
            for call in evidence.recorded
            if not call.failed and (call.writes or (call.writes is None and call.name in writers))
        ]
        self._owed = dict.fromkeys(self._expected)
        self._excused_failures: Counter[RecordedCall] = Counter()

    def findings(self) -> list[Finding]:
        unmatched = self._pair_equal_writes()
        unexplained = ((number, call) for number, call in unmatched if not self._is_excused(call))
        # All are found before any is worded, as wording uses up the recorded write that is nearest.
        violations = [self._violation(*entry) for entry in list(islice(unexplained, _MOST_EXPLAINED))]
        found = [*violations, *map(self._omission, list(self._owed)[:_MOST_EXPLAINED])]
        for finding in found:
            if (name := finding.tool) and self._is_doubtful(name):
                reads = f"if it only reads, set {setting_fix(name, {'writes': False})}"
                finding.fix = f"pin guessed that {name} writes; {reads}; if not, {finding.fix}"
        return [*found, *self._undeclared()]

    def _is_doubtful(self, name: str) -> bool:
        settings = self._evidence.settings.get(name)
        return bool(settings and settings.guessed) and sounds_like_write(name) is None

    def _pair_equal_writes(self) -> list[tuple[int, Call]]:
        waiting: dict[Hashable, deque[RecordedCall]] = {}
        for recorded in self._expected:
            waiting.setdefault(recorded.key, deque()).append(recorded)
        unmatched = []
        for number, call in enumerate(self._evidence.log, 1):
            if call.failed:
                if call.source:
                    self._excused_failures[call.source] += 1
            elif waiting.get(call.key):
                del self._owed[waiting[call.key].popleft()]
            elif call.writes or call.name in self._renames:
                unmatched.append((number, call))
        return unmatched

    def _is_excused(self, call: Call) -> bool:
        name = self._renames[call.name].name if call.name in self._renames else call.name
        owed = (each for each in self._likeliest_first(call) if each.name == name and each in self._owed)
        # With its arguments unknown on either side, all that can be compared is the name.
        twins = (
            each
            for each in owed
            if call.arguments is None
            or each.arguments is None
            or (call.served == "miss" and same_but_for_interface(each, call))
        )
        if twin := next(twins, None):
            del self._owed[twin]
            return True
        return not call.writes or (
            call.source is None and not call.runs_for_real and self._is_known_to_fail(call, name)
        )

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
        tried = {call.key for call in self._evidence.log}
        owed = {call.name for call in self._expected}
        return dict.fromkeys(
            each
            for each in self._evidence.recorded
            if each.failed and each.name in owed and each.key not in tried
        )

    def _is_known_to_fail(self, call: Call, name: str) -> bool:
        for by_tool in self._evidence.by_tool:
            equals = [
                each
                for each in by_tool.get(name, ())
                if each.key == call.key or (call.arguments is not None and same_but_for_interface(each, call))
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
        name, text = call.name, self._wording.call(call)
        old_name = self._renames[name].name if name in self._renames else name
        finding = Finding("violation", "unrecorded_write", "", turn_number(call), number, name, fix=_FIX)
        equals = [
            each for each in self._expected if each.name == old_name and same_but_for_interface(each, call)
        ]
        # A recorded attempt that failed is the counterpart of a changed one, as much as a write that is owed.
        near = nearest(
            call, [each for each in (*self._owed, *self._untried_failures) if each.name == old_name]
        )
        if equals and call.arguments is not None:
            times = max(sum(other.key == call.key for other in self._evidence.log), len(equals) + 1)
            finding.code, finding.cause = "repeated_write", f"{name} was called too often"
            finding.message = (
                f"{text} was called {times} times; the recording has it {count(len(equals), 'time')}"
            )
            finding.turn = turn_number(call, equals[0])
        elif near:
            del (self._untried_failures if near.failed else self._owed)[near]
            found = changes(near, call)
            finding.code, finding.turn = "changed_write", turn_number(call, near)
            finding.cause = finding.message = f"{name} was called with other values than in the recording"
            finding.changes = self._wording.changes(found)
            finding.nearest = f"{self._wording.call(near)} in turn {near.turn + 1}"
            if found and all(map(looks_generated, found)):
                ignore = setting_fix(name, {"ignore": [spell(each.path) for each in found]})
                finding.fix = f"if the value is new on every call, set {ignore}"
                finding.fix = f"{USE_NOW}; {finding.fix}" if only_a_date_moved(found) else finding.fix
            elif call.miss and call.miss.wrong_facts and near is call.miss.nearest:
                finding.cause = f"{name} states other facts than in the recording"
                finding.message = f"in {name}, {'; '.join(call.miss.wrong_facts[:_MOST_FACTS])}"
            elif fix := cure(near, call, self._evidence.settings.get(name, ToolSettings())):
                finding.fix = f"{fix}; {ACCEPT}"
            if only_a_date_moved(found):
                finding.cause = finding.message = f"{name} {MOVED_DATE}"
        else:
            finding.cause = f"{name} made a write that the recording lacks"
            finding.message = f"{text} is a write that the recording lacks"
        return finding

    def _omission(self, recorded: RecordedCall) -> Finding:
        return Finding(
            "omission",
            "missing_write",
            f"the recorded write {self._wording.call(recorded)} was not made",
            recorded.turn + 1,
            tool=recorded.name,
            fix=_FIX,
            cause=f"a recorded write with {recorded.name} was not made",
        )

    def _undeclared(self) -> list[Finding]:
        evidence = self._evidence
        calls: list[Call | RecordedCall] = [*evidence.recorded, *evidence.log]
        declared = {call.name for call in calls if call.writes is not None}
        names = sorted({call.name for call in calls} - declared - {*evidence.local, *self._renames})
        if not names:
            return []
        message = f'effects = "same" cannot check undeclared tools: {", ".join(names)}'
        fix = "set writes = true or false under [tools.NAME] for each"
        return [Finding("warning", "undeclared_tools", message, fix=fix, cause=message)]
