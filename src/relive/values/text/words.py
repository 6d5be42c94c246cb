"""Letters and digits of any script, and the words for months, units and scales (see tools/make_words.py)."""

import json
import re
import unicodedata
from functools import lru_cache
from pathlib import Path

from relive.values.text.fact import Unit

# `\w` leaves out the vowel signs of Indian scripts and Thai.
LETTER = r"[^\s\d\x00-@\[-`{-´¶-¿×÷،؛؟।॥\u2000-\u2bff\u3000-\u303f\U0001f000-\U0001faff\ufe0f]"
UNSPACED = r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
"""Thai, Japanese and Chinese put no spaces between words."""
BREAK = r"[.,;:!?\n()–—、。،؛؟।]"
"""What ends a clause."""

_TABLE = json.loads(Path(__file__).with_name("words.json").read_bytes())
MONTHS, SHORT_MONTHS, SCALES = (
    {word: int(number) for number, words in _TABLE[name].items() for word in words.split()}
    for name in ("months", "short months", "scales")
)
_MEASURED: tuple[Unit, ...] = ("measure", "duration", "percent", "money")
UNITS = {
    word: (unit, tuple(symbols.split()))
    for unit in _MEASURED
    for symbols, words in _TABLE[unit].items()
    for word in words.split()
}
_SIGNS = dict(zip("−‐‑٫٬٪’", "---.'%'", strict=True))
_NOT_ASCII = re.compile(r"[−‐‑٫٬٪’\uff01-\uff5e\uffe0-\uffe6]|[^\D0-9]|[^\S\x00-\x7f]")


def plain(text: str) -> str:
    """With ASCII for the digits, signs and spaces of other scripts. Every character keeps its place."""
    return text if text.isascii() else _NOT_ASCII.sub(lambda found: _plain(found[0]), text)


@lru_cache(4096)
def without_accents(word: str) -> str:
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word)))


def _plain(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    return (
        " " if character.isspace() else _SIGNS.get(character) or unicodedata.normalize("NFKC", character)[0]
    )
