"""Whether a write could have changed the answer to a call. Every source of answers asks here.

A write leaves marks, and a call has a link to each mark that concerns it. So a log of writes can be
indexed by their marks, and no call is compared with every write.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from relive.data.calls import Arguments
from relive.redaction.bindings import placeholder_kinds
from relive.stubs.tools.rules import ToolRules
from relive.values.display import show
from relive.values.keys import same
from relive.values.paths import leaves, walk

# These scripts have no spaces, so each of their letters is taken as a word.
_LETTER = r"[^\W_\u0e00-\u0eff\u2e80-\ud7ff\uf900-\ufaff]"
_WORD = re.compile(rf"{_LETTER}+|[^\W_]")
_JOINED_WORDS = re.compile(rf"{_LETTER}+(?:[-_.@]{_LETTER}+)*")
_QUOTED = re.compile(r"""(?<!\w)(?:'([^']+)'|"([^"]+)")""")
_LONGEST_PHRASE = 3

Mark = tuple[str, str]
_ANY_WRITE: Mark = ("any write", "")
_NO_VALUE: Mark = ("no value", "")


class Link(NamedTuple):
    """A call is touched by the writes that have this mark, except by those of some tools."""

    mark: Mark
    exempt: frozenset[str] = frozenset()

    @property
    def is_to_any_write(self) -> bool:
        return self.mark is _ANY_WRITE


EVERY_WRITE = [Link(_ANY_WRITE)]


def links_of(rules: ToolRules, fields: Arguments, answer: Any, *, strict: bool) -> list[Link]:
    """What touches a call: every write if `strict`, and else, as for `unchanged_by`, the related ones."""
    exempt = rules.settings.unchanged_by
    if strict and not exempt:
        return EVERY_WRITE
    values = Values(rules, fields, answer)
    if values.is_empty:
        return EVERY_WRITE
    marks = [_NO_VALUE, *values.marks(own="mentions", mentioned="has")]
    return [*map(Link, marks), *([Link(_ANY_WRITE, frozenset(exempt))] if strict else [])]


def marks_of(values: "Values") -> set[Mark]:
    """A write's. It is related to a call if either mentions a value that the other has."""
    return {_NO_VALUE} if values.is_empty else set(values.marks(own="has", mentioned="mentions"))


def touches(tool: str, marks: set[Mark], links: Iterable[Link]) -> bool:
    return any(tool not in link.exempt and (link.is_to_any_write or link.mark in marks) for link in links)


class Values:
    """What a call is about: the values under its tool's `ids`, or else all of them."""

    def __init__(self, rules: ToolRules, fields: Arguments, answer: Any) -> None:
        naming = rules.naming(fields)
        self.own = _phrases(naming)
        # A default says as little of what the call is about as no argument does.
        given = {name: value for name, value in naming.items() if not same(value, rules.defaults.get(name))}
        self.is_empty = not (self.own if len(given) == len(naming) else _phrases(given))
        self._said = [*naming.values(), answer]
        self._queries = [text for _, text in leaves(rules.naming(rules.without_prose(fields)), opening=True)]

    def marks(self, *, own: str, mentioned: str) -> Iterator[Mark]:
        yield from ((own, phrase) for phrase in self.own)
        yield from ((mentioned, phrase) for phrase in mentions(self._said))
        # Any word of a query may be a table or a name, so two queries with a word in common are related.
        for text in self._queries:
            if isinstance(text, str) and " " in text.strip():
                yield from (("word", word) for word in _words(text))


def mentions(value: Any) -> set[str]:
    """Every short run of whole words in a value, so `1042` is in `"order #1042"` but not in `10420`."""
    found: set[str] = set()
    for _, part in walk(value, opening=True):
        for words in map(_words, part if isinstance(part, dict) else [part]):
            for length in range(1, _LONGEST_PHRASE + 1):
                found.update(_runs(words, length))
    return found


def has_number(mentioned: set[str]) -> bool:
    return any(char.isnumeric() for word in mentioned if " " not in word for char in word)


def _phrases(arguments: Arguments) -> set[str]:
    """Each value, and each id or quotation inside one. A long value is known by its longest run of words."""
    values = []
    for path, value in leaves(arguments, opening=True):
        if placeholder_kinds(value) == {"secret"} and " " not in value:
            continue
        values.append(value)
        for text in (each for each in (*path[1:], value) if isinstance(each, str)):
            values += [each for each in _JOINED_WORDS.findall(text) if re.search(r"[\d@]", each)]
            values += map("".join, _QUOTED.findall(text))
    spelled = filter(None, map(_words, values))
    return {max(_runs(words, min(len(words), _LONGEST_PHRASE)), key=len) for words in spelled}


def _runs(words: list[str], length: int) -> Iterator[str]:
    return (" ".join(words[start : start + length]) for start in range(len(words) - length + 1))


def _words(value: Any) -> list[str]:
    if value is None or isinstance(value, bool | bytes | list | tuple | set | frozenset):
        return []
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        # `str` refuses a very long number.
        value = show(int(value), 10**6)
    return _WORD.findall(str(value).casefold())
