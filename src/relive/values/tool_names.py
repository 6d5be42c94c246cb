"""What a tool's name and description say of it."""

import re
from itertools import pairwise

from relive.values.names import name_words, word_set

_READ_VERBS = word_set(
    "get list search find fetch read lookup look query check view show describe count retrieve load browse "
    "inspect preview validate verify estimate calculate compute think reflect is has can grep glob ls cat "
    "select ping peek convert translate summarize summarise analyze analyse compare recommend suggest "
    "authenticate identify"
)
_WRITE_VERBS = word_set(
    "create add insert update edit modify change set put post patch delete remove cancel book reserve send "
    "submit write save store upload publish transfer pay charge refund return exchange issue grant revoke "
    "approve reject assign close move rename reset run execute exec deploy place make apply mark notify "
    "schedule ship start stop restart enable disable drop merge push commit upsert register archive append"
)
_READ_NOUNS = word_set(
    "status state details info information history weather forecast price balance policy time"
)
# `select_seat` holds a seat and `load_funds` moves money, so these verbs alone do not make a read.
_TWO_WAY_VERBS = word_set("check select load convert")
_SEQUELS = word_set("and or then also")
_PARTICLES = word_set("in out off into")
_SYNONYMS = (
    {"get", "fetch", "read", "load", "lookup", "look", "up", "retrieve", "find", "query", "show", "view"},
    {"create", "add", "make", "new", "insert"},
    {"update", "edit", "modify", "change", "set"},
    {"delete", "remove"},
)


def sounds_like_write(name: str) -> bool | None:
    """None if the name does not say."""
    words = name_words(name.rpartition("__")[2])
    joined = {"and", "or"}.intersection(words)
    if words and words[0] in _TWO_WAY_VERBS and not _asks(words):
        return True if _WRITE_VERBS.intersection(words) else None
    if words and words[0] in _READ_VERBS and not joined:
        return False
    if words and words[-1] in _READ_NOUNS and words[0] in ("refund", "return", "transfer", "book", "issue"):
        return False
    if _WRITE_VERBS.intersection(words):
        return True
    return False if (_READ_VERBS | _READ_NOUNS).intersection(words) else None


def describes_read(description: str) -> bool:
    """It opens with a verb that only reads, as "Looks up a parcel" does, and goes on to no other deed."""
    sentences = [[*map(_as_command, name_words(each))] for each in re.split(r"[.;\n]", description.strip())]
    deeds = {
        word
        for words in sentences
        for before, word in pairwise(["", *words])
        if not before or before in _SEQUELS
    }
    # In a description, "returns" is about the answer.
    return sounds_like_write("_".join(sentences[0][:2])) is False and (
        sentences[0][0] in _READ_VERBS and _WRITE_VERBS.isdisjoint(deeds - {"return"})
    )


def _as_command(word: str) -> str:
    forms = (word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word))
    return next((form for form in forms if form in _READ_VERBS or form in _WRITE_VERBS), word)


def _asks(words: list[str]) -> bool:
    if words[0] == "check":
        return not _PARTICLES.intersection(words[1:2]) or words[-1] in _READ_NOUNS
    return words[-1] in _READ_NOUNS


def meanings(name: str) -> set[str]:
    """Its words, with one standing for all its synonyms."""
    return {next((min(group) for group in _SYNONYMS if word in group), word) for word in name_words(name)}
