"""Where a session's ids, names and statuses came from. This is the evidence for comparing two texts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from relive.values.display import show
from relive.values.names import name_words, word_set
from relive.values.paths import field_of, leaves
from relive.values.text.cache import cached_by_text
from relive.values.text.facts import Fact, KnownFacts, texts_in
from relive.values.text.reading.reader import read_facts
from relive.values.text.tokens import TITLES, Token, may_be_name, tokens_of
from relive.values.text.words import UNSPACED

Field = tuple[str, ...]
"""A tool's name, and then a path in its arguments or its answer."""

_LONGEST_TERM = 8
_LONGEST_VALUE = 80
_MOST_WORDS = 3
_LABELS = word_set("id ids zip postcode code number no")
_MOST_WORDS_OF_A_LABEL = 6
_CODE = re.compile(
    r"(?i)(?:code|pin|password|passcode|otp|token)(?<!zip.code)(?<!zipcode)(?<!postal.code)(?<!postalcode)"
    r"(?<!post.code)(?<!postcode)\"?(?: is|:|=) ?\"?([\w-]{4,})"
)
_PART_OF_A_NAME = re.compile(r"(?i)(?:first|given|last|family|sur)_?name")
_UNSPACED = re.compile(UNSPACED)


class Origins:
    def __init__(self, *known: Any) -> None:
        self.known = KnownFacts(*known)
        self._ids: dict[str, set[str]] = defaultdict(set)
        """The names of the fields that have held each id."""
        self.words: set[str] = set()
        """The words inside values such as "Amoxicillin 500mg capsules"."""
        self.names: dict[str, set[frozenset[str]]] = {}
        """For each word of a name such as "Maria Lopez", the whole names that have it."""
        self.codes: set[str] = set()
        """The links and the codes that tools gave, which a reader needs in order to act."""
        self._terms: dict[tuple[str, ...], set[Field]] = defaultdict(set)

    def add_message(self, message: Any) -> None:
        self.known.add(message)
        for text in texts_in(message):
            self._add_names(text, (each if each.role == "name" else None for each in tokens_of(text)))
            for token in tokens_of(text):
                if token.role == "name":
                    self._terms.setdefault((token.key,), set())
                elif token.fact and text[token.fact.start - 1 : token.fact.start] == "#":
                    self._ids.setdefault(token.key, set())

    def add_call(self, tool: str, arguments: Any, answer: Any, *, is_read: bool = False) -> None:
        self.known.add_answer(answer)
        self.add_fields(tool, arguments, answer, is_read=is_read)

    def add_fields(self, tool: str, arguments: Any, answer: Any, *, is_read: bool = False) -> None:
        """What an answer only repeats of the arguments is the agent's own wording, and no status."""
        given = {value for _, value in leaves(arguments) if isinstance(value, str)}
        parts: dict[object, list[str]] = defaultdict(list)
        for path, value in leaves([arguments, answer], opening=True):
            field = (tool, *field_of(path))
            if path[0] and type(value) in (int, str) and value not in given:
                self.codes.update(codes_in(f"{field[-1]}: {value}"))
            # A number by which something was looked up names it.
            is_label = (is_read and not path[0]) or not _LABELS.isdisjoint(name_words(field[-1])[-1:])
            if is_label and type(value) in (int, str) and (digits := show(value).strip('"')).isdigit():
                self._ids[digits].add(field[-1])
            elif isinstance(value, str):
                for fact in read_facts(value):
                    if fact.kind == "id":
                        self._ids[fact.value].add(field[-1])
                    elif fact.kind == "url" and path[0]:
                        self.codes.add(fact.value)
                if path[0] and value not in given and len(value) <= _LONGEST_VALUE:
                    self.words.update(_words_of_label(tokens_of(value)))
                    for term in _terms_in(tokens_of(value), is_whole_answer=len(path) == 1):
                        self._terms[term].add(field)
                    parts[path[:-1] if _PART_OF_A_NAME.fullmatch(field[-1]) else path].append(value)
        for text in map(" ".join, parts.values()):
            self._add_names(text, (each if may_be_name(each) else None for each in tokens_of(text)))

    def _add_names(self, text: str, tokens: Iterable[Token | None]) -> None:
        for _, group in groupby(tokens, bool):
            run = [*filter(None, group)]
            # "Leeds/York" names two.
            is_one = len(run) <= _LONGEST_TERM and " ".join(each.text for each in run) in text
            for token in run:
                name = frozenset(each.key for each in (run if is_one else [token]))
                self.names.setdefault(token.key, set()).add(name)

    def is_one_name(self, *tokens: Token) -> bool:
        """The session had all of these words in one name."""
        keys = {token.key for token in tokens if token.role != "filler"}
        return any(keys <= name for name in self.names.get(min(keys, default=""), ()))

    def is_id(self, fact: Fact) -> bool:
        return fact.kind == "id" or (fact.kind == "number" and fact.text in self._ids)

    def name_other_things(self, one: Fact, other: Fact) -> bool:
        """Two ids came in different fields, as an order's and its refund's do, and do not look alike."""
        mine, theirs = self._ids.get(one.value), self._ids.get(other.value)
        return bool(mine and theirs and mine.isdisjoint(theirs)) and _shape(one) != _shape(other)

    def taken(self, tokens: Sequence[Token]) -> Iterator[tuple[range, set[Field]]]:
        """Each run of a text's words that a message or an answer had as a name or a value."""
        keys = [token.key for token in tokens]
        for start in range(len(keys)) if self._terms else ():
            for end in range(start + 1, min(start + _LONGEST_TERM, len(keys)) + 1):
                if (fields := self._terms.get(tuple(keys[start:end]))) is not None:
                    yield range(start, end), fields


@cached_by_text
def codes_in(text: str) -> list[str]:
    """What a text, or JSON, calls a code, a PIN or a password."""
    return [code.lower() for code in _CODE.findall(text)]


def _words_of_label(tokens: Sequence[Token]) -> list[str]:
    """None of a sentence, whose words are mere wording."""
    is_sentence = len(tokens) > _MOST_WORDS_OF_A_LABEL or any(
        each.key in (".", "!") or (each.role == "filler" and each.key not in (*TITLES, "of", "with", "for"))
        for each in tokens
    )
    # "Refund processed successfully" has no capital or number to mark it as the name of a thing.
    is_named = any(each.fact or each.text[0].isupper() for each in tokens[1:])
    return [] if is_sentence or not is_named else [each.key for each in tokens if each.role == "word"]


def _shape(fact: Fact) -> str:
    return re.sub("[a-z]", "a", re.sub(r"\d+", "0", fact.value))


def _terms_in(tokens: Sequence[Token], *, is_whole_answer: bool) -> Iterator[tuple[str, ...]]:
    """A short value whole, each name in it, and the last word of an answer like "A17 has shipped"."""
    words = [token for token in tokens if token.role != "break"]
    if not words:
        return
    is_short = len(words) <= (_LONGEST_TERM if _UNSPACED.match(words[0].key) else _MOST_WORDS)
    if is_short and not any(token.fact for token in words):
        yield tuple(token.key for token in words)
        yield from [(words[0].key,)] if all(token.text[0].isupper() for token in words) else ()
    elif is_whole_answer and words[-1].role == "word" and len(words[-1].key) > 1:
        yield (words[-1].key,)
    yield from ((token.key,) for token in words if token.role == "name")
