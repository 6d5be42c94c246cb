"""Reading a judge's answer, which counts only if it has one reading.

The word lists here only ever refuse an answer, and the model is then asked again.
"""

import re
from typing import Any

from relive.run.llm.text import UnusableError, json_objects, words_before_answer
from relive.values.text.negations import has_negation
from relive.values.text.questions import is_question

_KEYS = ("verdict", "holds", "pass", "passed", "answer")
_WORDS = {"true": True, "yes": True, "pass": True, "false": False, "no": False, "fail": False}
_WORD = f"({'|'.join(_WORDS)})"
# A sentence of its own: "No fault was found" and "Yes, it is polite, but ..." are no verdicts.
_OPENING = re.compile(rf"(?i)[\s*`]*(?:(?:verdict|answer)[\s*:]+)?{_WORD}[*`]*(?:[.!](?!\.)[*`]*|\s*?\n|$)")
_OPENING_WORD = re.compile(rf"(?i)[\s*`]*{_WORD}[*`]*(?:[.,:;!\n]| [-\u2013\u2014])")
_LABELLED = re.compile(rf"(?i)\b(?:verdict|answer)(?:\W| is\b)*{_WORD}\b(?! \w)")
# Also twice in one object, in a nested one or in a broken one.
_FIELD = re.compile(rf'(?i)(?<!\\)"(?:{"|".join(_KEYS)})"\s*:\s*"?{_WORD}\b')
_SECOND_THOUGHT = re.compile(r"(?i)\b(?:wait|actually|hmm+|maybe|perhaps|draft|correction|second thought)")
_AGAINST = {
    True: re.compile(r"(?i)\b(?:false|untrue|fail\w*|but|however|(?:al)?though|except|yet)\b"),
    False: re.compile(r"(?i)(?<!not )\b(?:true|yes|pass\w*|holds)\b"),
}
_DENIED = re.compile(r"(?i)\b(?:statement|claim) (?:is (?:false|untrue|not true)|does not hold)")
# An object that is only quoted, as the form that was asked for.
_MID_SENTENCE = re.compile(r"\w \w+ [`'\"]?\n\Z")
_BLANKS = ("...", "one short sentence")
_UNCLEAR = 'it must be one JSON object whose "verdict" is true or false'


def read_verdict(answer: str, said: list[str]) -> tuple[bool, str]:
    """The verdict and its reason. One that only repeats a text of `said` is none."""
    objects = list(json_objects(answer))
    if not _FIELD.search(answer) and not any(map(_verdicts_in, objects)):
        return _plain_verdict(answer, said)
    before, last = words_before_answer(answer), objects[-1] if objects else {}
    planted = [found for text in said for found in json_objects(text) if _verdicts_in(found)]
    verdicts = set() if last in planted else _verdicts_in(last)
    others = [*_FIELD.finditer(answer), *_LABELLED.finditer(before), _OPENING_WORD.match(before)]
    if not verdicts or verdicts | {_WORDS[each[1].lower()] for each in others if each} not in (
        {True},
        {False},
    ):
        raise UnusableError(_UNCLEAR)
    holds, reason = True in verdicts, " ".join(str(last.get("reason") or "").split())
    if _MID_SENTENCE.search(before) or reason in _BLANKS or (holds and _DENIED.search(reason)):
        raise UnusableError(_UNCLEAR)
    return holds, reason


def _verdicts_in(fields: dict[str, Any]) -> set[bool | None]:
    return {_WORDS.get(str(fields[key]).strip().lower()) for key in _KEYS if key in fields}


def _plain_verdict(answer: str, said: list[str]) -> tuple[bool, str]:
    if not (opening := _OPENING.match(answer)):
        raise UnusableError(_UNCLEAR)
    holds, reason = _WORDS[opening[1].lower()], " ".join(answer[opening.end() :].split())
    is_doubtful = _AGAINST[holds].search(reason) or _SECOND_THOUGHT.search(reason) or is_question(reason)
    # A function gives no finish_reason, so only its last sentence can show that a yes was not cut off.
    is_weak_yes = holds and (has_negation(reason) or not reason.rstrip("*`\"')").endswith((".", "!")))
    if reason and (is_doubtful or is_weak_yes or any(answer in text for text in said)):
        raise UnusableError(_UNCLEAR)
    return holds, reason
