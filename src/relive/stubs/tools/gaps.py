"""Answers from other recordings, for a call that the case's own cannot answer."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from msgspec import structs

from relive.data.calls import Arguments, Call, Miss, RecordedCall
from relive.redaction.bindings import placeholder_kinds
from relive.stubs.tools.matching import EqualCalls, same_answer
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.rules import ToolRules
from relive.stubs.tools.shared import SharedAnswer
from relive.stubs.tools.state import Offer, WorldState
from relive.stubs.tools.touching import EVERY_WRITE, Values, has_number, mentions
from relive.values.keys import same

# No other session makes so many of the very same writes, and keeping each answer's would be quadratic.
_MOST_WRITES_BEFORE_SHARED = 50


def agreed_answer(
    state: WorldState, groups: Sequence[EqualCalls | None], offers: dict[int, Offer]
) -> tuple[int, RecordedCall] | Miss:
    """The answer that the case's recordings agree on, with the number of the one that gives it."""
    usable = ("next",) if any(kind == "varies" for kind, _ in offers.values()) else ("next", "again")
    offered = [(number, call) for number, (kind, call) in offers.items() if kind in usable]
    if answers := [each for each in offered if each[1].observation.captured]:
        agree = all(same_answer(answers[0][1], each) for _, each in answers)
        return answers[0] if agree else Miss("disagree")
    if offered:
        return Miss("not_captured", unanswered=offered[0][1])
    number, (kind, call) = next(iter(offers.items()))
    group = groups[number]
    assert group is not None
    return state.stale(group, number, call) if kind == "stale" else Miss("used_up", len(group.calls))


def usual_answer(world: RecordedWorld, write: Call) -> RecordedCall | None:
    """For an optional write that no recording has: the answer that its tool gave every time."""
    names = world.known_as(write.name)
    in_suite = (each.call for each in world.shared.gathered()) if world.shared else ()
    calls = [*world.calls_of(write.name), *(each for each in in_suite if each.name in names)]
    calls = [each for each in calls if each.observation.captured]
    if not calls or any(each.failed or not same_answer(calls[0], each) for each in calls):
        return None
    answer = calls[0].observation.output
    news = mentions(answer) - mentions(write.arguments)
    # It may repeat what those calls were given. And one call does not show that a number is always the same.
    repeated = set.intersection(*(Values(world.rules(write.name), each.fields, None).own for each in calls))
    is_one_call = all(same(each.fields, calls[0].fields) for each in calls)
    if news & repeated or (is_one_call and has_number(news)) or placeholder_kinds(answer):
        return None
    return structs.replace(calls[0], arguments=write.arguments, fields=write.fields or {}, key=write.key)


def answers_to_share(world: RecordedWorld, name: str) -> Iterator[SharedAnswer]:
    """What the world's own recording answered to a read, or to an optional write."""
    own, rules = world.own, world.rules(name)
    yield from (
        SharedAnswer(_portable(call), [], [], False) for call in own.by_tool.get(name, ()) if call.writes
    )
    first_of = {call.name: at for at, call in reversed(list(enumerate(own.recorded.writes)))}
    for group in world.index(rules, None).groups.values():
        for call in (each for each in group.calls if each.observation.captured and not each.writes):
            touching = own.writes.touching(own.links_in(group, call), 0, call.writes_before)
            after = [
                _portable(own.recorded.writes[at]) for at in islice(touching, _MOST_WRITES_BEFORE_SHARED)
            ]
            earlier = (tool for tool, at in first_of.items() if at < call.writes_before)
            exempt = {tool for tool in earlier if not world.strict or tool in rules.settings.unchanged_by}
            if len(after) < _MOST_WRITES_BEFORE_SHARED:
                left_out = sorted(exempt) if len(after) < call.writes_before else []
                yield SharedAnswer(_portable(call), after, left_out, own.changed_unexplained(group))


def shared_answer(
    world: RecordedWorld, state: WorldState, rules: ToolRules, defaults: Arguments, key: Hashable
) -> RecordedCall | Miss | None:
    """The one answer that the suite has for this state. None if it has none."""
    found = world.shared.find(rules, world.known_as(rules.name), defaults, key) if world.shared else []
    unexplained = any(each.changed_unexplained for each in found)
    true = [each.call for each in found if not each.call.writes and _holds(each, world, state, unexplained)]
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


def _holds(answer: SharedAnswer, world: RecordedWorld, state: WorldState, unexplained: bool) -> bool:
    if len(answer.after) > state.writes_made:
        return False
    # The case that it was recorded for may have looser settings than this one.
    exempt = () if unexplained else world.rules(answer.call.name).settings.unchanged_by
    if (unexplained or world.strict) and any(
        world.rules(each).name not in exempt for each in answer.left_out
    ):
        return False
    links = EVERY_WRITE if unexplained else world.links(answer.call)
    touching = islice(state.made.touching(links, 0, state.writes_made), len(answer.after) + 1)
    made = [state.made.writes[at] for at in touching]
    # Here a write must have the very words, since the answer may repeat them.
    return len(made) == len(answer.after) and all(
        now.recorded
        and world.rules(then.name).key(then.fields) == world.rules(now.name).key(now.wording)
        and same_answer(then, now.recorded)
        for then, now in zip(answer.after, made, strict=True)
    )


def _portable(call: RecordedCall) -> RecordedCall:
    """A key means nothing in another process."""
    return structs.replace(call, key=None, batch=None)
