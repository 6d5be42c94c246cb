"""Numbers in digits, each with its sign, scale and unit."""

import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from typing import TypeVar

from relive.values.text.fact import Fact
from relive.values.text.reading.addresses import place_or_count
from relive.values.text.words import LETTER, SCALES, UNITS

Meaning = TypeVar("Meaning")

_NUMERAL = re.compile(
    r"[1-9]\d{0,2}(?>[ ']\d{3}(?![\d%])){1,6}+(?![ -]\d)(?:[.,]\d{1,9}(?!\d))?"
    r"|\.?\d{1,24}+(?>[.,]\d{1,24}+){0,8}+"
)
_DECIMAL_POINT = re.compile(r"(?:[1-9]\d{0,2}(?:,\d\d)*(?:[, ']\d{3})+|\d*)(?:\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[1-9]\d{0,2}(?:[. ']\d{3})+(?:,\d+)?|\d+,\d\d?|\d{1,3},\d{3}")
_DIGITS = re.compile(r"\d+")
_IN_LIST = re.compile(r"(?<=\d,)")
_SIGN = r"[$¢-¥฿\u20a0-\u20bf]"
_EMPHASIS = r"[*_`]{0,3}"
_BEFORE = re.compile(
    rf"(?:(?<![A-Za-z\d%*_`)€$-]){_EMPHASIS}(?P<minus>[-–]|minus |negative ){_EMPHASIS})?"
    rf"(?:(?P<currency>(?:\b[A-Z]{{1,2}})?{_SIGN}|\b(?:[A-Z]{{3}}|R[sp]|kr))(?:(?<=[spr])\.)? ?{_EMPHASIS}"
    r"(?P<inner_minus>-)?)?\Z",
    re.ASCII,
)
_WORD_AFTER = re.compile(
    rf"{_EMPHASIS}[ -]?(?:business |working |calendar |US |de |d')?"
    rf"(?P<word>(?:[A-Z]{{1,2}})?{_SIGN}|[%‰℃℉]|per cent|°?{LETTER}{{1,20}}+)"
)
_RANGE = re.compile(r"(?:[-–~]| to | or )\d{1,9}")
_ENDS = re.compile(r"x?(?>-[a-z]{3,}+)*+(?:(?![A-Za-z\d]|[_-][A-Za-z\d])|(?=-\d{1,3}+(?![A-Z\d_]|-\d)))")
_NEXT_AMOUNT = re.compile(rf"(?<={_SIGN})\d|(?<=[A-Z]{{3}}) ?\d")
_AND = re.compile(r",? ?(?:(?:and|und|et|y|e|en) )?")
_MONEY_SCALES = {"m": 6, "M": 6, "MM": 6, "b": 9, "B": 9}
_IN_SMALLER_UNITS = {
    "minute": (60, "second"),
    "hour": (3600, "second"),
    "day": (86_400, "second"),
    "week": (604_800, "second"),
    "year": (12, "month"),
    "mg": (10**3, "µg"),
    "g": (10**6, "µg"),
    "kg": (10**9, "µg"),
    "l": (1000, "ml"),
    "cm": (10, "mm"),
    "m": (10**3, "mm"),
    "km": (10**6, "mm"),
}
_SHORTEST_ID = 6
"""A bare run of this many digits names something. A shorter one may as well count something."""


def read_number(text: str, start: int, floor: int = 0) -> Fact | None:
    """The number whose first digit is at `start`, unless it is a part of a code. It begins after `floor`."""
    if not (numeral := _NUMERAL.match(text, start)):
        return None
    if "," in numeral[0] and (not _readings(numeral[0]) or _IN_LIST.match(text, start)):
        numeral = _DIGITS.search(text, start) or numeral  # One of a list, as in `1,2,3`.
    fact, is_negative = _opening(text, start, floor)
    total, end = _scaled(text, numeral, fact.unit == "money")
    end = _read_unit(fact, text, end)
    readings = [total] if total else _readings(numeral[0], fact.unit == "money")
    if not readings or not (_ENDS.match(text, end) or (fact.unit == "money" and text[end] == "-")):
        return None
    fact.text = text[fact.start : end]
    is_long = len(fact.text) >= _SHORTEST_ID or (len(fact.text) > 2 and fact.text[0] == "0")
    if is_long and fact.text.isdigit():
        return Fact("id", fact.text, fact.text, start)
    fact.readings = tuple(spelled(-each if is_negative else each) for each in readings)
    # `1,250` and `1.250 €` are thousands unless a source says otherwise. A bare `1.250` has no usual reading.
    fact.value = fact.readings[0] if fact.unit == "money" or "," in numeral[0] else "|".join(fact.readings)
    if not fact.unit:
        fact.unit, fact.street = place_or_count(text, start, end)
    return fact


def spelled(number: Decimal) -> str:
    digits = format(number, "f") if number else "0"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def quantity(value: str, symbol: str) -> str:
    """One form for `2 weeks` and `14 days`."""
    if symbol in _IN_SMALLER_UNITS and "|" not in value:
        factor, symbol = _IN_SMALLER_UNITS[symbol]
        value = spelled(Decimal(value) * factor)
    return f"{value} {symbol}"


def read_fraction(found: re.Match[str]) -> Fact:
    """`½` or `1 ½`."""
    text, value = found.string, int(found[0][:-1] or 0) + round(Decimal(unicodedata.numeric(found[0][-1])), 4)
    fact = Fact("number", spelled(value), "", found.start())
    fact.text = text[fact.start : _read_unit(fact, text, found.end())]
    return fact


def sum_of(large: Fact, small: Fact, text: str) -> Fact | None:
    """`1 hour 30 minutes` or `40 dollars and 50 cents` as one fact."""
    is_whole = large.value.isdigit() and small.value.isdigit()
    if not is_whole or large.unit != small.unit or not _AND.fullmatch(text, large.end, small.start):
        return None
    (size, base), (part, small_base) = (
        _IN_SMALLER_UNITS.get(each.symbols[0], (1, each.symbols[0])) for each in (large, small)
    )
    if small_base == "cent" != base:
        value, symbols = int(large.value) + Decimal(small.value) / 100, large.symbols
    elif large.unit == "duration" and base == small_base and int(small.value) * part < size:
        value, symbols = Decimal(int(large.value) * size // part + int(small.value)), small.symbols
    else:
        return None
    whole = text[large.start : small.end]
    return Fact("number", spelled(value), whole, large.start, unit=large.unit, symbols=symbols)


def word_after(text: str, at: int, table: Mapping[str, Meaning]) -> tuple[Meaning, int] | None:
    """What the next word means in a table, and where it ends."""
    if not (found := _WORD_AFTER.match(text, at)):
        return None
    word = found["word"].replace(" ", "")
    # From Thai on, scripts join a unit to what follows it.
    for length in range(min(len(word), 6), 0, -1) if word[0] >= "\u0e00" else [len(word)]:
        # `5 g` is a weight, and `5G` is none.
        if meaning := table.get(word[:length]) or (length > 1 and table.get(word[:length].lower())):
            return meaning, found.end() - len(word) + length
    return None


def _opening(text: str, start: int, floor: int) -> tuple[Fact, bool]:
    """A fact with the currency that stands before a numeral, and whether a minus does."""
    fact = Fact("number", "", "", start)
    before = _BEFORE.search(text, max(floor, start - 16), start)
    assert before is not None
    if currency := before["currency"]:
        unit, symbols = UNITS.get(currency) or UNITS.get(currency.lower()) or ("", (currency,))
        if unit != "money" and currency.isalpha():
            return fact, False
        fact.unit, fact.symbols, fact.start = "money", symbols, before.start("currency")
    if before["minus"]:
        fact.start = before.start("minus")
    return fact, bool(before["minus"] or before["inner_minus"])


def _scaled(text: str, numeral: re.Match[str], is_money: bool) -> tuple[Decimal | None, int]:
    """The value of `1.5 million` or `4万5000`, and where it ends. None if no scale follows the numeral."""
    scale = word_after(text, numeral.end(), SCALES)
    if not scale and (scale := word_after(text, numeral.end(), _MONEY_SCALES)):
        unit = word_after(text, scale[1], UNITS)
        scale = scale if is_money or (unit and unit[0][0] == "money") else None
    if not scale or not (readings := _readings(numeral[0])):
        return None, numeral.end()
    power, end = scale
    while (more := word_after(text, end, SCALES)) and power < more[0] < 13 - power:
        power, end = power + more[0], more[1]
    total = readings[0 if "," in numeral[0] else -1].scaleb(power)
    while text[end - 1] >= "\u3000" and (rest := _NUMERAL.match(text, end)) and rest[0].isdigit():
        lower, end = word_after(text, rest.end(), SCALES) or (0, rest.end())
        total += Decimal(rest[0]).scaleb(lower)
    # The dot of `Mio. €` ends no sentence.
    return total, end + bool(
        text[end : end + 1] == "." and end - numeral.end() < 6 and _has_unit(text, end + 1)
    )


def _has_unit(text: str, at: int) -> bool:
    return word_after(text, at, UNITS) is not None


def _read_unit(fact: Fact, text: str, end: int) -> int:
    """Give a fact the unit that follows it, and return where that ends. `5-7 days` are both days."""
    until = None if fact.unit else _RANGE.match(text, end)
    if not (found := word_after(text, until.end() if until else end, UNITS)):
        return end
    (unit, symbols), unit_end = found
    if _NEXT_AMOUNT.match(text, unit_end) or (fact.unit and symbols[0] not in fact.symbols):
        return end
    if text[end] == " " and not _ENDS.match(text, unit_end):
        return end
    fact.unit, fact.symbols = unit, symbols
    return end if until else unit_end


def _readings(numeral: str, is_money: bool = False) -> list[Decimal]:
    """Of two readings, the first takes the mark for a separator of thousands."""
    readings = set()
    if _DECIMAL_POINT.fullmatch(numeral):
        readings.add(Decimal(re.sub("[, ']", "", numeral)))
    if _DECIMAL_COMMA.fullmatch(numeral):
        readings.add(Decimal(re.sub("[. ']", "", numeral).replace(",", ".")))
    # No price has a third decimal of 0.
    has_one = numeral.endswith("0" if is_money else ",000")
    return sorted(readings, reverse=True)[: 1 if has_one else 2]
