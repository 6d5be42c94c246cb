"""Replies that state the opposite of a field that is true or false, in the field's own words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from relive.rules.reply_facts.answers import LINKING_VERBS
from relive.rules.reply_facts.mentions import ends_a_clause
from relive.values.decoding import from_literal
from relive.values.names import name_words, word_set
from relive.values.paths import leaves
from relive.values.text.negations import has_negation
from relive.values.text.questions import is_question
from relive.values.text.tokens import Token, spelled, tokens_of

_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n")
_SUPPOSING = word_set("if whether when once until unless be only would could might may")
_OUT_OF = re.compile(r"(?i)\bout of\b")


class _Statement(NamedTuple):
    is_true: bool
    is_plain: bool
    """As in "is eligible" and "is not eligible", but not in "eligible items"."""
    clause: str


def flags_in(answers: Iterable[Any]) -> dict[str, bool]:
    """By name. Of a field that is true here and false there, a reply may mean either."""
    found = defaultdict(set)
    for answer in answers:
        for path, value in leaves(from_literal(answer), opening=True):
            if type(value) is bool and path and type(path[-1]) is str:
                found[path[-1]].add(value)
    return {name: values.pop() for name, values in found.items() if len(values) == 1}


def contradicted(name: str, value: bool, then: str, now: str) -> str | None:
    """Today's clause, if it has the flag the wrong way round, and the recorded reply never did."""
    words = [each for each in name_words(name) if each not in LINKING_VERBS]
    if not words or any(map(has_negation, words)):
        return None
    new = [*_statements(words, now)]
    if not new or any(each.is_true == value for each in new):
        return None
    old = [*_statements(words, then)]
    if any(each.is_true != value for each in old):
        return None
    lost_negation = bool(old) and not value and not has_negation(now)
    return next((each.clause for each in new if each.is_plain or lost_negation), None)


def _statements(words: list[str], reply: str) -> Iterator[_Statement]:
    for sentence in _SENTENCE_END.split(reply) if words[-1] in reply.casefold() else ():
        tokens = tokens_of(_OUT_OF.sub("not in", sentence) if words[0] == "in" else sentence)
        for _, run in () if is_question(sentence) else groupby(tokens, ends_a_clause):
            clause = list(run)
            keys = [each.key for each in clause]
            at = next((at for at in range(len(keys)) if keys[at : at + len(words)] == words), None)
            if at is None or not _SUPPOSING.isdisjoint(keys[:at]):
                continue
            is_free_of = keys[at + len(words) :][:1] == ["free"]
            is_denied = is_free_of or "false" in keys or has_negation(spelled(clause))
            # "It cannot go back, but is eligible for repair" and "It is eligible with no fee" tell neither.
            is_clear = has_negation(spelled(clause[: at + 1])) if is_denied else not has_negation(sentence)
            yield _Statement(not is_denied, is_clear and _ends_in_a_verb(clause[:at]), spelled(clause))


def _ends_in_a_verb(tokens: Sequence[Token]) -> bool:
    for token in reversed(tokens):
        if token.key in LINKING_VERBS or "'" in token.text:
            return True
        if token.role != "filler" and not has_negation(token.text) and not token.key.endswith("ly"):
            break
    return False
