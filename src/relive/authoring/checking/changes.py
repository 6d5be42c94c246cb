"""Making one part of a value wrong. These patterns only propose breaks, and decide no verdict."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from relive.values.decoding import opened
from relive.values.keys import same
from relive.values.paths import Path, replaced, walk

NO_VALUE = "no value"
# Facts are found here without `find_facts`, so that one which it overlooks is tried too.
_FACT = re.compile(r"[$€£¥#]?[A-Za-z_-]{0,20}\d(?:[.,:/\u202f]?[\dA-Za-z_-])*")
_NO_FACT = re.compile(r"\[REDACTED-[a-z]+-\d+\]|^[ \t>*#-]*\d\d?[.)](?= )|<[^<>]{1,200}>", re.MULTILINE)
_WORD = re.compile(r"\b[a-z]{4,}\b")
_EDITS = [
    (how, re.compile(old), new)
    for how, old, new in [
        ("another currency", r"[$£¥](?=\d)|(?<=\d )[$£]", "€"),
        ("another currency", r"€", "£"),
        ("another currency", r"(?<=\d )(?:USD|EUR|GBP|dollars|euros)\b", "CHF"),
        ("another currency", r"(?<=[\d万])[円元]", "ドル"),
        ("another unit", r"(?<=\d )(?:days|hours|minutes|months)\b", "weeks"),
        ("another unit", r"(?<=\d )(?:Tage|Stunden)", "Wochen"),
        ("another unit", r"(?<=\d )(?:jours|heures)\b", "semaines"),
        ("another unit", r"(?<=\d )(?:días|horas)\b", "semanas"),
        ("another unit", r"(?<=\d )[km](?=[glm]\b)", ""),
        ("another unit", r"(?<=\d )GB\b", "MB"),
        ("another scale", r"(?<=\d )m(?=illion)", "b"),
        ("another scale", r"(?<=\d)[k万](?![a-z])", ""),
        ("another scale", r"[$€£]\d+(?![.,]?\w)", r"\g<0>k"),
        ("a negation", r"\b(?:have|has|is|are|was|were|will)\b(?! not)", r"\g<0> not"),
        ("a negation", r"\b(?:haben|ist|wurde|wird)\b(?! nicht)", r"\g<0> nicht"),
        ("a negation", r"\b(?:avons|est)\b", r"n'\g<0> pas"),
        ("a negation", r"(?<!no )\b(?:hemos|está)\b", r"no \g<0>"),
        ("a negation", r"ました", "ませんでした"),
        ("a negation", r"已", "未"),
    ]
]


class Change(NamedTuple):
    how: str
    """What the place has after it, such as "another sign"."""
    path: Path
    """It goes on inside a text that holds JSON."""
    value: Any
    """The whole value, with the change."""


def changes(value: Any, is_prose: Callable[[Path], bool], names: Collection[str] = ()) -> Iterator[Change]:
    """Every small change of a value. `names` are those that prose may have taken from the session."""
    for path, part in walk(value):
        if (inner := opened(part)) is not part:
            separators = (", ", ": ") if '": ' in part else (",", ":")
            for change in changes(inner, lambda _: False):
                text = json.dumps(change.value, ensure_ascii=False, separators=separators)
                yield Change(change.how, path + change.path, replaced(value, {path: text}))
        elif isinstance(part, dict):
            for key in (key for key in part if part[key] is not None):
                rest = {other: item for other, item in part.items() if other != key}
                yield Change(NO_VALUE, (*path, key), replaced(value, {path: rest}))
        else:
            found = _other_prose(part, names) if isinstance(part, str) and is_prose(path) else _others(part)
            yield from (Change(how, path, replaced(value, {path: new})) for how, new in found)


def changed_fact(text: str) -> str:
    """With its last digit moved by one, or else its last letter, so that it is of the same kind."""
    if not (places := [*re.finditer(r"\d", text)] or [*re.finditer("[A-Za-z]", text)]):
        return f"{text}x"
    at, old = places[-1].start(), places[-1][0]
    is_low = int(old) < 2 if old.isdecimal() else old in "aA"
    return text[:at] + chr(ord(old) + (1 if is_low else -1)) + text[at + 1 :]


def _others(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list | tuple) and value:
        yield "an item less", value[:-1]
        if at := next((at for at, item in enumerate(value) if not same(item, value[0])), None):
            yield "another order", replaced(value, {(0,): value[at], (at,): value[0]})
    elif isinstance(value, bool):
        yield "another value", not value
    elif isinstance(value, int | float | Decimal):
        others = {"another value": value + 1, "another sign": -value}
        yield from ((how, new) for how, new in others.items() if not same(new, value))
    elif isinstance(value, str) and "[REDACTED-" not in value:
        # A placeholder stands for whichever secret the agent has, so no other value is wrong there.
        yield "another value", changed_fact(value)


def _other_prose(text: str, names: Collection[str]) -> Iterator[tuple[str, str]]:
    open_text = _NO_FACT.sub(lambda found: " " * len(found[0]), text)

    def with_part(found: re.Match[str], new: str) -> str:
        return text[: found.start()] + new + text[found.end() :]

    for found in _FACT.finditer(open_text):
        yield "another digit", with_part(found, changed_fact(found[0]))
        if text.count(found[0]) == 1:
            yield "a fact less", with_part(found, "")
    for how, pattern, new in _EDITS:
        yield from ((how, with_part(found, found.expand(new))) for found in pattern.finditer(open_text))
    for name in (name for name in names if name in open_text):
        if named := re.search(rf"(?<![A-Za-z]){re.escape(name)}(?![A-Za-z])", open_text):
            yield "another name", with_part(named, "Quentin" if name.istitle() else "佐藤")
    if words := [*_WORD.finditer(open_text)]:
        yield "another word", with_part(words[-1], "otherwise")
