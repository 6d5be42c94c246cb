"""Giving new observations the ids and times of the old, so that a diff shows only what changed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import count
from typing import Any

from relive.authoring.mend.observations import Entry
from relive.data.recording import GENERATION, TOOL, Observation, Turn
from relive.messages.message import calls_in
from relive.messages.table import MessageTable
from relive.values.keys import same
from relive.values.paths import Path, field_of, mapped


class Ids:
    """An old id is given once, and a new one is none that the old recording had."""

    def __init__(self, old: Iterable[str]) -> None:
        self._old = set(old)
        self._given: set[str] = set()
        self._numbers = count(len(self._old) + 1)

    def take(self, kind: str, wanted: str | None) -> str:
        if wanted is None or wanted in self._given:
            wanted = next(id for n in self._numbers if (id := f"{kind}-{n}") not in self._old)
        self._given.add(wanted)
        return wanted

    def next_scope(self) -> None:
        self._given.clear()


def pair_with_old(entries: list[Entry], old: Turn) -> None:
    """Find the old counterparts of model calls, pauses and rejected calls. Other calls know theirs."""
    taken = {id(entry.old) for entry in entries}
    olds = [each for each in old.observations if id(each) not in taken and _is_paired_here(each)]
    news = [entry for entry in entries if entry.old is None and _is_paired_here(entry.observation)]
    matcher = SequenceMatcher(None, [*map(_outline, olds)], [_outline(e.observation) for e in news], False)
    for _, start, stop, new_start, new_stop in matcher.get_opcodes():
        for each, entry in zip(olds[start:stop], news[new_start:new_stop], strict=False):
            entry.old = each if each.type == entry.observation.type else None


def _is_paired_here(each: Observation) -> bool:
    return each.type in (GENERATION, "EVENT", "GUARDRAIL") or (each.type == TOOL and each.level == "WARNING")


def _outline(each: Observation) -> tuple[str, ...]:
    if each.type == GENERATION:
        return (each.type, *(call.name for call in calls_in(each.output)))
    return each.type, each.name


def settle(entries: list[Entry], turn: Turn, ids: Ids) -> None:
    """Make the entries the turn's observations."""
    ids.next_scope()
    moment = turn.start_time
    for entry in entries:
        new, old = entry.observation, entry.old
        new.id = ids.take(new.type.lower(), old.id if old else None)
        new.parent_id = entry.parent.observation.id if entry.parent else None
        if old and (old.start_time is None or old.start_time >= (moment or "")):
            new.start_time, new.end_time = old.start_time, old.end_time
        else:
            new.start_time = new.end_time = moment
        moment = new.start_time or moment
    turn.observations = [entry.observation for entry in entries]


def keep_call_ids(entries: list[Entry]) -> None:
    """A model draws new ids for its calls each time. Where it asks as before, they get the old ones."""
    asked = [entry for entry in entries if entry.observation.type == GENERATION and entry.parent is None]
    pairs = [pair for entry in asked for pair in _id_pairs(entry)]
    uses = Counter(call.id for entry in asked for call in calls_in(entry.observation.output))
    old_uses = Counter(old for _, old in pairs)
    renames = {new: old for new, old in pairs if uses[new] == old_uses[old] == 1 and old not in uses}
    table, copies = MessageTable(), {}
    for entry in entries:
        entry.observation.call_id = renames.get(entry.observation.call_id or "", entry.observation.call_id)
    for entry in asked:
        new, old = entry.observation, entry.old
        if renames:
            for message in new.stored_input:
                if id(message) not in copies:
                    copies[id(message)] = message, _renamed(message, renames)
            new.input = table.share([copies[id(message)][1] for message in new.stored_input])
            new.output, new.metadata = _renamed([new.output, new.metadata], renames)
        if old and old.name == new.name and same(old.output, new.output):
            # The provider's own id and time of the reply.
            new.metadata = old.metadata


def _id_pairs(entry: Entry) -> Iterator[tuple[str, str]]:
    olds = calls_in(entry.old.output) if entry.old else []
    for new in calls_in(entry.observation.output):
        if old := next((each for each in olds if each.name == new.name), None):
            olds.remove(old)
            if new.id and old.id:
                yield new.id, old.id


def _renamed(value: Any, renames: dict[str, str]) -> Any:
    def rename(path: Path, item: Any) -> Any:
        is_id = type(item) is str and item in renames and "".join(field_of(path)[-1:]).lower().endswith("id")
        return renames[item] if is_id else item

    return mapped(value, rename)
