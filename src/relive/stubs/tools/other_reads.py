"""Reads that the case's recordings lack: when the suite, or the real tool, can answer truthfully."""

from collections.abc import Collection, Hashable, Iterator

from msgspec import structs

from relive.data.calls import Arguments, Call, Miss, RecordedCall
from relive.data.recording import TOOL, Observation
from relive.redaction.bindings import placeholder_kinds
from relive.stubs.tools.matching import same_answer
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.rules import ToolRules
from relive.stubs.tools.shared import SharedAnswer
from relive.stubs.tools.state import WorldState
from relive.stubs.tools.writes import Probe, Write


def answers_to_share(world: RecordedWorld, names: Collection[str]) -> Iterator[SharedAnswer]:
    """What the world's own recording answered to these reads."""
    source = world.sources[0]
    for name in {world.rules(name).name for name in names} & source.by_tool.keys():
        for group in world.index(world.rules(name), None).groups.values():
            for call in group.calls:
                if call.observation.captured and not call.writes:
                    probe = source.probe(group, call)
                    touching = (
                        source.writes.touching(probe, 0, call.writes_before) if call.writes_before else []
                    )
                    after = [_portable(write.recorded) for write in touching if write.recorded]
                    yield SharedAnswer(_portable(call), after, not probe.names)


def shared_answer(
    world: RecordedWorld, state: WorldState, rules: ToolRules, defaults: Arguments, key: Hashable
) -> RecordedCall | Miss | None:
    """The one answer that the suite has for this state. None if it has none."""
    if world.shared is None:
        return None
    names = [rules.name, *(old for old, new in world.renames.items() if new == rules.name)]
    found = world.shared.find(rules, names, defaults, key)
    # If any recording saw the answer change with no known cause, every write counts.
    touched_by_all = world.strict or any(each.touched_by_all for each in found)
    true = [each.call for each in found if _holds(each, world, state, touched_by_all)]
    if not all(same_answer(true[0], each) for each in true):
        return Miss("disagree", in_suite=True)
    # Each recording numbers its own placeholders, so another's would stand for the wrong thing here.
    if (
        not true
        or placeholder_kinds(true[0].observation.output)
        or placeholder_kinds(true[0].fields) - {"secret"}
    ):
        return None
    return true[0]


def stubbed_write_before(world: RecordedWorld, state: WorldState, read: Call, moment: int) -> Write | None:
    """A write that the real system never saw, and that could have changed what it answers to this read."""
    # A record may be named inside a query, as well as in the answer.
    said = Observation("", TOOL, output=[read.answer, list((read.fields or {}).values())])
    call = RecordedCall(
        read.name, read.arguments, read.fields or {}, read.key, said, 0, False, False, 0, None
    )
    touching = state.made.touching(Probe(call, world, touched_by_all=world.strict), 0, moment)
    return next((each for each in touching if not (each.attempt and each.attempt.served == "local")), None)


def _holds(answer: SharedAnswer, world: RecordedWorld, state: WorldState, touched_by_all: bool) -> bool:
    if touched_by_all and len(answer.after) < answer.call.writes_before:
        return False
    made = state.made.touching(Probe(answer.call, world, touched_by_all=touched_by_all), 0, state.moment)
    if len(made) != len(answer.after):
        return False
    # Here a write must have the very words, since the answer may repeat them.
    return all(
        now.recorded
        and _key(world, then) == _key(world, now.recorded, now.wording)
        and same_answer(then, now.recorded)
        for then, now in zip(answer.after, made, strict=True)
    )


def _key(world: RecordedWorld, call: RecordedCall, fields: Arguments | None = None) -> Hashable:
    return world.rules(call.name).key(call.fields if fields is None else fields)


def _portable(call: RecordedCall) -> RecordedCall:
    """A key means nothing in another process."""
    return structs.replace(call, key=None, batch=None)
