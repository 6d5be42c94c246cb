"""A text as a row of facts, words and breaks between clauses."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from relive.values.names import word_set
from relive.values.text.cache import cached_by_text
from relive.values.text.fact import Fact
from relive.values.text.reading.number_words import NUMBER_WORDS
from relive.values.text.reading.reader import read_facts
from relive.values.text.words import BREAK, LETTER, UNITS, UNSPACED, plain, without_accents

Role = Literal["fact", "name", "term", "word", "filler", "break"]
"""A `term` is a word that carries a value, such as a status. A `filler` says nothing by itself."""

TITLES = word_set("mr mrs ms miss dr prof professor herr herrn frau monsieur madame señor señora sr sra")
# These lists only keep the checks of names and statuses from seeing one where there is none.
_FILLERS = TITLES | word_set(
    "a an the this that these those it its i we you he she they me us him her them my our your his their "
    "am is are was were be been being has have had do does did will would can could shall should may might "
    "able to of in on at by for from with into onto as so and or but if now just already yet still longer "
    "also back today all each more there here please dear hi hello thanks cheers regards sincerely best "
    "customer client guest user member sir madam valued team support service services care "
    "item items product products order purchase sie ihnen kunde kundin"
)
# The capital of a noun that follows one of these makes it no name.
_GERMAN_ARTICLE = re.compile(
    r"d(?:er|ie|as|en|em|es)|(?:k?ein|ihr|unser|dein|mein|dies)(?:e[mnrs]?)?|zu[mr]|im|vom"
)
_TOKEN = re.compile(
    r"(?P<name>(?!お?客|皆)(?:[\u4e00-\u9fff]{1,4}|[ァ-ー]{2,12}+|[가-힣]{2,4})"
    r"(?= ?(?:様|さん|さま|先生|女士|님)))"
    r"|(?P<grade>\b[A-Z]{1,2}(?:[-+](?![\w-])| (?:posi|nega)tive\b))"
    r"|(?P<bound>[<>≤≥](?==? ?(?:\W?\d|\Z))|\b(?i:at least|at most|up to|instead of|rather than)\b)"
    rf"|(?P<word>[ァ-ー]++|{UNSPACED}|(?>(?!{UNSPACED})(?:{LETTER}|\d|(?<=\w)'(?=\w)))++)"
    rf"|(?P<break>{BREAK}| - )"
    r"|</?[a-z][^<>]{0,999}+>"
)
_PER = re.compile(r"(?:/|\b(?:per|pro|par|por|a|each|every) )\Z")
_STEM = 5
_KEYS = NUMBER_WORDS | {"half": "0.5", "hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month"}
_KEYS |= {"yearly": "year", "annually": "year"}
_TIMES = {"once": "1", "twice": "2", "thrice": "3"}
_OFTEN = re.compile(r" (?:an?|per|each|every|daily|\w+ly)\b")


class Token(NamedTuple):
    text: str
    role: Role
    key: str
    """In lower case, and a name or a word without its accents. For a fact, its value."""
    fact: Fact | None = None

    @property
    def stem(self) -> str:
        return stem_of(self.key)


Run = tuple[Token, ...]


def stem_of(word: str) -> str:
    return (word.removesuffix("s") or word)[:_STEM]


def is_filler(word: str) -> bool:
    return word.partition("'")[0] in _FILLERS or "ぁ" <= word <= "ん"


def may_be_name(token: Token) -> bool:
    """Where a name is expected, even the capital that opens a sentence makes one."""
    return token.role == "name" or (token.role == "word" and token.text[0].isupper())


@cached_by_text
def tokens_of(text: str) -> tuple[Token, ...]:
    tokens: list[Token] = []
    simple, at = plain(text), 0
    # In a heading, every word may have a capital.
    is_heading = " " in simple and "," not in simple and simple.istitle()
    for fact in (*read_facts(text), None):
        for found in _TOKEN.finditer(simple, at, fact.start if fact else len(text)):
            if found.lastgroup == "break":
                follows_title = found[0] == "." and tokens and tokens[-1].key in TITLES
                tokens += [] if follows_title else [Token(found[0], "break", found[0])]
            elif found.lastgroup == "grade":
                grade = found[0].replace(" positive", "+").replace(" negative", "-")
                tokens.append(Token(found[0], "term", grade.lower()))
            elif (times := _TIMES.get(found[0].lower())) and (
                times != "1" or _OFTEN.match(simple, found.end())
            ):
                tokens += [Token(times, "term", times), Token("times", "word", "times")]
            elif found.lastgroup:
                key = found[0].casefold().removesuffix("'s")
                role = _role(found, key, tokens[-2:], is_heading)
                if not key.isascii() and role in ("name", "word"):
                    key = without_accents(key)
                tokens.append(Token(found[0], role, _KEYS.get(key, key)))
        if fact:
            tokens.append(Token(fact.text, "fact", fact.value, fact))
            at = fact.end
    return tuple(tokens)


def clauses_of(tokens: Sequence[Token]) -> list[Run]:
    return [
        tuple(run) for is_break, run in groupby(tokens, lambda each: each.role == "break") if not is_break
    ]


def spelled(run: Sequence[Token]) -> str:
    return ("" if run[0].text >= "\u0e00" else " ").join(token.text for token in run)


def stems_in(texts: Iterable[str]) -> set[str]:
    return {each.stem for text in texts for each in tokens_of(text) if each.role not in ("filler", "break")}


def _role(found: re.Match[str], key: str, before: list[Token], is_heading: bool) -> Role:
    word, text = found[0], found.string
    follows_title = before and before[-1].key in TITLES and word[0].isupper() and not is_filler(key)
    if found.lastgroup == "name" or follows_title:
        return "name"
    is_rate = key in UNITS and _PER.search(text, max(0, found.start() - 7), found.start())
    if is_rate or word[0].isdigit() or (key in _KEYS and key != "one"):
        return "term"
    if is_filler(key) or _GERMAN_ARTICLE.fullmatch(key):
        return "filler"
    if not word[0].isupper() or is_heading or any(_GERMAN_ARTICLE.fullmatch(each.key) for each in before):
        return "word"
    # A capital that opens a sentence says nothing. A signature follows a comma and a new line.
    if not before or (before[-1].role == "break" and before[-1].key not in (",", "(")):
        stands_alone = text[found.end() :][:2] in ("", ".")
        return "name" if stands_alone and [each.key for each in before[:1]] in ([","], [":"]) else "word"
    return "name"
