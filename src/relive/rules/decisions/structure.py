"""Finding the structured value, or the label, in a reply."""

import re
from typing import Any

from relive.data.text import text_of
from relive.messages.envelopes import messages_in
from relive.values.decoding import opened
from relive.values.display import as_text
from relive.values.paths import field_of, leaves, spell
from relive.values.plain import freeze
from relive.values.text.kinds import is_one_word
from relive.values.text.phrases import as_label
from relive.values.text.words import UNSPACED

_FENCE = re.compile(r"```[ \t]*(?:json\w?)?\s*+(.*?)```", re.DOTALL | re.IGNORECASE)
_LABEL = re.compile(r"[\s\"'`*]*+(\w[\w/-]{0,39})[\s\"'`*.]*+")
_NAMED = re.compile(r"(?m)(?:^[-#>\d. \t]*+|(?<=[.!,;|] ))(\w++(?> \w++){0,2}+)[:\uff1a][ \t]*+")
_VALUE = re.compile(r"\n?(.{0,80}?)(?:[.;|] | \(| [-\u2013\u2014] |, (?=[\w ]{1,40}:)|$)", re.MULTILINE)
_LONGEST_UNSPACED_LABEL = 4
_RESULT_KEYS = ("final_output", "output")


def structure_of(reply: Any) -> Any:
    """A reply's table, list, flag or number, without the chat messages around it. None if it is words."""
    value = freeze(reply)
    if isinstance(value, str):
        return json_in(value)
    if isinstance(value, dict) and any(str(key).startswith("_") for key in value):
        # A framework's whole result.
        for key in (key for key in _RESULT_KEYS if key in value):
            return structure_of(value[key])
    if not isinstance(value, dict | list | tuple):
        return value if isinstance(value, int | float) else None
    said = [each for each in messages_in(value) if each["role"] == "assistant"]
    if not said:
        return value
    if isinstance(value, dict) and "messages" in value and len(value) > 1:
        # A graph's state. Its messages have new ids in every run.
        return {key: item for key, item in value.items() if key != "messages"}
    return json_in(text_of(said[-1]) or "")


def json_in(text: str, *, among_words: bool = False) -> Any:
    """The table or list that a text is. `among_words` also takes one that has a fence to itself."""
    text = without_thoughts(text).strip()
    value = opened(text)
    if value is text and (fenced := (_FENCE.search if among_words else _FENCE.fullmatch)(text)):
        value = opened(fenced[1])
    return value if isinstance(value, dict | list) else None


def label_in(text: str) -> str | None:
    if not (found := _LABEL.fullmatch(without_thoughts(text))):
        return None
    is_sentence = len(found[1]) > _LONGEST_UNSPACED_LABEL and re.search(UNSPACED, found[1])
    return None if is_sentence else found[1].casefold()


def labels_stated(reply: Any) -> dict[str, str]:
    """By name, the short values in a reply's JSON and on its lines such as `Queue: billing`."""
    table = structure_of(reply)
    text = "" if table else without_thoughts(as_text(freeze(reply)))
    table = table or json_in(text, among_words=True) or {}
    stated = [(spell(field_of(at)), str(each)) for at, each in leaves(table)]
    text = re.sub("[*`]", "", _FENCE.sub("", text) if table else text)
    stated += [
        (each[1], value[1]) for each in _NAMED.finditer(text) if (value := _VALUE.match(text, each.end()))
    ]
    found: dict[str, list[str]] = {}
    for name, said in stated:
        parts = [as_label(each) or "" for each in said.split(", ")]
        if name and all(parts):
            found.setdefault(name.casefold(), []).extend(parts)
    # To say it twice changes nothing.
    return {name: ", ".join(labels if len({*labels}) > 1 else labels[:1]) for name, labels in found.items()}


def without_thoughts(text: str) -> str:
    return text.rpartition("</think>")[2] if text.lstrip().startswith("<think>") else text


def words_in(reply: Any) -> Any:
    """What a reply tells its reader. The other fields of a structured one are decided, and not stated."""
    if (value := structure_of(reply)) is None:
        return reply
    return [each for _, each in leaves(value) if isinstance(each, str) and not is_one_word(each)]
