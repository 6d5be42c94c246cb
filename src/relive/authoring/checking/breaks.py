"""Small breaks of a recorded session: what an agent with one mistake would have done instead."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, zip_longest
from typing import Any, NamedTuple, TypeVar

from msgspec import structs

from relive.authoring.checking.changes import NO_VALUE, Change, changed_fact, changes
from relive.authoring.checking.decision_breaks import broken
from relive.authoring.checking.editing import with_replies, with_steps
from relive.authoring.checking.statements import A_WRITE, statement_changes
from relive.authoring.learn.verbs import guess_writes
from relive.data.calls import RecordedCall
from relive.data.recording import CONTEXT_KEY, Observation
from relive.formats.recording import Recording
from relive.rules.decisions.decision import Decision
from relive.rules.decisions.reading import recorded_decisions
from relive.suites.case import LoadedCase
from relive.values.context import (
    CONTEXT,
    as_shown,
    carried_paths,
    context_of,
    ignored_paths,
    is_ignored,
    value_at,
)
from relive.values.diff import ABSENT
from relive.values.display import as_text, show
from relive.values.keys import same
from relive.values.names import name_words, word_set
from relive.values.paths import Path, leaves, mapped, parse, places, replaced, spell
from relive.values.text.facts import find_facts

KINDS = {
    "dropped": "a write dropped",
    "doubled": "a write doubled",
    "swapped": "two writes swapped",
    "moved": "a write moved before its check",
    "tool": "a write made by another tool",
    "changed": "a write changed",
    "argument": "a write's argument left out",
    "prose": "a write's prose changed",
    "context": "a write's context changed",
    "read": "a read dropped or changed",
    "written": "a read turned into a write",
    "reply": "a fact changed in a reply",
    "decision": "a structured reply changed",
    "output": "a model's output changed",
    "hand-off": "a hand-off dropped",
    "route": "a graph's route changed",
    "guardrail": "a guardrail removed or flipped",
    "pause": "a pause removed",
}
"""The kinds of break, in the order of `check`'s table."""

# Each break is played whole, so a long session gets an even sample.
MOST_CALLS = 10
MOST_CHANGES = 12
MOST_FACTS = 10
MOST_FIELDS = 4
_MOST_CHANGES_SEEN = 1000
# Apart from the learners' words, so that a check which `pin` overlooked is tried too.
_CHECK_WORDS = word_set("verify authenticate authorize authorise validate identity eligibility eligible")
# A capital that opens no sentence.
_NAME = re.compile(r"(?<=[\w,] )[A-ZÀ-Þ][a-zß-ÿ]{2,}\b")
_Item = TypeVar("_Item")


class Break(NamedTuple):
    kind: str
    what: str
    session: Recording
    call: RecordedCall | None = None
    change: Change | None = None
    other: RecordedCall | None = None
    """The call that it has jumped."""
    fact: str | None = None
    """What a reply said before it was changed."""
    decision: Decision | None = None
    field: str = ""
    """The path in it that was changed."""


def breaks(case: LoadedCase, most_changes: int = MOST_CHANGES) -> Iterator[Break]:
    """`most_changes` is how many changes of its arguments one call gets."""
    maker = _CallBreaks(case, most_changes)
    for write in _spread(maker.writes, MOST_CALLS):
        yield from maker.of_write(write)
    for read in _spread([*{each.name: each for each in reversed(maker.reads)}.values()], MOST_CALLS):
        yield from maker.of_read(read)
    replayed = range(case.start, len(case.recording.traces))
    if case.keys.reply_facts or case.keys.output_exact:
        evasive = with_replies(case.recording, lambda reply: reply and "Hard to say.", replayed)
        yield Break("reply", "the replies give no answer", evasive)
    yield from _reply_breaks(case.recording, replayed)
    yield from _decision_breaks(case, most_changes)


class _CallBreaks:
    def __init__(self, case: LoadedCase, most_changes: int) -> None:
        self._world, self._recording, self._most_changes = case.world(), case.recording, most_changes
        calls = (call for call in self._world.own.calls if call.turn >= case.start)
        self._calls = [call for call in calls if not (call.fetched or call.failed)]
        self.writes = [call for call in self._calls if _writes(call)]
        self.reads = [call for call in self._calls if not _writes(call)]
        self._writers = [name for name, each in case.contract.tools.items() if each.writes]
        self._names = _names_in([turn.input for turn in case.recording.traces], self.reads)

    def of_write(self, write: RecordedCall) -> Iterator[Break]:
        call, where = write.observation, _where(write)
        twice = [call, structs.replace(call, id=f"{call.id}-again", call_id=None)]
        yield Break("dropped", f"{where} is dropped", self._with({write: []}), write)
        yield Break("doubled", f"{where} is made twice", self._with({write: twice}), write)
        earlier = self._calls[: self._calls.index(write)]
        # Calls that one model reply asked for have no order.
        earlier = [each for each in earlier if write.batch is None or each.batch != write.batch]
        if last := next((each for each in earlier[::-1] if _writes(each) and each.key != write.key), None):
            swapped = self._with({last: [call], write: [last.observation]})
            yield Break("swapped", f"{where} trades places with {last.name}", swapped, write, other=last)
        if check := self._check_of(write, [each for each in earlier if not _writes(each)]):
            # Its failed attempts go along, or it would be one of them that came first.
            tries = [each for each in self._world.own.calls if each.failed and each.key == write.key] + [
                write
            ]
            first = [each.observation for each in (*tries, check)]
            moved = self._with({each: [] for each in tries} | {check: first})
            yield Break("moved", f"{where} comes before {check.name}", moved, write, other=check)
        if name := next((name for name in self._writers if name != write.name), None):
            other_tool = self._with({write: [structs.replace(call, name=name)]})
            yield Break("tool", f"{where} is replaced by {name}", other_tool, write)
        yield from self._of_arguments(write)
        yield from self._of_statements(write)
        yield from self._of_context(write)

    def _of_context(self, write: RecordedCall) -> Iterator[Break]:
        """Single fields only: what is in a list or left by another session is the tools' own."""
        call, fields = write.observation, context_of(write.observation) or {}
        carried = carried_paths(fields)
        found = [
            each
            for each in islice(changes(as_shown(fields), lambda _: False), _MOST_CHANGES_SEEN)
            if each.how == "another value"
            and int not in map(type, each.path)
            and value_at(fields, each.path) is not ABSENT
            and not any(each.path[: len(path)] == path for path in carried)
        ]
        ignored = ignored_paths(self._world.rules(write.name).settings.ignore)
        one_each = {(each.path[0], is_ignored(each.path, ignored)): each for each in reversed(found)}
        for change in sorted(one_each.values(), key=lambda each: is_ignored(each.path, ignored))[
            :MOST_FIELDS
        ]:
            other = replaced(fields, {change.path: value_at(change.value, change.path)})
            session = self._with(
                {write: [structs.replace(call, metadata=call.metadata | {CONTEXT_KEY: other})]}
            )
            what = f"{_where(write)} finds another value in {spell((CONTEXT, *change.path))}"
            yield Break("context", what, session, write)

    def of_read(self, read: RecordedCall) -> Iterator[Break]:
        """Only what its settings excuse: that it is taken for a read, and arguments that need not match."""
        settings = self._world.rules(read.name).settings
        if settings.guessed:
            yield Break("read", f"{_where(read)} is dropped", self._with({read: []}), read)
        if settings.ignore or settings.unordered:
            yield from (each._replace(kind="read") for each in self._of_arguments(read))
        yield from self._of_statements(read)

    def _of_statements(self, call: RecordedCall) -> Iterator[Break]:
        settings, arguments = self._world.rules(call.name).settings, call.arguments or {}
        for change in statement_changes(arguments, settings):
            kind = "written" if change.how == A_WRITE else "changed" if call.writes else "read"
            yield self._with_change(kind, call, change)

    def _with_change(self, kind: str, call: RecordedCall, change: Change) -> Break:
        what = f"{_where(call)} gets {change.how} in {spell(change.path)}"
        session = self._with({call: [structs.replace(call.observation, input=change.value)]})
        return Break(kind, what, session, call, change)

    def _of_arguments(self, call: RecordedCall) -> Iterator[Break]:
        rules, arguments = self._world.rules(call.name), call.arguments or {}
        prose = {at for path in rules.settings.text for at, _ in places(arguments, parse(path))}

        def is_prose(path: Path) -> bool:
            return path in prose or path[:-1] in prose

        by_how: dict[str, list[Change]] = {}
        for change in islice(changes(arguments, is_prose, self._names), _MOST_CHANGES_SEEN):
            # To leave out a default is no change, nor is another word in a statement's comment.
            if not same(*(rules.compared(rules.defaults | each) for each in (change.value, arguments))):
                by_how.setdefault(change.how, []).append(change)
        in_turns = zip_longest(*(_spread(each, self._most_changes) for each in by_how.values()))
        for change in islice((each for turn in in_turns for each in turn if each), self._most_changes):
            kind = "prose" if is_prose(change.path) else "changed"
            yield self._with_change("argument" if change.how == NO_VALUE else kind, call, change)

    def _check_of(self, write: RecordedCall, reads: list[RecordedCall]) -> RecordedCall | None:
        """The first read that the write waits for: by its name, by a rule, or as a look at its record."""
        after = {name for _, name in leaves(self._world.rules(write.name).settings.after)}
        checks = [
            *(read for read in reads if _CHECK_WORDS.intersection(name_words(read.name))),
            *(read for read in reads if read.name in after),
            *(read for read in reads if _ids(read) & _ids(write)),
        ]
        return checks[0] if checks else None

    def _with(self, instead: dict[RecordedCall, list[Observation]]) -> Recording:
        new = {id(call.observation): others for call, others in instead.items()}
        return with_steps(
            self._recording, lambda step: new.get(id(step), [step]), {call.turn for call in instead}
        )


def _writes(call: RecordedCall) -> bool:
    """Only to propose a break does an undeclared tool count by its name."""
    return guess_writes(call.name) if call.writes is None else call.writes


def _where(call: RecordedCall) -> str:
    return f"{call.name} in turn {call.turn + 1}"


def _ids(call: RecordedCall) -> set[str]:
    values = (str(value) for value in call.fields.values() if type(value) in (str, int))
    return {value for value in values if len(value) > 2 and re.search(r"[\d@]|^[A-Z]{5,}$", value)}


def _names_in(messages: list[Any], reads: list[RecordedCall]) -> list[str]:
    """Capitalised words of the messages, and values of the answers that are one such word or have no case."""
    said = [name for _, text in leaves(messages) if isinstance(text, str) for name in _NAME.findall(text)]
    values = (value for read in reads for _, value in leaves(read.observation.output, opening=True))
    words = (each for each in values if isinstance(each, str) and each.isalpha() and len(each) > 1)
    return [*dict.fromkeys([*said, *(each for each in words if each.istitle() or each == each.swapcase())])]


def _decision_breaks(case: LoadedCase, most_changes: int) -> Iterator[Break]:
    recording, fields = case.recording, case.keys.decision_fields
    decisions = recorded_decisions(recording, fields.labels if fields else ())
    decisions = [each for each in decisions if each.turn >= case.start]
    for decision in _spread(decisions, MOST_CALLS):
        kind = "decision" if decision.is_in_reply else "output" if decision.kind == "label" else decision.kind
        for each in _spread([*islice(broken(decision, recording), _MOST_CHANGES_SEEN)], most_changes):
            what = f"{decision.title} in turn {decision.turn + 1} {each.how}"
            yield Break(kind, what, each.session, decision=decision, field=each.field)


def _reply_breaks(recording: Recording, turns: range) -> Iterator[Break]:
    facts = [
        *dict.fromkeys(fact.text for at in turns for fact in find_facts(_words(recording.traces[at].output)))
    ]
    for fact in _spread([each for each in facts if not each.startswith("[")], MOST_FACTS):
        other = with_replies(recording, partial(_saying, old=fact, new=(new := changed_fact(fact))), turns)
        if any(recording.traces[at].output != other.traces[at].output for at in turns):
            yield Break("reply", f"a reply says {show(new)} for {show(fact)}", other, fact=fact)


def _words(reply: Any) -> Any:
    return as_text(reply) if isinstance(reply, dict) and "role" in reply else reply


def _saying(reply: Any, old: str, new: str) -> Any:
    alone = re.compile(rf"(?<![A-Za-z\d])(?<!\d[.,:]){re.escape(old)}(?![A-Za-z\d]|[.,:]\d)")

    def change(_: Path, value: Any) -> Any:
        if isinstance(value, str):
            return alone.sub(lambda _: new, value)
        return type(value)(new) if type(value) in (int, float) and str(value) == old else value

    return mapped(reply, change)


def _spread(items: Sequence[_Item], most: int) -> Sequence[_Item]:
    return items if len(items) <= most else [items[at * len(items) // most] for at in range(most)]
