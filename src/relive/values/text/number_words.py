"""Numbers that are written out in English, such as "forty-five"."""

import re

from relive.values.text.units import DURATION_WORD, MONEY_WORD, PERCENT_WORD

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: number for number, word in enumerate(_SMALL.split())} | {
    word: 10 * number for number, word in enumerate(_TENS.split(), 2)
}
_WORD = "|".join(sorted(NUMBER_WORDS, key=len, reverse=True))
_MEASURED = re.compile(
    rf"\b(?:{_WORD})(?:[ -](?:(?:hundred|thousand)(?: and)?|{_WORD})){{0,8}}"
    rf"(?=[ -](?:{MONEY_WORD}|{PERCENT_WORD}|(?P<duration>{DURATION_WORD})))(?! \w+ and \S+ (?:cents|pence))",
    re.IGNORECASE,
)
_ANY_UNIT = (
    "dollar",
    "euro",
    "pound",
    "rupee",
    "yen",
    "buck",
    "quid",
    "cent",
    "day",
    "hour",
    "minute",
    "month",
)
# "One moment" and "two weeks" are loose talk, or another way to say a known number of days.
_LEAST_DURATION = 10


def spelled_measures(text: str) -> list[tuple[re.Match[str], int]]:
    """Each sum of money, percentage and long duration in words, with its value."""
    lowered = text.lower()
    if not any(unit in lowered for unit in _ANY_UNIT):
        return []
    found = ((match, _value(match[0].lower())) for match in _MEASURED.finditer(text))
    return [(match, value) for match, value in found if value >= _LEAST_DURATION or not match["duration"]]


def _value(words: str) -> int:
    thousands = rest = 0
    for word in re.split("[ -]", words):
        if word == "thousand":
            thousands, rest = thousands + 1000 * rest, 0
        else:
            rest = rest * 100 if word == "hundred" else rest + NUMBER_WORDS.get(word, 0)
    return thousands + rest
