"""The values in tools' answers, each with its field and its row, so that a reply can be traced to them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from relive.values.decoding import from_literal
from relive.values.names import word_set
from relive.values.paths import Path, leaves, walk
from relive.values.text.facts import Fact, index_keys, readable, roundings, same_fact, sort_of, texts_in
from relive.values.text.negations import has_negation
from relive.values.text.reading.reader import read_facts
from relive.values.text.tokens import Token, may_be_name, spelled, stems_in, tokens_of

LONGEST_NAME = 8
LINKING_VERBS = word_set("is are was were been has have")
_LONGEST_LABEL = 80
_MOST_WORDS = 3
_LINE = re.compile(r"\n|(?<=[^\W\d]{4}[.!?]) +|(?<=[。\uff01\uff1f])")
_CELL = re.compile(r"[|\t=]")
_FIELD_NAME = re.compile(r"\D*+\d?\d?\D*+")
# A reply has these for other reasons.
_NO_VALUES = word_set("yes ok okay true false null nil one")


class Value(NamedTuple):
    key: str
    """Equal for equal values."""
    text: str
    field: tuple[object, ...]
    """Equal for values of which one may be mistaken for the other. An argument has none."""
    row: Path
    """The number of its call, and then the way to the record that it is in."""
    fact: Fact | None = None
    is_name: bool = False
    opens_sentence: bool = False
    """So its capital does not show that it is a name."""


class Answers:
    """A row is a table, an item of a list, or a line or sentence of a text."""

    def __init__(self) -> None:
        self.topics: set[str] = set()
        """The stems of what was asked for, and so of what a number in an answer may count."""
        self._whole: list[Any] = []
        self._by_fact: dict[str, list[Value]] = defaultdict(list)
        self._by_rounding: dict[str, list[Value]] = defaultdict(list)
        self._by_size: dict[str, list[Value]] = defaultdict(list)
        self._by_words: dict[str, list[Value]] = defaultdict(list)
        self._by_part_of_name: dict[str, list[Value]] = defaultdict(list)
        self._by_row: dict[Path, list[Value]] = defaultdict(list)

    def add(self, number: int, tool: str, arguments: Any, answer: Any) -> None:
        given = set()
        self._whole.append(answer)
        self.topics.update(each.stem for text in texts_in([tool, arguments]) for each in tokens_of(text))
        for _, argument in leaves(arguments, opening=True):
            for value in self._read(argument, (), (number,)):
                given.add(value.key)
                self._keep(value._replace(field=()))
        for path, part in walk(from_literal(answer), opening=True):
            field, row = (tool, *_field_of(path)), (number, *_row_of(path))
            if type(part) is int and part in (0, 1):
                self.topics.update(each.stem for each in tokens_of(str(field[-1])))
            if isinstance(part, list | tuple) and len(part) > 1:
                size = Value(str(len(part)), str(len(part)), (*field, "size"), row)
                self._by_size[size.key].append(size)
            found = [*self._read(path[-1], (*field, "key"), (number, *path))] if _is_data(path[-1:]) else []
            if not isinstance(part, dict | list | tuple | set | frozenset):
                found += self._read(part, field, row)
            if type(part) is int and str(field[-1]).lower().endswith("cents"):
                found += self._read(Decimal(part).scaleb(-2), field, row)
            for value in found:
                # What an answer only repeats of the arguments is no news.
                self._keep(value._replace(field=()) if value.key in given else value)

    @cached_property
    def stems(self) -> set[str]:
        """Of every word, the names of fields too."""
        return stems_in(texts_in(self._whole))

    def with_fact(self, fact: Fact) -> list[Value]:
        """The values that a fact spells, rounds or counts."""
        alike = dict.fromkeys(each for key in index_keys(fact) for each in self._by_fact.get(key, ()))
        found = [each for each in alike if each.fact and same_fact(fact, each.fact)]
        if fact.kind == "number":
            # One query may round what another does not, so each call has its own best match.
            exact = {each.row[0] for each in found}
            rounded = self._by_rounding.get(fact.value + "%" * (fact.unit == "percent"), ())
            found += [each for each in rounded if each.row[0] not in exact]
        return found + (self._by_size.get(fact.value, []) if fact.unit == "count" else [])

    def with_words(self, words: str) -> list[Value]:
        return self._by_words.get(words, [])

    def with_part_of_name(self, word: str) -> list[Value]:
        return self._by_part_of_name.get(word, [])

    def in_row(self, row: Path) -> list[Value]:
        """With those of the rows inside it."""
        return self._by_row.get(row, [])

    def _read(self, part: Any, field: tuple[object, ...], row: Path) -> Iterator[Value]:
        text = readable(part)
        lines = _LINE.split(text.strip())
        for number, line in enumerate(lines):
            place = (*row, ("line", number)) if len(lines) > 1 else row
            for column, cell in enumerate(_CELL.split(line)):
                for fact in read_facts(cell):
                    sort = sort_of(fact) if fact.text != text else None
                    yield Value(fact.value, fact.text, (*field, column, sort), place, fact)
                for run, is_name, opens in _terms(tokens_of(cell), is_label=len(cell) <= _LONGEST_LABEL):
                    yield Value(
                        words_of(run), spelled(run), (*field, column, is_name), place, None, is_name, opens
                    )

    def _keep(self, value: Value) -> None:
        for row in rows_around(value.row):
            self._by_row[row].append(value)
        if value.fact:
            for key in set(index_keys(value.fact)):
                self._by_fact[key].append(value)
            for key in roundings(value.fact):
                self._by_rounding[key].append(value)
            return
        self._by_words[value.key].append(value)
        for word in {*value.key.split()} - {value.key} if value.is_name else ():
            self._by_part_of_name[word].append(value)


def rows_around(row: Path) -> Iterator[Path]:
    """A row, and each that it is in."""
    return (row[:end] for end in range(1, len(row) + 1))


def is_line(row: Path) -> bool:
    return type(row[-1]) is tuple


def says_something(token: Token) -> bool:
    """It may be a part of a name or a status."""
    return token.role in ("word", "name", "term") and not has_negation(token.text)


def words_of(tokens: Sequence[Token]) -> str:
    return " ".join(each.key.removesuffix("s") or each.key for each in tokens if says_something(each))


def _terms(tokens: Sequence[Token], *, is_label: bool) -> Iterator[tuple[list[Token], bool, bool]]:
    """Each name, and each few words that stand alone or end a short clause such as "A17 has shipped".

    With each goes whether it is a name, and whether it may have its capital only for opening a sentence.
    """
    runs = [list(run) for _, run in groupby(tokens, lambda each: each.role == "break")]
    for clause, after in zip(runs, [*runs[1:], []], strict=False):
        last_fact = max((at for at, token in enumerate(clause) if token.fact), default=-1)
        tail = [*filter(says_something, clause[last_fact + 1 :])]
        is_unspaced = bool(tail) and tail[0].key >= "\u0e00"
        is_short = len(tail) <= (LONGEST_NAME if is_unspaced else _MOST_WORDS)
        if after and after[0].key == ":" and last_fact < 0 and not any(each.role == "name" for each in tail):
            continue  # It is the name of a field.
        # "The CEO is Tom Becker" has two values.
        verb = max((at for at, token in enumerate(clause) if token.key in LINKING_VERBS), default=-1)
        tail = [*filter(says_something, clause[max(last_fact, verb) + 1 :])]
        is_whole = is_label and is_short and len(words_of(tail)) > 1
        if is_whole and not _NO_VALUES.issuperset(each.text.lower() for each in tail):
            yield tail, all(map(may_be_name, tail)), False
        for is_name, group in groupby(clause, lambda each: may_be_name(each) and says_something(each)):
            name = list(group)
            is_new = not is_whole or name != tail
            if is_name and is_new and len(name[0].key) > 1 and len(name) <= LONGEST_NAME:
                yield name, True, len(name) == 1 and name[0].role == "word"


def _is_data(steps: Path) -> bool:
    """Whether there is a key that is an id or a date, and so no name of a field."""
    return any(type(step) is str and (not _FIELD_NAME.fullmatch(step) or _is_code(step)) for step in steps)


def _is_code(key: str) -> bool:
    return key[:1].isupper() and key[-1:].isdigit()


def _field_of(path: Path) -> Iterator[object]:
    """Rows that are lists have their columns for fields."""
    for before, step in zip((None, *path), path, strict=False):
        is_column = type(step) is int and type(before) is int
        yield step if is_column or (type(step) is not int and not _is_data((step,))) else "*"


def _row_of(path: Path) -> Path:
    return path if not path or [*_field_of(path)][-1] == "*" else path[:-1]
