"""What sort of text a value is: a program, a phrase or a sentence, and with which kinds of fact."""

import re

from relive.values.text.rewording.changes import essential_kind
from relive.values.text.rewording.origins import Origins
from relive.values.text.tokens import tokens_of

_SHORT_SENTENCE = 3
_LONG_SENTENCE = 6
_LONGEST_READ = 2000
_CODE = re.compile(
    r"[=!<>]=|=>|&&|\|\||\$\(|\s--[a-z]|\s\|\s*[a-z]|\w\([^()\s]{0,80}\)\s*[:;{]|\w\(\)|\w\([\"']|[{};]\s*\n.*[{};]\s*$"
    r"|^\s*[\w.\[\]]+\s*=\s*\S|^\s*[{\[]\s*[\"{\[]|^\s*(?:import [\w.]+\s*$|from [\w.]+ import |def \w+\(|#!)"
    r"|^(?:~|\.{0,2})/\S|^[A-Za-z]:\\|^[a-z][\w.-]* (?:[a-z][\w.-]* ){0,3}(?:-[a-zA-Z]|\.{0,2}/\w)"
    r"|^(?:git|npm|pip|docker|kubectl|helm|sudo|rm|cd|ls|curl|ssh|systemctl|terraform|aws) \S"
    r"|^\s*(?i:select\s.{1,400}?\sfrom\s\w+\s*(?:;|$|where|join|order|group|limit)|insert into|delete from"
    r"|update \S+ set|(?:create|drop|alter|truncate) table)",
    re.MULTILINE,
)
_SENTENCE_END = re.compile(r"(?<=\S)[.!?](?:\s*$|\s+[^\Wa-z\d])|[\u3002\uff01\uff1f\u061f\u06d4\u0964\u1362]")


def is_one_word(text: str) -> bool:
    return text.isascii() and " " not in text


def traits_of(text: str, has_code: bool) -> frozenset[str]:
    tokens = tokens_of(text)
    words = [token.text for token in tokens if token.role not in ("fact", "break")]
    facts = [token.fact for token in tokens if token.fact]
    is_punctuated = _SENTENCE_END.search(text) is not None
    # Names and addresses have capitals throughout. A short German letter has little else, but has a verb.
    small = [word for word in words[1:] if not word[0].isupper()]
    is_plain = bool(small) and (
        3 * len(small) >= len(words) - 1 or (is_punctuated and len("".join(small)) > 4)
    )
    is_address = not is_punctuated and any(fact.unit == "place" for fact in facts)
    is_phrase = is_plain and not is_address
    length = len(words) + len(facts)
    traits = {
        "program": _CODE.search(text),
        "code": has_code or any(fact.kind == "url" for fact in facts),
        "phrase": is_phrase,
        "heading": is_phrase and not text[0].islower(),
        "long": is_phrase and length >= _LONG_SENTENCE and not text[0].islower(),
        "sentence": is_phrase
        and is_punctuated
        and length >= (_LONG_SENTENCE if text[0].islower() else _SHORT_SENTENCE),
    }
    origins = Origins()
    kinds = (essential_kind(fact, origins) for fact in facts if fact.kind == "date" or fact.unit)
    return frozenset([*(trait for trait, holds in traits.items() if holds), *filter(None, kinds)])


def reads_as_prose(text: str) -> bool:
    """A sentence, or a phrase that is too long for a label."""
    if is_one_word(text := text.strip()[:_LONGEST_READ]):
        return False
    traits = traits_of(text, False)
    is_long = "phrase" in traits and len(text.split()) >= _LONG_SENTENCE
    return "program" not in traits and (is_long or "sentence" in traits)
