"""Numbers that are written out, such as "forty-five" or 四万. They are facts if a unit follows them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from relive.values.text.fact import Fact
from relive.values.text.reading.numbers import word_after
from relive.values.text.words import LETTER, SCALES, UNITS

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: str(number) for number, word in enumerate(_SMALL.split())} | {
    word: str(10 * number) for number, word in enumerate(_TENS.split(), 2)
}
_LANGUAGES = ("en", "de", "fr", "es", "pt", "it", "nl")
_UNIT_WORDS = {word for word, (_, symbols) in UNITS.items() if len(word) > 2 and symbols != ("cent",)}
_WORD = re.compile(rf"{LETTER}++")
_WORDS_BEFORE = re.compile(rf"(?<!{LETTER})(?>{LETTER}++[ -]){{1,10}}+\Z")
_MORE_TIME = re.compile(r"(?: and)? [\w-]{1,12} min")
_WITH_CENTS = re.compile(r" and \S{1,20} (?:cents|pence)")
# These are numbers in Spanish, Italian and French.
_NO_NUMBER = re.compile(r"(?i:once|due|per cent)[ -](?:second|minute|hour|day|night|week|month|year)s?$")
_TIMES = {"noon": "12:00", "midday": "12:00", "midnight": "00:00"}
_MINUTES = {"half an hour": "30", "an hour and a half": "90", "a quarter of an hour": "15"}
_SET_PHRASE = re.compile(rf"\b(?:{'|'.join(_TIMES | _MINUTES)})\b", re.IGNORECASE | re.ASCII)
_HAN_DIGITS = "〇一二三四五六七八九"
# 十分 by itself is "very", and 分之 makes a fraction.
_HAN_NUMBER = re.compile(
    rf"(?<![\d第数几何])(?![十百]分(?![钟鐘間後后]))[{_HAN_DIGITS}十百千]"
    rf"[{_HAN_DIGITS}零十百千万億亿]{{0,20}}+(?!分之)"
)


def read_number_words(text: str) -> Iterator[Fact]:
    for start, end, number in (*_in_han(text), *_before_units(text)):
        if (found := word_after(text, end, UNITS)) and not _WITH_CENTS.match(text, found[1]):
            (unit, symbols), end = found
            # "One day" and "un minuto" are loose talk.
            if number != 1 or unit != "duration" or _MORE_TIME.match(text, end):
                yield Fact("number", str(number), text[start:end], start, unit=unit, symbols=symbols)


def read_set_phrases(text: str) -> Iterator[Fact]:
    lower = text.lower()
    for found in _SET_PHRASE.finditer(text) if "noon" in lower or "mid" in lower or "n hour" in lower else ():
        if time := _TIMES.get(found[0].lower()):
            yield Fact("date", time, found[0], found.start())
        else:
            minutes = _MINUTES[found[0].lower()]
            yield Fact("number", minutes, found[0], found.start(), unit="duration", symbols=("minute",))


def _before_units(text: str) -> Iterator[tuple[int, int, int]]:
    if _UNIT_WORDS.isdisjoint(_WORD.findall(text.lower().replace("per cent", "percent"))):
        return
    for word in _WORD.finditer(text):
        is_unit = word[0].lower() in _UNIT_WORDS or text.startswith("per cent", word.start())
        if is_unit and (before := _WORDS_BEFORE.search(text, max(0, word.start() - 80), word.start())):
            phrase = re.sub(r" (?:business|working|calendar|US|de)$", "", before[0][:-1])
            if (found := _last_number(phrase)) and not _NO_NUMBER.search(before[0] + word[0]):
                yield before.start() + found[0], before.start() + len(phrase), found[1]


@lru_cache(1024)
def _last_number(phrase: str) -> tuple[int, int] | None:
    """Where the number that some words end in begins, and its value."""
    starts = [word.start() for word in re.finditer(r"\S+", phrase)]
    # A scale alone follows digits, as in "2 million euros".
    if not starts or phrase.lower() in SCALES or _value(phrase[starts[-1] :]) is None:
        return None
    return next((at, number) for at in starts if (number := _value(phrase[at:])) is not None)


@lru_cache(4096)
def _value(words: str) -> int | None:
    from text_to_num import text2num

    for language in () if words.lower().startswith(("and ", "a ", "e ", "y ", "et ")) else _LANGUAGES:
        with suppress(ValueError):
            return int(text2num(words.lower(), language))
    return None


def _in_han(text: str) -> Iterator[tuple[int, int, int]]:
    for found in () if text.isascii() else _HAN_NUMBER.finditer(text):
        total = group = digits = 0
        for character in found[0].replace("零", "〇"):
            power = 1 if character == "十" else SCALES.get(character, 0)
            if not power:
                digits = 10 * digits + _HAN_DIGITS.index(character)
            elif power < 4:
                group, digits = group + (digits or 1) * 10**power, 0
            else:
                total, group, digits = total + (group + digits) * 10**power, 0, 0
        yield found.start(), found.end(), total + group + digits
