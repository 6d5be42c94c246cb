"""Whether a whole number with no unit is part of a postal address, or counts something."""

import re

from relive.values.text.fact import Unit

_STREET = r"Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Court|Way|Place|Terrace|Boulevard|Blvd|Square|Close"
_NAME = r"[A-Z][\w.']{0,20}"
_NAMED_AFTER = re.compile(
    rf" ((?:{_NAME} ){{1,3}})(?:{_STREET})\b"
    rf"|,? (?i:rue|avenue de|boulevard)((?: [a-z]{{1,3}}){{0,2}} {_NAME})"
)
_NAMED_BEFORE = re.compile(
    rf"\b(?:Via|Viale|Piazza|Calle|Plaza|Avenida|Rua)((?: [a-z]{{1,5}})?(?: {_NAME}){{1,3}}),? \Z"
)
_STREET_AFTER = re.compile(r",? (?i:rue|avenue de|boulevard) |(?: [A-Z][a-z']{1,20}){2,3}(?<!s), [A-Z][a-z]")
_STREET_ENDINGS = (
    "traße ",
    "trasse ",
    "Str. ",
    "str. ",
    "weg ",
    "platz ",
    "straat ",
    "laan ",
    "gatan ",
    "vej ",
)
_TOWN_BEFORE = re.compile(r", (?:[A-Z][A-Za-z]+ ){1,3}\Z")
_TOWN_AFTER = re.compile(r" [A-Z][a-z]")
_TOWN_NEXT = re.compile(r", (?:[A-Z][a-z]|\d{4})")
_PLURAL = re.compile(r"-[a-z]{3}| (?:[a-z]{3,12} )?(?!this|plus|thanks|does|goes)[a-z]{2,20}[^\Wsiu]s\b")
_SINGULAR = re.compile(r"[ -][a-z]{3}")
_POSTAL_DIGITS = 5
_LARGEST_COUNT = 20
_CONTEXT = 40


def place_or_count(text: str, start: int, end: int) -> tuple[Unit, str]:
    """Of the numeral at `text[start:end]`, with the street's own name, such as "Mill" for "12 Mill Lane"."""
    before, numeral = text[max(0, start - _CONTEXT) : start], text[start:end]
    if not numeral.isdigit() or len(numeral) > _POSTAL_DIGITS:
        return "", ""
    if named := _NAMED_AFTER.match(text, end) or (
        _TOWN_NEXT.match(text, end) and _NAMED_BEFORE.search(before)
    ):
        return "place", (named[1] or named[2]).strip()
    is_postal = len(numeral) == _POSTAL_DIGITS and (
        _TOWN_BEFORE.search(before) or (before.endswith(", ") and _TOWN_AFTER.match(text, end))
    )
    if is_postal or before.endswith(_STREET_ENDINGS) or _STREET_AFTER.match(text, end):
        return "place", ""
    noun = _SINGULAR if numeral == "1" else _PLURAL
    return "count" if int(numeral) <= _LARGEST_COUNT and noun.match(text, end) else "", ""
