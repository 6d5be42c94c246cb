"""Comparing two wordings of one text by the facts in them."""

import re
from collections import Counter, defaultdict
from collections.abc import Container

from msgspec import Struct

from relive.values.text.facts import Fact, find_facts, same_fact

_PREFIX = re.compile(r"#?([A-Z]{2,8}[-_]|[a-z]{2,12}[-_](?=[a-z]*\d[a-z\d]*$))")


class FactChanges(Struct):
    replaced: list[tuple[Fact, Fact]] = []
    """Each old fact with the one that took its place."""
    added: list[Fact] = []
    dropped: list[Fact] = []
    same_words: bool = False
    """Only the facts differ, so each stands exactly where the one that it replaced stood."""


class _Sort(Struct, frozen=True):
    """Only a fact of its sort can take another's place: not `3 days` that of `$40`, nor `RF-7` of `ORD-1`."""

    kind: str
    variety: str = ""
    """A number's unit or an id's prefix, if it has one."""


def compare_facts(old_text: str, new_text: str, ids: Container[str] = ()) -> FactChanges:
    """A fact is replaced if it is gone and another of its sort came. `ids` are numbers that name records."""
    old, new = find_facts(old_text), find_facts(new_text)
    if old == new:
        return FactChanges()
    if _frame(old_text, old) == _frame(new_text, new) and (swapped := _swapped(old, new, ids)):
        return FactChanges(swapped, same_words=True)
    gone, came = _lacking(old, new), _lacking(new, old)
    # "40 of 400" becoming "400 of 400" brings no new fact, only one more of an old one.
    more_often = [fact for fact in Counter(new) - Counter(old) if fact not in came]
    changes = FactChanges()
    newcomers: dict[str, dict[str, list[Fact]]] = defaultdict(dict)
    for fact in reversed([*came, *more_often]):
        sort = _sort(fact, ids)
        newcomers[sort.kind].setdefault(sort.variety, []).append(fact)
    sorts = {fact: _sort(fact, ids) for fact in gone}
    # Those with a newcomer of their very own variety choose first.
    for fact, sort in sorted(sorts.items(), key=lambda each: each[1].variety not in newcomers[each[1].kind]):
        if rival := _take_rival(newcomers[sort.kind], sort.variety):
            changes.replaced.append((fact, rival))
        else:
            changes.dropped.append(fact)
    replacing = {fact for _, fact in changes.replaced}
    changes.added = [fact for fact in came if fact not in replacing]
    return changes


def only_days_differ(old_text: str, new_text: str) -> bool:
    """Whether two texts are the same but for the dates in them, of which at least one is another day."""
    old, new = ([fact for fact in find_facts(text) if fact.kind == "date"] for text in (old_text, new_text))
    return _frame(old_text, old) == _frame(new_text, new) and any(
        ":" not in one.value and not same_fact(one, other) for one, other in zip(old, new, strict=False)
    )


def _take_rival(by_variety: dict[str, list[Fact]], variety: str) -> Fact | None:
    """A fact of no variety may be of any."""
    for each in (variety, "" if variety else next(iter(by_variety), "")):
        if rivals := by_variety.get(each):
            if len(rivals) == 1:
                del by_variety[each]
            return rivals.pop()
    return None


def _sort(fact: Fact, ids: Container[str]) -> _Sort:
    if fact.kind == "date":
        return _Sort("time" if ":" in fact.value else "day")
    if fact.kind == "id" and (prefix := _PREFIX.match(fact.text)):
        return _Sort("id", prefix[1].lower())
    return _Sort("id") if fact.kind == "number" and fact.text in ids else _Sort(fact.kind, fact.unit)


def _lacking(facts: list[Fact], others: list[Fact]) -> dict[Fact, None]:
    values = {other.value for other in others}
    dates = {other for other in others if other.kind == "date"}
    return dict.fromkeys(
        fact
        for fact in dict.fromkeys(facts)
        if fact.value not in values and not (fact.kind == "date" and any(same_fact(fact, d) for d in dates))
    )


def _frame(text: str, facts: list[Fact]) -> list[str]:
    """The words between the facts."""
    parts, position = [], 0
    for fact in facts:
        if (start := text.find(fact.text, position)) >= 0:
            parts.append(text[position:start])
            position = start + len(fact.text)
    return [*parts, text[position:]]


def _swapped(old: list[Fact], new: list[Fact], ids: Container[str]) -> list[tuple[Fact, Fact]]:
    """In one and the same sentence, a fact's place is known. Only a list of names may change its order."""
    pairs = [(one, other) for one, other in zip(old, new, strict=False) if not same_fact(one, other)]
    reordered = Counter(one for one, _ in pairs) == Counter(other for _, other in pairs)
    if reordered and all(_sort(one, ids).kind in ("id", "email", "url") for one, _ in pairs):
        return []
    return pairs
