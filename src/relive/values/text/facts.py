"""The facts in a text: numbers, dates, ids and codes, e-mail addresses and URLs. They compare by value."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, time
from decimal import Decimal
from functools import lru_cache
from operator import itemgetter
from typing import Any, Literal
from uuid import UUID

from relive.values.text.dates import DAY_PATTERN, TIME_PATTERN, parts_of, read_day, read_time
from relive.values.text.number_words import NUMBER_WORDS, spelled_measures
from relive.values.text.units import Unit, street_of, unit_of

FactKind = Literal["number", "date", "id", "email", "url"]


@dataclass(frozen=True, slots=True)
class Fact:
    """Two facts are equal if their kinds and values are. `KnownFacts` also takes `#1042` for `1042`."""

    kind: FactKind
    value: str
    """One form for all spellings. A day that can be read two ways has both, joined by `|`."""
    text: str = field(compare=False)
    """As it was written."""
    unit: Unit = field(default="", compare=False)
    street: str = field(default="", compare=False)
    """Of a house number, which is small, and so may well be in a session for another reason."""


_UNIT = r"(?i:[kmgt]b|[kmg]bps|k?g|lbs?|oz|[cmk]?m|ml|ft|h|hrs?|mins?|m?s|days?|[kx]|usd|eur|gbp)"
# Each choice starts only where a word does and never backtracks far, so a search takes linear time.
_TOKEN = re.compile(
    r"(?P<mask>\[REDACTED-[a-z]+-\d{1,9}\])"
    r"|(?P<numbering>^[ \t>*#-]{0,12}+(?:\d\d?[.)]|\(\d\d?\))\**+(?=[ \t]++\S))"
    r"|(?P<markup></?h[1-6]\b|&#\w{1,7};|\b(?:style|class)=(?:\"[^\"<>]{0,999}+\"|'[^'<>]{0,999}+'))"
    r"|(?<![A-Za-z\d])(?:"
    # Plain words are passed over in one step, unless they may begin a date or announce a code.
    r"(?>(?!(?i:jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec|id|co[du]|refer|vou))[A-Za-z]++[,.:]? )++"
    r"|(?P<url>(?i:https?://|www\.)[^\s<>\"'`\]|*]++)"
    r"|(?P<email>(?<![_.+%-])[\w.+%-]++@[\w-]++(?>\.[\w-]++)++)"
    rf"|(?P<day>{DAY_PATTERN})(?:T(?P<its_time>{TIME_PATTERN}))?"
    rf"|(?P<time>{TIME_PATTERN})"
    r"|(?P<phone>(?:\+\d{1,3}[ -]?)?(?:\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4}(?![\w-]))"
    r"|(?:\b(?i:id|code|reference|coupon|voucher)[:* ]{1,6}+)(?P<code>[A-Z]{5,12}+(?![\w-]))"
    r"|(?P<amount>(?:(?<![^\s(:=])[-\u2212])?(?:[$€£¥₹] ?|(?:USD|EUR|GBP)(?=\d))?"
    r"(?:\d++(?>[.,]\d++)*+|(?<!\.)\.\d++)"
    rf"(?P<unit>st|nd|rd|th|{_UNIT})?(?>-[a-z]{{3,}}+)*+"
    r"(?:(?![A-Za-z\d]|[_-][A-Za-z\d])|(?=-\d{1,3}+(?![A-Z\d_]|-\d))))"
    r"|(?P<word>#?[A-Za-z\d]++(?>[_-][A-Za-z\d]++)*+)"
    r")",
    re.MULTILINE | re.ASCII,
)
_LETTERS = re.compile(r"[a-z]++(?>[_-][a-z]++)*+")
_DIGITS = re.compile(r"[0-9]+")
_NUMERAL = re.compile(r"\.?\d[\d.,]*")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?|\d*\.?\d+")
_DECIMAL_COMMA = re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+),\d\d?")
_ORDINALS = ("st", "nd", "rd", "th")
_MOST_SHORTCUTS = 20
_SHORTEST_ID = 6
"""A bare run of this many digits names something. A shorter one may as well count something."""
_FIELD_NAME = re.compile(r"[a-z](?>[A-Za-z_]|\d\d?(?!\d))*+")
_MINOR_UNIT = re.compile(r"(?:^|_)(?:cents|pence)$|[a-z](?:Cents|Pence)$")


def find_facts(value: Any) -> list[Fact]:
    """The facts of a text, or of all that a nested value holds, in order and with repeats."""
    return [fact for text in texts_in(value) for fact in _stated(text)]


class KnownFacts:
    """What some texts or values have said. `fact in known` holds for any spelling of it."""

    def __init__(self, *values: Any) -> None:
        self._values: set[str] = set()
        self._days_of_any_year: set[str] = set()
        self._parts_of_dates: set[str] = set()
        self._unread: list[Any] = []
        self._shortcuts = 0
        for value in values:
            self.add(value)

    def add(self, value: Any) -> None:
        """It is read only when needed. A list may go on growing, but no other value may change."""
        self._unread += value if isinstance(value, list | tuple) else [value]

    def __contains__(self, fact: Fact) -> bool:
        if self._has(fact):
            return True
        # Most facts are quoted as they were given, so the texts that have those letters are read first.
        self._shortcuts += 1
        written = fact.text.lstrip("#$€£")
        for value in self._unread if self._shortcuts <= _MOST_SHORTCUTS else ():
            if not isinstance(value, str) or written in value:
                self._read_all(text for text in texts_in(value, sums=True) if written in text)
                if self._has(fact):
                    return True
        self._read_all(texts_in(self._unread, sums=True))
        self._unread = []
        return self._has(fact)

    def _has(self, fact: Fact) -> bool:
        if fact.street and (name := _LETTERS.findall(fact.street.lower())) and self._values.isdisjoint(name):
            return False
        if fact.kind != "date":
            return fact.value in self._values or (not fact.unit and fact.value in self._parts_of_dates)
        if (numbers := _maybe_numbers(fact)) and self._values.issuperset(numbers):
            return True
        return any(
            day in self._values or day in self._days_of_any_year or _without_year(day) in self._values
            for day in fact.value.split("|")
        )

    def _read_all(self, texts: Iterable[str]) -> None:
        for read in map(_known_from, texts):
            self._values |= read._values
            self._days_of_any_year |= read._days_of_any_year
            self._parts_of_dates |= read._parts_of_dates

    def _read_anew(self, texts: Iterable[str]) -> None:
        for text in dict.fromkeys(texts):
            # Any word may be quoted as a code, and "two" may come back as 2.
            words = {*_LETTERS.findall(text.lower())}
            self._values.update(words, (str(NUMBER_WORDS[word]) for word in words & NUMBER_WORDS.keys()))
            self._values.update(str(number) for _, number in spelled_measures(text))
            for token in _TOKEN.finditer(text):
                for fact in _read(token):
                    self._learn(fact)

    def _learn(self, fact: Fact) -> None:
        """A fact, and the parts of it that people quote alone: a year, or the digits that a card ends in."""
        if fact.kind == "date":
            for day in fact.value.split("|"):
                self._values.update((day, day[:4]))
                self._days_of_any_year.add(_without_year(day))
                self._parts_of_dates.update(parts_of(day))
            self._values.update(_maybe_numbers(fact))
            return
        self._values.update((fact.value, fact.value.removeprefix("-")))
        if fact.kind in ("email", "url"):
            self._values.update(re.split(r"[@/?&=#]", fact.value.lower()))
        if fact.kind != "number" and not fact.text.startswith("["):
            self._values.update(part for part in re.split(r"[^a-z\d]+", fact.value) if len(part) > 2)
            # `gift_card_1042` may be written "gift card_1042".
            self._values.add(fact.value.partition("_")[2] if fact.value.count("_") > 1 else fact.value)
            for digits in _DIGITS.findall(fact.value):
                if len(digits) > 2:
                    self._values.update((digits, digits[-4:]))


@lru_cache(8192)
def _known_from(text: str) -> KnownFacts:
    known = KnownFacts()
    known._read_anew([text])
    return known


def same_fact(one: Fact, other: Fact) -> bool:
    """Whether two facts have one value. Unlike in `KnownFacts`, a part does not stand for the whole."""
    if one.kind != "date" or other.kind != "date":
        return one.value == other.value
    return any(
        mine in (theirs, _without_year(theirs)) or theirs == _without_year(mine)
        for mine in one.value.split("|")
        for theirs in other.value.split("|")
    )


def texts_in(value: Any, *, sums: bool = False, field_names: bool = True) -> Iterator[str]:
    """Every key and scalar of a value as text. JSON inside a text is opened, so its escapes hide nothing.

    With `sums`, a field such as `fee_cents` also gives the sum as people state it. Without `field_names`,
    keys such as `address1` are left out, though not those that hold an id.
    """
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        if isinstance(value, str):
            yield value.replace("\\n", "\n")
        elif isinstance(value, dict):
            for key, item in reversed(value.items()):
                pending += (item, key) if field_names or not _FIELD_NAME.fullmatch(str(key)) else (item,)
            for key, item in value.items() if sums else ():
                if type(item) is int and _MINOR_UNIT.search(str(key)):
                    pending.append(Decimal(item).scaleb(-2))
        elif isinstance(value, list | tuple | set | frozenset):
            pending += [*value][::-1]
        elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            yield format(Decimal(repr(value) if isinstance(value, float) else value), "f")
        elif isinstance(value, date | time):
            yield value.isoformat()
        elif isinstance(value, UUID):
            yield str(value)


def _without_year(day: str) -> str:
    return f"-{day[4:]}" if len(day) == len("2024-05-20") else day


def _maybe_numbers(day: Fact) -> list[str]:
    """`4/20` may as well be 4 of 20."""
    return [part.lstrip("0") for part in day.text.split("/")] if day.text.count("/") == 1 else []


@lru_cache(8192)
def _stated(text: str) -> list[Fact]:
    """Only here do numbers get their units, which a source has no use for."""
    found: list[tuple[int, Fact]] = []
    for token in _TOKEN.finditer(text):
        for fact in _read(token):
            if fact.kind == "number" and (numeral := _NUMERAL.search(text, *token.span())):
                unit = unit_of(text, *numeral.span())
                street = street_of(text, *numeral.span()) if unit == "place" else ""
                fact = Fact(fact.kind, fact.value, fact.text, unit, street)
            found.append((token.start(), fact))
    for words, number in spelled_measures(text):
        found.append((words.start(), Fact("number", str(number), words[0], unit_of(text, *words.span()))))
    return [fact for _, fact in sorted(found, key=itemgetter(0))]


def _read(token: re.Match[str]) -> list[Fact]:
    kind, text = token.lastgroup, token[0]
    if kind == "word":
        is_id = _DIGITS.search(text) or (text[0] == "#" and len(text) > 3 and text.isupper())
        return [Fact("id", text.lstrip("#").lower(), text)] if is_id else []
    if kind == "amount":
        return [] if token["unit"] in _ORDINALS else _numbers(text)
    if day := token["day"]:
        days, clock = "|".join(read_day(day)), token["its_time"]
        found = Fact("date", days, day) if days else Fact("id", day.lower(), day)
        return [found, Fact("date", read_time(clock), clock)] if clock else [found]
    if kind == "time":
        return [Fact("date", read_time(text), text)]
    if kind == "url":
        text = text.rstrip(".,;:!?)}")
        host, _, path = text.split("://", 1)[-1].partition("/")
        return [Fact("url", f"{host.lower().removeprefix('www.')}/{path}".rstrip("/"), text)]
    if kind == "email":
        return [Fact("email", text.lower(), text)]
    if kind == "phone":
        return [Fact("id", "".join(_DIGITS.findall(text))[-10:], text)]
    if kind == "code":
        return [Fact("id", token["code"].lower(), token["code"])]
    if kind == "mask":
        return [Fact("email" if "-email-" in text else "id", text, text)]
    return []


def _numbers(text: str) -> list[Fact]:
    if text.isdigit() and (len(text) >= _SHORTEST_ID or (len(text) > 2 and text[0] == "0")):
        return [Fact("id", text, text)]
    numeral = _NUMERAL.findall(text)[0]
    if _GROUPED.fullmatch(numeral):
        numeral = numeral.replace(",", "")
    elif _DECIMAL_COMMA.fullmatch(numeral):
        numeral = numeral.replace(".", "").replace(",", ".")
    elif "," in numeral:
        return [fact for part in numeral.split(",") for fact in _numbers(part)]
    else:
        return [Fact("id", numeral, text)]  # A version, or a network address.
    whole, _, fraction = numeral.partition(".")
    value = f"{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".rstrip(".")
    return [Fact("number", f"-{value}" if text[0] in "-\u2212" and value != "0" else value, text)]
