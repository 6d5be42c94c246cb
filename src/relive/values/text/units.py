"""What a number in a text measures, read from the words around it."""

import re
from typing import Literal

Unit = Literal["money", "percent", "duration", "place", "count", ""]
"""A `place` is a house number or a postal code. "" is a number that stands alone, and may be any of them."""

_CODES = r"USD|EUR|GBP|CAD|AUD|CHF|JPY|INR|CNY|SEK|NOK|DKK|PLN|BRL|MXN"
MONEY_WORD = r"(?i:dollars?|euros?|pounds?|rupees?|yen|bucks|quid)\b"
PERCENT_WORD = r"(?i:per ?cent)\b"
DURATION_WORD = (
    r"(?i:(?:business |working |calendar )?(?:second|minute|min|hour|hr|day|night|week|month|year)s?)\b"
)
_STREET = r"Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Court|Way|Place|Terrace|Boulevard|Blvd|Square|Close"
_NAME = r"[A-Z][\w.']{0,20}"
_NAMED_AFTER = re.compile(
    rf" ((?:{_NAME} ){{1,3}})(?:{_STREET})\b"
    rf"|,? (?i:rue|avenue de|boulevard)((?: [a-z]{{1,3}}){{0,2}} {_NAME})"
)
_NAMED_BEFORE = re.compile(
    rf"\b(?:Via|Viale|Piazza|Calle|Plaza|Avenida|Rua)((?: [a-z]{{1,5}})?(?: {_NAME}){{1,3}}),? $"
)
_RANGE = r"(?:(?:[-\u2013]| to | or )\d+)?"
_AFTER = re.compile(
    rf"(?P<money> ?(?:[$€£¥₹](?! ?\d)|(?:{_CODES})\b(?! ?\d)|{MONEY_WORD}))"
    rf"|(?P<percent>{_RANGE} ?(?:%|{PERCENT_WORD}))"
    rf"|(?P<duration>{_RANGE}[ -]?{DURATION_WORD})"
    rf"|(?P<place> (?:[A-Z][\w.']{{0,20}} ){{1,3}}(?:{_STREET})\b|,? (?i:rue|avenue de|boulevard) "
    r"|(?: [A-Z][a-z']{1,20}){2,3}(?<!s), [A-Z][a-z])"
)
_MONEY_BEFORE = re.compile(rf"(?:[$€£¥₹]|\b(?:{_CODES})) ?$")
_STREET_BEFORE = re.compile(r"(?:[Ss]tra(?:ß|ss)e|[Ss]tr\.|weg|platz|straat|laan|gatan|vej) $")
_TOWN_BEFORE = re.compile(r", (?:[A-Z][A-Za-z]+ ){1,3}$")
_TOWN_AFTER = re.compile(r" [A-Z][a-z]")
_TOWN_NEXT = re.compile(r", (?:[A-Z][a-z]|\d{4})")
_PLURAL = re.compile(r"-[a-z]{3}| (?:[a-z]{3,12} )?(?!this|plus|thanks|does|goes)[a-z]{2,20}[^\Wsiu]s\b")
_SINGULAR = re.compile(r"[ -][a-z]{3}")
_POSTAL_DIGITS = 5
_LARGEST_COUNT = 20
_CONTEXT = 40


def unit_of(text: str, start: int, end: int) -> Unit:
    """Of the numeral at `text[start:end]`."""
    before, numeral = text[max(0, start - _CONTEXT) : start], text[start:end]
    if _MONEY_BEFORE.search(before):
        return "money"
    if after := _AFTER.match(text, end, end + 2 * _CONTEXT):
        units: tuple[Unit, ...] = ("money", "percent", "duration", "place")
        return next(unit for unit in units if after[unit])
    if not numeral.isdigit() or len(numeral) > _POSTAL_DIGITS:
        return ""
    in_town = _TOWN_BEFORE.search(before) or (before.endswith(", ") and _TOWN_AFTER.match(text, end))
    if (
        _STREET_BEFORE.search(before)
        or street_of(text, start, end)
        or (len(numeral) == _POSTAL_DIGITS and in_town)
    ):
        return "place"
    noun = _SINGULAR if numeral == "1" else _PLURAL
    return "count" if int(numeral) <= _LARGEST_COUNT and noun.match(text, end) else ""


def street_of(text: str, start: int, end: int) -> str:
    """The street's own name, such as "Mill" for "12 Mill Lane", if the numeral is a house number."""
    if after := _NAMED_AFTER.match(text, end, end + 2 * _CONTEXT):
        return (after[1] or after[2]).strip()
    before = _NAMED_BEFORE.search(text, max(0, start - _CONTEXT), start)
    return before[1].strip() if before and _TOWN_NEXT.match(text, end) else ""
