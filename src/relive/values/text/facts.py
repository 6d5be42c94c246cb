"""Finding the facts in a value, and telling whether a fact is among those that were said."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import date, time
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from itertools import product
from typing import Any
from uuid import UUID

from relive.values.names import name_words, word_set
from relive.values.paths import Path, walk
from relive.values.text.cache import cached_by_text
from relive.values.text.fact import Fact as Fact
from relive.values.text.reading.dates import is_time, parts_of, shorter_forms
from relive.values.text.reading.number_words import NUMBER_WORDS
from relive.values.text.reading.numbers import quantity
from relive.values.text.reading.reader import read_facts
from relive.values.text.words import UNITS

_LETTERS = re.compile(r"[a-z]++(?>[_-][a-z]++)*+")
_NUMERALS = re.compile(r"[0-9]++(?>\.[0-9]++)*+")
_TWO_NUMBERS = re.compile(r"\d+/\d+|\d+(?: \d+)+")
_FIELD_NAME = re.compile(r"[a-z](?>[A-Za-z_]|\d\d?(?!\d))*+")
_NUMERAL_WITH_UNIT = re.compile(r"(?<![a-z\d.])(\d++(?>\.\d++)?)([a-z]{2,})")
_AFTER_A_UNIT = word_set("left remaining used until since")
_NUMERAL = re.compile(r"-?\d+(?:\.\d+)?")
_MOST_DECIMALS = 4
_MOST_ROUNDED_OFF = Decimal("0.02")
_FRACTION = re.compile(r"-?\d{1,20}\.\d+")
# What a number with no unit is a source for, and what the parts of a date are.
_ANY_UNIT, _ANY_MONEY, _PART = " *", " ¤", " part"


def find_facts(value: Any) -> list[Fact]:
    """The facts of a text, or of all that a nested value holds, in order and with repeats."""
    return [fact for text in texts_in(value) for fact in read_facts(text)]


def texts_in(value: Any, *, field_names: bool = True) -> Iterator[str]:
    """Every key and scalar of a value as text. JSON inside a text is opened, so its escapes hide nothing.

    Without `field_names`, keys such as `address1` are left out, though not those that hold an id.
    """
    for _, item in walk(value, opening=True):
        if isinstance(item, dict):
            keys = (key for key in item if field_names or not _FIELD_NAME.fullmatch(str(key)))
            yield from filter(None, map(_as_text, keys))
        elif (text := _as_text(item)) is not None:
            yield text


def readable(value: Any) -> str:
    """A single value as text. A number of JSON has one reading, so 1.125 must not look like 1,125."""
    text = _as_text(value) or ""
    return f"{text}0" if text[-4:-3] == "." and not isinstance(value, str) else text


class KnownFacts:
    """What some texts or values have said. `fact in known` holds for any spelling of it.

    Each value is read at most once, into keys that a look-up finds at once.
    """

    def __init__(self, *values: Any) -> None:
        self._keys: set[str] = set()
        self._unread: list[Any] = []
        self._unread_answers: list[Any] = []
        self._list_sizes = {"1"}
        for value in values:
            self.add(value)

    def add(self, value: Any) -> None:
        """It is read only when needed. A list may go on growing, but no other value may change."""
        self._unread += value if isinstance(value, list | tuple) else [value]

    def add_answer(self, answer: Any) -> None:
        """A tool's answer, whose lists can also be counted."""
        self._unread.append(answer)
        self._unread_answers.append(answer)

    def __contains__(self, fact: Fact) -> bool:
        if fact.group and self.has_any(f"={fact.group}"):
            return True
        if fact.kind not in ("number", "date"):
            return self.has_any(fact.value, f"={fact.value.replace('-', '')}")
        if fact.street and (name := _LETTERS.findall(fact.street.lower())) and not self.has_any(*name):
            return False
        if self.has_any(*(key for value in fact.values for key in _sources_of(fact, value))):
            return True
        return bool(parts := _maybe_several(fact)) and all(map(self.has_any, parts))

    def has_any(self, *keys: str) -> bool:
        """A word in lower case is its own key."""
        while self._keys.isdisjoint(keys):
            if not self._unread:
                return False
            if isinstance(value := self._unread.pop(), list | tuple):
                self._unread += value
            else:
                self._keys |= _keys_of_answer(value) if isinstance(value, str) else _keys_of(value)
        return True

    def has_list_of(self, size: str) -> bool:
        while size not in self._list_sizes and self._unread_answers:
            inside = walk(self._unread_answers.pop(), opening=True)
            self._list_sizes.update(str(len(each)) for _, each in inside if isinstance(each, list | tuple))
        return size in self._list_sizes

    def settled(self, fact: Fact) -> str:
        """Of a spelling with two readings, the only one that was said. Otherwise its value."""
        if len(fact.readings) < 2:
            return fact.value
        said = [value for value in fact.readings if self.has_any(value, f"~{value}")]
        return said[0] if len(said) == 1 else fact.value


def same_fact(one: Fact, other: Fact, known: KnownFacts | None = None) -> bool:
    """Whether two facts have one value, and no two units. `known` may settle how one of them is read."""
    if typed(one) == typed(other) and one.kind != other.kind:
        return True
    pairs = [(one.value, other.value)]
    if known:
        # Never both: `05/06` and `06/05` would be settled to one day.
        pairs += [(known.settled(one), other.value), (one.value, known.settled(other))]
    symbols = _symbols_to_compare(one.symbols, other.symbols, known)
    return any(
        quantity(mine, symbols[0]) == quantity(theirs, symbols[1])
        or (
            one.kind == other.kind == "date"
            and (mine in shorter_forms(theirs) or theirs in shorter_forms(mine))
        )
        for mine, theirs in pairs
    )


def index_keys(fact: Fact) -> Iterator[str]:
    """Two facts that `same_fact` finds equal share one of these."""
    yield typed(fact)
    for value in fact.values:
        yield from (quantity(value, symbol) for symbol in fact.symbols[:1])
        yield from (value, *shorter_forms(value)) if fact.kind == "date" else [value]


def sort_of(fact: Fact) -> object:
    """Equal for facts of which one may take the other's place."""
    return fact.kind, fact.unit, is_time(fact)


def roundings(fact: Fact) -> set[str]:
    """A mean of 41.6667 may be told as 41.67 or 42, and a share of 0.25 as 25%."""
    if fact.kind != "number" or not _FRACTION.fullmatch(fact.value):
        return set()
    exact, found = Decimal(fact.value), set()
    amounts = [(exact, ""), (exact, "%"), *([(100 * exact, "%")] if abs(exact) < 1 else [])]
    for (amount, sign), decimals in product(amounts, range(_MOST_DECIMALS)):
        rounded = amount.quantize(Decimal(10) ** -decimals, ROUND_HALF_UP)
        if abs(rounded - amount) <= abs(amount) * _MOST_ROUNDED_OFF:
            found.add(format(rounded.normalize(), "f") + sign)
    return found


def typed(fact: Fact) -> str:
    """`½` is typed as `1/2`, which by itself is read as a day."""
    return unicodedata.normalize("NFKC", fact.text).replace("\u2044", "/")


def _symbols_to_compare(
    one: tuple[str, ...], other: tuple[str, ...], known: KnownFacts | None
) -> tuple[str, str]:
    """`$` is `USD`, and `CAD` too where the session speaks of that."""
    if not one or not other:
        return "", ""
    for symbol in (one[0], other[0]):
        if (
            symbol in one
            and symbol in other
            and (not symbol.isupper() or (known and known.has_any(symbol.lower())))
        ):
            return symbol, symbol
    return one[0], other[0]


def _as_text(value: Any) -> str | None:
    if isinstance(value, str):
        return value.replace("\\n", "\n")
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return format(Decimal(repr(value) if isinstance(value, float) else value), "f")
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value) if isinstance(value, UUID) else None


def _sources_of(fact: Fact, value: str) -> Iterator[str]:
    """The keys of which any one is a source for one reading of a fact."""
    yield from (quantity(value, symbol) for symbol in fact.symbols)
    if fact.symbols:
        yield value + (_ANY_MONEY if fact.unit == "money" else _ANY_UNIT)
        if fact.symbols == ("week",) and value.isdigit():
            yield f"{7 * int(value)}{_ANY_UNIT}"
    elif fact.kind == "date":
        yield from (value, f"~{value}", *shorter_forms(value))
        if value.startswith("---"):
            yield value.lstrip("-0")
    else:
        yield from (value,) if fact.unit else (value, value + _PART)


def _maybe_several(fact: Fact) -> list[str]:
    """`4/20` may as well be 4 of 20, and `2 500 ml` two bottles."""
    found = fact.unit != "money" and _TWO_NUMBERS.match(fact.text)
    is_several = found and fact.text.count("/") < 2
    return [part.lstrip("0") or "000" for part in re.split("[/ ]", found[0])] if found and is_several else []


def _keys_of(value: Any) -> frozenset[str]:
    keys: set[str] = set()
    currencies: dict[Path, str] = {}
    for path, item in walk(value, opening=True):
        if isinstance(item, dict):
            keys.update(*map(_keys_of_text, filter(None, map(_as_text, item))))
            if isinstance(code := item.get("currency"), str) and code.upper() in UNITS:
                currencies[path] = UNITS[code.upper()][1][0]
        elif text := readable(item):
            name = str(path[-1]) if path else ""
            found = _keys_of_text(text)
            if (symbols := _unit_of_field(name)) is not None:
                found = _in_unit(found, symbols)
                if symbols == ("cent",) and type(item) is int:
                    found |= _keys_of_text(format(Decimal(item).scaleb(-2), "f"))
            if currencies and path[:-1] in currencies and name[-3:].upper() not in UNITS:
                found = frozenset(key.replace(_ANY_MONEY, f" {currencies[path[:-1]]}") for key in found)
            keys |= found
    return frozenset(keys)


@lru_cache(4096)
def _unit_of_field(name: str) -> tuple[str, ...] | None:
    """What `return_days` or `total_usd` says of its number. An `order_id` has no unit, and None is any."""
    words = name_words(name) or [""]
    word = words[0] if _AFTER_A_UNIT.intersection(words[1:2]) else words[-1]
    if word == "id":
        return ()
    unit, symbols = UNITS.get(word, ("", None))
    # `price_per_kg`, `cost_month` and `spent_last_30_days` are sums of money.
    is_rate = "per" in words or (unit == "duration" and not word.endswith("s"))
    return None if is_rate or len(word) < 2 or any(map(str.isdigit, words)) else symbols


def _in_unit(keys: frozenset[str], symbols: tuple[str, ...]) -> frozenset[str]:
    if not (bare := [key.removesuffix(_ANY_UNIT) for key in keys if key.endswith(_ANY_UNIT)]):
        return keys
    return keys.difference(each + unit for each in bare for unit in (_ANY_UNIT, _ANY_MONEY)).union(
        quantity(each, symbol) for each in bare for symbol in symbols if _NUMERAL.fullmatch(each)
    )


_keys_of_answer = cached_by_text(_keys_of)


@cached_by_text
def _keys_of_text(text: str) -> frozenset[str]:
    # Any word may be quoted as a code, and "two" may come back as 2.
    words = {*_LETTERS.findall(text.lower())}
    numbers = (key for word in words & NUMBER_WORDS.keys() for key in _bare(NUMBER_WORDS[word]))
    return frozenset([*words, *numbers, *(key for fact in read_facts(text) for key in _keys_of_fact(fact))])


def _keys_of_fact(fact: Fact) -> Iterator[str]:
    """A fact, and the parts of it that people quote alone: a year, or the digits that a card ends in."""
    # Only a number with no unit may stand for any. Digits in an id or a date are no sum of money.
    is_bare = not fact.symbols and (fact.kind == "number" or fact.text.isdigit())
    for value in fact.values:
        for each in {value, value.removeprefix("-")} if fact.kind == "number" else [value]:
            yield from _bare(each) if is_bare else (each, *(quantity(each, one) for one in fact.symbols))
        if fact.kind == "date":
            yield from (f"~{form}" for form in (*shorter_forms(value), value[:-3]))
            yield from (part + _PART for part in parts_of(value))
            yield from (value[:4], quantity(value[:4], "year")) if value[:4].isdigit() else ()
    # Nobody quotes all of a mean, or of a sum such as 433.07000000000005.
    if is_bare and len(fact.value.partition(".")[2]) >= _MOST_DECIMALS:
        for each in roundings(fact):
            yield from [quantity(each[:-1], "%")] if each.endswith("%") else _bare(each)
    if fact.group:
        yield f"={fact.group}"
    if len(fact.symbols) == 1:
        yield fact.symbols[0].lower()
    yield from (key for part in _maybe_several(fact) for key in _bare(part))
    if fact.kind in ("email", "url"):
        yield from re.split(r"[@/?&=#]", fact.value.lower())
    if fact.kind in ("id", "email", "url") and not fact.text.startswith("["):
        yield from (part for part in re.split(r"[^a-z\d]+", fact.value) if len(part) > 2)
        # `gift_card_1042` may be written "gift card_1042".
        if fact.value.count("_") > 1:
            yield fact.value.partition("_")[2]
        yield f"={fact.value.replace('-', '')}"
        for digits in _NUMERALS.findall(fact.value):
            yield from (digits, digits[-4:]) if len(digits) > 2 else ()
        for digits, word in _NUMERAL_WITH_UNIT.findall(fact.value):
            yield from (quantity(digits, symbol) for symbol in UNITS.get(word, ("", ()))[1])


def _bare(value: str) -> tuple[str, ...]:
    return value, value + _ANY_UNIT, value + _ANY_MONEY
