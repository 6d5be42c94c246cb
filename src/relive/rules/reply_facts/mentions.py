"""Where a reply states a fact, a name or a status, and which values of the answers each may stand for."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from typing import Any

from msgspec import Struct

from relive.rules.reply_facts.answers import LONGEST_NAME, Answers, Value, says_something, words_of
from relive.values.display import as_text
from relive.values.names import word_set
from relive.values.paths import Path, leaves
from relive.values.text.facts import Fact, same_fact, sort_of, texts_in
from relive.values.text.negations import has_negation
from relive.values.text.reading.number_words import NUMBER_WORDS
from relive.values.text.tokens import Token, may_be_name, spelled, tokens_of

_JOINERS = word_set("and but while whereas und aber et mais y pero")
_BETWEEN_ITEMS = word_set("and und et y ,") | {"\n"}
_CONTEXT = 3
_SMALL_COUNTS = {"no": "0", "none": "0", "one": "1", "single": "1"}


class Mention(Struct, eq=False):
    text: str
    keys: frozenset[str]
    values: list[Value]
    fact: Fact | None = None
    is_name: bool = False
    is_sure: bool = True
    """It is no word that may have its capital only for opening a sentence."""
    is_denied: bool = False
    """As in "has not shipped"."""
    is_negated: bool = False
    """Its clause has a negation anywhere. "Without" denies only a noun, and "no" may stand for 0."""
    place: Hashable = None
    """The words that lead up to it, or else those that follow."""
    lead: tuple[str, ...] = ()
    """The stems of the last two words before it that say something."""
    clause: int = 0
    tokens: Sequence[Token] = ()
    """Those of its clause, in which it has the positions `span`."""
    span: range = range(0)
    follows: "Mention | None" = None
    """The item before it in a list such as "Ann, Bob and Cy"."""

    @property
    def fields(self) -> set[Hashable]:
        return {each.field for each in self.values if each.field}

    @property
    def rows(self) -> set[Path]:
        """Where an answer has it, and does not only repeat an argument."""
        return {each.row for each in self.values if each.field}

    @property
    def spelling(self) -> str:
        return f"not {self.text}" if self.is_denied and not has_negation(self.text) else self.text

    @property
    def sort(self) -> Hashable:
        if self.fact is None:
            return "name" if self.is_name else "word"
        return ("id", len(self.fact.value)) if self.fact.kind == "id" else sort_of(self.fact)

    def equals(self, other: "Mention") -> bool:
        """Of two that share a key. `$40` and `€40` may stand for the same bare 40."""
        mine, theirs = self.fact, other.fact
        return not (mine and theirs and mine.value == theirs.value) or same_fact(mine, theirs)


class Mentions:
    """Some mentions, to be looked up by value."""

    def __init__(self, mentions: Iterable[Mention]) -> None:
        self.all = list(mentions)
        self._by_key: dict[str, list[Mention]] = defaultdict(list)
        for mention in self.all:
            for key in mention.keys:
                self._by_key[key].append(mention)
        self.distinct = [each for each in self.all if next(self.equal_to(each)) is each]

    def with_key(self, key: str) -> list[Mention]:
        return self._by_key.get(key, [])

    def equal_to(self, mention: Mention) -> Iterator[Mention]:
        return (each for key in sorted(mention.keys) for each in self.with_key(key) if each.equals(mention))

    def __contains__(self, mention: Mention) -> bool:
        return any(self.equal_to(mention))


def text_of_reply(reply: Any) -> str:
    """A structured reply has a line for each table in it, and none of its field names."""
    if isinstance(reply, dict) and "role" in reply:
        reply = as_text(reply)
    lines: dict[object, list[str]] = {}
    for path, value in leaves(reply, opening=True):
        lines.setdefault(path[:-1] if path and type(path[-1]) is str else path, []).extend(texts_in(value))
    return "\n".join(map(" : ".join, lines.values()))


def mentions_in(text: str, answers: Answers) -> Iterator[Mention]:
    last = None
    for number, (is_end, run) in enumerate(groupby(tokens_of(text), ends_a_clause)):
        at, clause = 0, list(run)
        if is_end:
            last = last if all(each.key in _BETWEEN_ITEMS for each in clause) else None
            continue
        is_negated = any(
            has_negation(each.text) and each.key != "without" and not _small_count(clause, place, answers)
            for place, each in enumerate(clause)
        )
        while at < len(clause):
            size, mention = _read(clause, at, answers)
            if mention:
                before = clause[max(0, at - LONGEST_NAME) : at]
                mention.clause = number
                mention.lead = tuple(each.stem for each in before if says_something(each))[-2:]
                mention.is_denied = not mention.fact and (has_negation(mention.text) or _denies(before))
                mention.place = _place(mention, before, clause[at + size : at + size + _CONTEXT])
                mention.tokens, mention.span, mention.is_negated = clause, range(at, at + size), is_negated
                mention.follows = last if last and not at and last.sort == mention.sort else None
                yield mention
            at, last = at + size, mention


def telling(tokens: Sequence[Token]) -> list[str]:
    """The facts, and the stems of the words that say something."""
    return [each.key if each.fact else each.stem for each in tokens if each.fact or says_something(each)]


def ends_a_clause(token: Token) -> bool:
    return token.key in _JOINERS or (token.role == "break" and token.key not in ":()")


def _read(clause: Sequence[Token], at: int, answers: Answers) -> tuple[int, Mention | None]:
    """With the number of tokens that it takes."""
    token = clause[at]
    is_count = token.role == "term" and token.text.lower() in NUMBER_WORDS
    if fact := Fact("number", token.key, token.text, unit="count") if is_count else token.fact:
        values = answers.with_fact(fact)
        return 1, Mention(fact.text, frozenset([each.key for each in values] or [fact.value]), values, fact)
    if count := _small_count(clause, at, answers):
        return 1, Mention(count.text, frozenset([count.value]), answers.with_fact(count), count)
    if not says_something(token) or token.text.lower() == "one":
        return 1, None
    words = [*takewhile(lambda each: each.role not in ("break", "fact"), clause[at : at + LONGEST_NAME])]
    for run in (words[:size] for size in range(len(words), 0, -1) if says_something(words[size - 1])):
        values = answers.with_words(key := words_of(run))
        # "Ann" may stand for "Ann Lee", but "Ann Moss" does not.
        if may_be_name(token) and [each.role for each in words[1:2]] != ["name"]:
            values = values + answers.with_part_of_name(key)
        if values:
            is_name = may_be_name(token) and any(each.is_name for each in values)
            is_sure = token.role == "name" or not all(each.opens_sentence for each in values)
            keys = frozenset([key, *(each.key for each in values)])
            return len(run), Mention(spelled(run), keys, values, None, is_name, is_sure)
    # A name or a status from nowhere.
    run = [*takewhile(may_be_name, words)] or words[:1]
    if not may_be_name(token) and at + 1 < len(clause):
        return 1, None
    is_sure = any(each.role == "name" for each in run)
    return 1, Mention(spelled(run), frozenset([words_of(run)]), [], None, may_be_name(token), is_sure)


def _small_count(clause: Sequence[Token], at: int, answers: Answers) -> Fact | None:
    """As in "no open orders" and "Just one", but not in "no idea", "one moment" or a plain "No"."""
    word = clause[at].text.lower()
    if word not in _SMALL_COUNTS:
        return None
    rest = clause[at + 1 : at + 1 + _CONTEXT]
    counted = [*rest[:1], *filter(says_something, rest)][:2]
    others = (each for each in clause if each is not clause[at] and each.key != "only")
    stands_alone = word != "no" and not rest and not any(map(says_something, others))
    is_count = stands_alone or any(each.stem in answers.topics for each in counted)
    count = Fact("number", _SMALL_COUNTS[word], clause[at].text, unit="count")
    return count if is_count and answers.with_fact(count) else None


def _denies(before: Sequence[Token]) -> bool:
    nearest = next((each for each in reversed(before) if each.role != "filler"), None)
    return nearest is not None and has_negation(nearest.text)


def _place(mention: Mention, before: Sequence[Token], after: Sequence[Token]) -> Hashable:
    if mention.sort == "word" and after:
        return None
    if words := telling(before):
        return "after", tuple(words[-_CONTEXT:])
    if before and not mention.fact:
        return "behind", tuple(each.key for each in before[-_CONTEXT:])
    following = tuple("#" if each.fact else each.key for each in after)
    return ("before", following) if any(map(says_something, after)) else None
