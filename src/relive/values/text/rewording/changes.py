"""Comparing two wordings of one text by the facts in them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Literal

from msgspec import Struct

from relive.values.text.facts import Fact, index_keys, same_fact
from relive.values.text.reading.dates import is_time
from relive.values.text.reading.reader import read_facts
from relive.values.text.rewording.negated_clauses import negated_clauses
from relive.values.text.rewording.origins import Origins
from relive.values.text.rewording.replacements import (
    reordered,
    replaced_anywhere,
    replaced_in_place,
    traded_places,
)
from relive.values.text.tokens import spelled, tokens_of

# What a template leaves where it had no value.
_DEBRIS = re.compile(
    r"\b(?:None(?! of)|null|nil|undefined|NaN)\b|\[object Object\]"
    r"|\$?\{\{? ?[\w.]{0,60} ?\}|(?<!\w)%(?:\(\w+\))?[sd]\b"
)
_MOST_RIVALS = 50
_SHORTEST_GROUPED, _LONGEST_GROUPED = 6, 64


class FactChanges(Struct):
    replaced: list[tuple[Fact, Fact]] = []
    """Each old fact with the one that took its place."""
    added: list[Fact] = []
    dropped: list[Fact] = []
    words: list[tuple[str, str]] = []
    """Old and new words that are more than wording: a name, a status, a unit or a negation."""
    debris: list[str] = []
    unclear: list[tuple[str, str]] = []
    """Old and new words that may or may not say the same."""


def compare_facts(old_text: str, new_text: str, origins: Origins | None = None) -> FactChanges:
    """A fact is replaced if another stands in its place, or if it is gone and another of its sort came."""
    changes, origins = FactChanges(), origins or Origins()
    new_text = _with_ids_of(old_text, new_text)
    old_text = _with_ids_of(new_text, old_text)
    old, new = read_facts(old_text), read_facts(new_text)
    twins, kept = _twins(new, old, origins), _twins(old, new, origins)
    replaced = dict(traded_places(old_text, new_text, twins))
    for one, other, is_sure in chain(
        *(find(old_text, new_text, origins) for find in (replaced_in_place, replaced_anywhere))
    ):
        if len(one) == len(other) == 1 and one[0].fact and other[0].fact:
            gone, come = one[0].fact, other[0].fact
            # Where both texts have both, "ID:" may as well stand before the one as before the other.
            if not (gone in kept and come in twins and origins.name_other_things(gone, come)):
                replaced[gone] = come
        else:
            (changes.words if is_sure else changes.unclear).append((spelled(one), spelled(other)))
    for was, now, is_sure in negated_clauses(old_text, new_text, origins.names):
        (changes.words if is_sure else changes.unclear).append((was, now))
    changes.words = sorted(set(changes.words), key=lambda pair: (len(str(pair)), pair))
    for first, second in reordered(old_text, new_text, twins):
        changes.unclear.append((f"{first.text} ... {second.text}", f"{second.text} ... {first.text}"))
    changes.debris = sorted({*_DEBRIS.findall(new_text)} - {*_DEBRIS.findall(old_text)})

    came = _lacking(new, twins, old_text)
    # "40 of 400" becoming "400 of 400" brings no new fact, only one more of an old one.
    more_often = (fact for fact in Counter(new) - Counter(old) if fact in twins and twins[fact] == fact)
    rivals = dict.fromkeys(fact for fact in (*came, *more_often) if fact not in replaced.values())
    for fact in _lacking(old, kept, new_text):
        if fact not in replaced and (rival := _rival(fact, islice(rivals, _MOST_RIVALS), origins)):
            replaced[fact] = rival
            del rivals[rival]
        elif fact not in replaced:
            changes.dropped.append(fact)
    changes.replaced = list(replaced.items())
    changes.added = [fact for fact in came if fact in rivals]
    return changes


def essential_kind(fact: Fact, origins: Origins) -> Literal["amount", "date", "code"] | None:
    """What `may_omit` calls a fact that a new wording must keep. Other ids and addresses may go."""
    if fact.kind == "date":
        return "date"
    if fact.value in origins.codes and (fact.kind == "url" or origins.is_id(fact)):
        return "code"
    is_article = (fact.value, fact.unit) == ("1", "count")
    is_amount = fact.kind == "number" and fact.unit != "place" and not origins.is_id(fact) and not is_article
    return "amount" if is_amount else None


def only_days_differ(old_text: str, new_text: str) -> bool:
    """Whether two texts are the same but for the dates in them, of which at least one is another day."""
    old, new = ([fact for fact in read_facts(text) if fact.kind == "date"] for text in (old_text, new_text))
    return _between(old_text, old) == _between(new_text, new) and any(
        not is_time(one) and not same_fact(one, other) for one, other in zip(old, new, strict=True)
    )


def _with_ids_of(model: str, text: str) -> str:
    """A text in which each id that is only printed in other groups is spelled as the model has it."""
    ids = (fact.text for fact in read_facts(model) if fact.kind == "id" and fact.text not in text)
    for spelling in islice(dict.fromkeys(ids), _MOST_RIVALS):
        parts = spelling.split("-") if "-" in spelling else spelling
        if _SHORTEST_GROUPED <= len(spelling) <= _LONGEST_GROUPED and "".join(parts).isalnum():
            text = re.sub(rf"(?a)(?<![\w-]){'[ -]?'.join(parts)}(?![\w-])", spelling, text)
    return text


def _between(text: str, facts: list[Fact]) -> list[str]:
    starts, ends = [0, *(fact.end for fact in facts)], [*(fact.start for fact in facts), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]


def _twins(facts: Sequence[Fact], others: Sequence[Fact], origins: Origins) -> dict[Fact, Fact]:
    """For each fact that the other text has too, how it is spelled there."""
    index: dict[str, list[Fact]] = defaultdict(list)
    for other in dict.fromkeys(others):
        for key in index_keys(other):
            index[key].append(other)
    twins = {}
    for fact in dict.fromkeys(facts):
        alike = chain.from_iterable(islice(index[key], _MOST_RIVALS) for key in index_keys(fact))
        if twin := next((other for other in alike if same_fact(fact, other, origins.known)), None):
            twins[fact] = twin
    return twins


def _lacking(facts: Sequence[Fact], twins: dict[Fact, Fact], other_text: str) -> list[Fact]:
    """`2 bags` is also in a text that has "two bags", and `1 day` in one that has "one day"."""
    in_words = {token.key for token in tokens_of(other_text) if not token.fact}
    return [
        fact
        for fact in dict.fromkeys(facts)
        if fact not in twins and not (fact.value in in_words and (not fact.symbols or fact.value == "1"))
    ]


def _rival(fact: Fact, newcomers: Iterable[Fact], origins: Origins) -> Fact | None:
    """Only a fact of its sort can take another's place: not `3 days` that of `$40`."""
    rivals = [other for other in newcomers if _are_of_one_sort(fact, other, origins)]
    return min(rivals, key=lambda other: other.unit != fact.unit, default=None)


def _are_of_one_sort(one: Fact, other: Fact, origins: Origins) -> bool:
    if origins.is_id(one) or origins.is_id(other):
        return (
            _may_be_id(one, origins)
            and _may_be_id(other, origins)
            and not origins.name_other_things(one, other)
        )
    if one.kind != other.kind or is_time(one) != is_time(other):
        return False
    return one.value == other.value or one.unit == other.unit or "" in (one.unit, other.unit)


def _may_be_id(fact: Fact, origins: Origins) -> bool:
    return origins.is_id(fact) or (fact.kind == "number" and not fact.unit)
