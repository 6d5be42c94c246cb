"""Clauses that two wordings share but for a negation."""

import re
from collections.abc import Container, Iterator
from itertools import product
from typing import Literal, NamedTuple

from relive.values.diff import shared_start
from relive.values.names import word_set
from relive.values.text.negations import count_negations, has_negation, without_negations
from relive.values.text.reading.reader import read_facts
from relive.values.text.tokens import is_filler, stem_of
from relive.values.text.words import BREAK, LETTER, UNSPACED, plain, without_accents

_BREAK = re.compile(rf"{BREAK}| (?:and|but|und|aber|et|mais|pero) ")
_WORD = re.compile(rf"{UNSPACED}|(?>(?!{UNSPACED}){LETTER})++")
_UNSPACED = re.compile(UNSPACED)
_MOST_CLAUSES = 200
_SHORT_WORD = 4
_MOST_HELPERS = 4
_LONGEST_PARTICLE = 5
_LONGEST_AFFIX = 4
_ENGLISH = word_set("the it your you our and for have been with this that are please order")
_REFUSALS = word_set("non half hardly fail fails failed refuse refused decline declined forgot")
_LACKING = word_set("no without ohne sans sem senza zonder без")
# Most languages that negate inside a word do it with one of these.
_NEGATING_AFFIX = re.compile("n[aeio]{1,2}|m[aeıiuü]|[ae]m|не|ن")


class _Clause(NamedTuple):
    text: str
    negations: int
    words: list[str]
    """Without its negations and its facts."""
    content: list[str]
    """With its negations, and without its fillers."""
    facts: int


def negated_clauses(old_text: str, new_text: str, names: Container[str]) -> Iterator[tuple[str, str, bool]]:
    """Each old clause with a new one that may have gained or lost a negation, and whether that is sure."""
    old, new = _clauses(old_text), _clauses(new_text)
    is_english = any(not _ENGLISH.isdisjoint(each.words) for each in (*old.values(), *new.values()))
    gone, came = (
        [*(a[key] for key in a if key not in b)][:_MOST_CLAUSES] for a, b in ((old, new), (new, old))
    )
    for one, other in product(gone, came):
        if _denies(one, other) or _denies(other, one):
            yield one.text, other.text, True
        elif addition := _addition(one, other, is_english, names):
            yield one.text, other.text, addition == "negation"


def _addition(
    one: _Clause, other: _Clause, is_english: bool, names: Container[str]
) -> Literal["negation", "unknown"] | None:
    """No list has every negation, so this looks for its shape: an affix or a particle, and nothing else."""
    shorter, longer = sorted((one.content, other.content), key=lambda words: len("".join(words)))
    if len(longer) - len(shorter) not in (0, 1, 2) or one.facts != other.facts:
        return None
    lost, came = ([word for word in a if word not in b] for a, b in ((shorter, longer), (longer, shorter)))
    if _REFUSALS.intersection(came) and {*map(_stem, lost)} == {*map(_stem, {*came} - _REFUSALS)}:
        return "negation"
    if not lost and came and len(shorter) + one.facts > 1:
        came = [word for word in came if without_accents(word) not in names]
        is_particle = any(len(word) <= _LONGEST_PARTICLE and not _UNSPACED.match(word) for word in came)
        return "unknown" if is_particle and not is_english else None
    if len(lost) != 1 or len(came) != 1:
        return None
    word, grown = lost[0], came[0]
    if has_negation(word) != has_negation(grown) and len(shorter) + one.facts > 2:
        # "Successfully refunded" became "not refunded", or only "free of charge" became "without charge".
        return "unknown" if _LACKING & {word, grown} else "negation"
    head = shared_start(word, grown)
    tail = shared_start(word[head:][::-1], grown[head:][::-1])
    size = len(grown) - len(word)
    if not 0 < size <= _LONGEST_AFFIX or head + tail < max(3, len(word) - 2):
        return None
    if is_english:
        return "unknown" if size > 1 and (grown.endswith(word) or grown == f"{word}less") else None
    cuts = (at for at in range(len(word)) if grown[:at] + grown[at + size :] == word)
    if any(_NEGATING_AFFIX.fullmatch(grown, at, at + size) for at in cuts):
        return "negation"
    return "unknown" if size > 1 or tail else None


def _clauses(text: str) -> dict[tuple[object, ...], _Clause]:
    blanked = list(plain(text))
    for fact in read_facts(text):
        blanked[fact.start : fact.end] = "0" * len(fact.text)
    simple, clauses, start = "".join(blanked) + ".", {}, 0
    for found in _BREAK.finditer(simple):
        part = simple[start : found.start()].replace("0", "§")
        words = _WORD.findall(without_negations(part).casefold())
        content = [word for word in _WORD.findall(part.casefold()) if not is_filler(word)]
        facts = len(re.findall("§+", part))
        clause = _Clause(text[start : found.start()].strip(), count_negations(part), words, content, facts)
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
    stems = set(map(_stem, other.words))
    return [word for word in clause.words if _stem(word) not in stems]


def _stem(word: str) -> str:
    """A Korean verb changes its ending when it is negated."""
    return word[:2] if "가" <= word[0] <= "힣" else stem_of(word)
