"""Whether a text says a phrase, as a person would read it."""

import re
import unicodedata
from typing import Any

from relive.values.display import as_text
from relive.values.names import word_set

_PLAIN = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032\u00b4", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", "")
)
_THOUSANDS = re.compile(r"(?<=\d)[,\u00a0\u2009\u202f](?=\d{3}(?!\d))")
_EMPHASIS = re.compile(r"[*`]|(?<!\w)_+|(?<!_)_++(?!\w)")
_LABEL = re.compile(r"[^\s,!?{}\[\]]+(?: [^\s,!?{}\[\]]+){0,2}")
_IN_A_SENTENCE = word_set("is are was were has have am you")
_LONGEST_LABEL = 60


def has_phrase(text: str, phrase: str) -> bool:
    """Case, typography, line breaks and Markdown emphasis aside. A number is not found inside another."""
    text, phrase = _plain(text), _plain(phrase)
    if _found(text, phrase):
        return True
    bare = _EMPHASIS.sub("", phrase)
    return bare == phrase and _found(_EMPHASIS.sub("", text), bare)


def as_label(reply: Any) -> str | None:
    """A reply of a few words and no sentence, without its case, emphasis, quotes or final full stop."""
    is_message = isinstance(reply, dict) and "role" in reply
    if not (is_message or isinstance(reply, str)) or len(text := as_text(reply)) > _LONGEST_LABEL:
        return None
    label = _EMPHASIS.sub("", _plain(text)).strip(" \"'").removesuffix(".").removesuffix("。").strip(" \"'")
    return label if _LABEL.fullmatch(label) and _IN_A_SENTENCE.isdisjoint(label.split()[1:]) else None


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", _THOUSANDS.sub("", text).translate(_PLAIN)).casefold()
    return re.sub(r"\s+", " ", text)


def _found(text: str, phrase: str) -> bool:
    pattern = re.escape(phrase)
    if phrase[:1].isdigit():
        pattern = rf"(?<!\d)(?<!\d\.){pattern}"
    if phrase[-1:].isdigit():
        # 40 is 40.00, and 40.5 is 40.50.
        zeros = "0*" if re.search(r"\d\.\d+$", phrase[-40:]) else r"(?:\.0+)?"
        pattern += rf"{zeros}(?!\d|\.\d)"
    return re.search(pattern, text) is not None
