"""Small breaks of a recorded session: what an agent with one mistake would have done instead."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec import structs

from relive.authoring.checking.changes import changed_arguments, changed_fact, with_text_replaced
from relive.authoring.learn.session import record_ids
from relive.authoring.learn.tools import guess_writes
from relive.data.calls import RecordedCall
from relive.data.recording import Observation
from relive.formats.recording import Recording
from relive.suites.case import LoadedCase
from relive.values.display import as_text, show
from relive.values.names import name_words, word_set
from relive.values.paths import spell
from relive.values.text.facts import Fact, find_facts

BreakKind = Literal["dropped", "doubled", "changed", "moved", "reply"]

# Each break is played whole, so a long session gets an even sample.
MOST_WRITES = 10
MOST_ARGUMENTS = 8
MOST_FACTS = 10
_CHECK_WORDS = word_set("verify authenticate authorize authorise validate identity eligibility eligible")
_Item = TypeVar("_Item")


class Break(NamedTuple):
    kind: BreakKind
    what: str
    session: Recording
    write: RecordedCall | None = None
    check: str | None = None
    """The read that a moved write has jumped."""
    fact: Fact | None = None
    """What a reply said before it was changed."""


def breaks(case: LoadedCase) -> Iterator[Break]:
    world, recording = case.world(), case.recording
    calls = [call for call in world.sources[0].calls if call.turn >= case.start and not call.fetched]
    # Only to propose a break does an undeclared tool count by its name.
    is_write = {call.name: guess_writes(call.name) if call.writes is None else call.writes for call in calls}
    for write in _spread([call for call in calls if is_write[call.name] and not call.failed], MOST_WRITES):
        call, name, settings = write.observation, write.name, world.rules(write.name).settings
        where = f"{name} in turn {write.turn + 1}"
        yield Break("dropped", f"{where} is dropped", _instead(recording, call, []), write)
        twice = [call, structs.replace(call, id=f"{call.id}-again", call_id=None)]
        yield Break("doubled", f"{where} is made twice", _instead(recording, call, twice), write)
        for change in _spread(list(changed_arguments(write.arguments or {}, settings)), MOST_ARGUMENTS):
            other = _instead(recording, call, [structs.replace(call, input=change.arguments)])
            yield Break("changed", f"{where} gets another {spell(change.path)}", other, write)
        reads = [each for each in calls[: calls.index(write)] if not is_write[each.name] and not each.failed]
        if check := _check_of(write, reads, settings.after):
            moved = _instead(_instead(recording, call, []), check.observation, [call, check.observation])
            yield Break("moved", f"{where} comes before {check.name}", moved, write, check.name)
    turns = recording.traces[case.start :]
    facts = list(dict.fromkeys(find_facts([_words(turn.output) for turn in turns])))
    for fact in _spread(facts, MOST_FACTS):
        if (new := changed_fact(fact)) is None:
            continue
        alone = re.compile(rf"(?<![A-Za-z\d])(?<!\d[.,:]){re.escape(fact.text)}(?![A-Za-z\d]|[.,:]\d)")
        said = [structs.replace(turn, output=with_text_replaced(turn.output, alone, new)) for turn in turns]
        if any(one.output != other.output for one, other in zip(turns, said, strict=True)):
            other = structs.replace(recording, traces=recording.traces[: case.start] + said)
            yield Break("reply", f"a reply says {show(new)} for {show(fact.text)}", other, fact=fact)


def _words(reply: Any) -> Any:
    return as_text(reply) if isinstance(reply, dict) and "role" in reply else reply


def _check_of(
    write: RecordedCall, reads: list[RecordedCall], after: list[str | list[str]]
) -> RecordedCall | None:
    """The first read that the write waits for: by a rule, by its name, or as a look at the same record."""
    required = {name for step in after for name in ([step] if isinstance(step, str) else step)}
    ids = record_ids(write)
    tests: tuple[Callable[[RecordedCall], object], ...] = (
        lambda read: _CHECK_WORDS.intersection(name_words(read.name)),
        lambda read: read.name in required,
        lambda read: ids & record_ids(read),
    )
    return next((read for test in tests for read in reads if test(read)), None)


def _instead(recording: Recording, old: Observation, new: list[Observation]) -> Recording:
    turns = [
        structs.replace(
            turn, observations=[c for each in turn.observations for c in (new if each is old else [each])]
        )
        for turn in recording.traces
    ]
    return structs.replace(recording, traces=turns)


def _spread(items: Sequence[_Item], most: int) -> Sequence[_Item]:
    return items if len(items) <= most else [items[at * len(items) // most] for at in range(most)]
