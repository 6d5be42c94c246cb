"""Clauses that two wordings share but for a negation."""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from relive.values.text.questions import count_negations, without_negations
from relive.values.text.reader import read_facts
from relive.values.text.tokens import is_filler, stem_of
from relive.values.text.words import LETTER, UNSPACED, plain

_BREAK = re.compile(r"[.,;:!?\n()–—、。،؛؟।]| (?:and|but|und|aber|et|mais|pero) ")
_WORD = re.compile(rf"{UNSPACED}|(?>(?!{UNSPACED}){LETTER})++")
_MOST_CLAUSES = 200
_SHORT_WORD = 4
_MOST_HELPERS = 4


class _Clause(NamedTuple):
    text: str
    negations: int
    words: list[str]
    """Without its negations and its facts."""


def negated_clauses(old_text: str, new_text: str) -> Iterator[tuple[str, str]]:
    """Each old clause with the new one that has gained or lost a negation."""
    old, new = _clauses(old_text), _clauses(new_text)
    gone, came = (
        [*(a[key] for key in a if key not in b)][:_MOST_CLAUSES] for a, b in ((old, new), (new, old))
    )
    for one, other in product(gone, came):
        if _denies(one, other) or _denies(other, one):
            yield one.text, other.text


def _clauses(text: str) -> dict[tuple[object, ...], _Clause]:
    blanked = list(plain(text))
    for fact in read_facts(text):
        blanked[fact.start : fact.end] = "0" * len(fact.text)
    simple, clauses, start = "".join(blanked) + ".", {}, 0
    for found in _BREAK.finditer(simple):
        part = simple[start : found.start()].replace("0", "§")
        words = _WORD.findall(without_negations(part).casefold())
        clause = _Clause(text[start : found.start()].strip(), count_negations(part), words)
        clauses[clause.negations, *words], start = clause, found.end()
    return clauses


def _denies(negative: _Clause, positive: _Clause) -> bool:
    """Only helping words may differ, as in "was refunded" and "could not be refunded"."""
    if negative.negations <= positive.negations or not positive.words:
        return False
    if positive.negations:
        return negative.words == positive.words
    added, lost = _lacking(negative, positive), _lacking(positive, negative)
    # "We refunded it with no fee" adds to the clause, and denies nothing of it.
    only_adds = len(added) > 1 and negative.words[: len(positive.words)] == positive.words
    return (
        all(len(word) <= _SHORT_WORD or is_filler(word) for word in added + lost)
        and len(added) <= min(_MOST_HELPERS, 2 * len(positive.words) - 1)
        and 2 * len(lost) < len(positive.words) + all(map(is_filler, lost))
        and (positive.words[-1] not in lost or positive.words[-1] >= "\u0e00")
        and not (only_adds and not all(map(is_filler, added)))
    )


def _lacking(clause: _Clause, other: _Clause) -> list[str]:
    stems = set(map(stem_of, other.words))
    return [word for word in clause.words if stem_of(word) not in stems]
