"""Which decision of a replay stands for which recorded one."""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from typing import Any

from relive.messages.asked.calls import messages_of
from relive.messages.message import ChatMessage
from relive.rules.decisions.decision import OUTPUT, Decision
from relive.values.keys import same

Pair = tuple[Decision | None, Decision | None]
Agrees = Callable[[Decision, Decision], bool]
_LONGEST_REQUEST = 20_000


def pair_in_turn(recorded: list[Decision], replayed: list[Decision]) -> dict[Decision, Decision]:
    """For replies, outputs and labels: by their shape, and then by what their model was asked."""
    asked = {each: _request_words(each) for each in (*recorded, *replayed)} if len(replayed) > 1 else {}

    def rank(pair: tuple[Decision, Decision]) -> tuple[Any, ...]:
        old, new = pair
        likeness = _overlap(asked.get(old, set()), asked.get(new, set()))
        return *_fit(old, new), likeness, same(old.value, new.value)

    pairs: dict[Decision, Decision] = {}
    taken: set[Decision] = set()
    possible = [(old, new) for old in recorded for new in replayed if _may_stand_for(old, new)]
    for old, new in sorted(possible, key=rank, reverse=True):
        if old not in pairs and new not in taken:
            pairs[old] = new
            taken.add(new)
    return pairs


def pair_in_order(
    recorded: list[Decision], replayed: list[Decision], agrees: Agrees
) -> dict[Decision, Decision]:
    """The same where turns have shifted: each recorded turn goes to the next one that decides alike."""
    pairs: dict[Decision, Decision] = {}
    turns = [list(each) for _, each in groupby(replayed, lambda each: each.turn)]
    for _, group in groupby(recorded, lambda each: each.turn):
        owed = list(group)
        tries = [pair_in_turn(owed, each) for each in turns]
        scores = [(sum(agrees(*pair) for pair in each.items()), len(each)) for each in tries]
        if any(tries):
            best = scores.index(max(scores))
            pairs |= tries[best]
            # Two recorded messages may have become one.
            turns = [[each for each in turns[best] if each not in tries[best].values()], *turns[best + 1 :]]
    return pairs


def pair_by_name(recorded: list[Decision], replayed: list[Decision]) -> Iterator[Pair]:
    """For hand-offs, whose order counts."""
    matcher = SequenceMatcher(None, [each.name for each in recorded], [each.name for each in replayed], False)
    for _, start, stop, new_start, new_stop in matcher.get_opcodes():
        yield from zip_longest(recorded[start:stop], replayed[new_start:new_stop])


def _may_stand_for(old: Decision, new: Decision) -> bool:
    if "label" in (old.kind, new.kind):
        return (old.kind, old.name) == (new.kind, new.name)
    if old.kind == "reply" and (new.kind == "reply" or not old.is_imported):
        return new.kind == "reply"
    return old.name == new.name != OUTPUT or _overlap(_shape(old.value), _shape(new.value)) > 0


def _fit(old: Decision, new: Decision) -> tuple[float, bool, bool]:
    """An imported reply is often its model's output, of which the application makes another."""
    are_replies = old.kind == new.kind == "reply"
    is_bound = are_replies and not old.is_imported
    return (
        2 if is_bound else _overlap(_shape(old.value), _shape(new.value)),
        are_replies,
        old.kind == new.kind,
    )


def _shape(value: Any) -> set[Any]:
    return set(value) if isinstance(value, dict) and value else {isinstance(value, list | tuple)}


def _overlap(one: set[Any], other: set[Any]) -> float:
    return len(one & other) / len(one | other) if one or other else 0


def _request_words(decision: Decision) -> set[Any]:
    """Each two words in a row, of the instructions and the last message from the user."""
    messages = messages_of(decision.source) if decision.source else []
    told = [each for each in messages if each.get("role") in ("system", "developer")]
    told += [each for each in messages if each.get("role") == "user"][-1:]
    words = [
        word for each in told for word in re.findall(r"\w+", ChatMessage.of(each).text[-_LONGEST_REQUEST:])
    ]
    return set(zip(["", *words], words, strict=False))
