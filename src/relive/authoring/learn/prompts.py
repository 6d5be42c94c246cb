"""`ignore_in_prompt`: the parts of a prompt that change by themselves."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from relive.authoring.learn.proposal import Proposal
from relive.values.text.facts import find_facts

_WEEKDAY = r"(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M|Z|[+-]\d\d:?\d\d)?"
_MONTH = r"[A-Z][a-z]{2,8}\.?"
_DATES = (
    r"\d{4}-\d\d-\d\d",
    r"\d{4}/\d\d?/\d\d?",
    r"\d\d?[./]\d\d?[./]\d{4}",
    rf"{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}",
    rf"\d\d?(?:st|nd|rd|th)? {_MONTH} \d{{4}}",
)
# A pattern has only the pieces that its value has.
_PIECES = (rf"{_WEEKDAY},? ", *_DATES, rf"(?: \({_WEEKDAY}\)|,? {_WEEKDAY}\b)", rf"(?:T|,? (?:at )?){_TIME}")
_DAY = "({})?(?:{})({})?({})?".format(_PIECES[0], "|".join(f"({each})" for each in _DATES), *_PIECES[-2:])
_ID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4})+"
_SHAPES = (*_PIECES, _TIME, _ID)
_VALUE = rf"{_DAY}|({_TIME})|({_ID})"

_LEFT_OUT = "\0"
# A label starts after the last sentence, clause or number before its value.
_BEFORE_LABEL = rf"(?s).*(?:[.!?][\"')*]*\s+|[。\uff01\uff1f\n{_LEFT_OUT}]|[,;|]\s+(?=\w)|\d[^\s\w]*)"
_WORDS_AFTER = rf"(?:[^\w.!?。\n{_LEFT_OUT}]*[^\W\d]+){{1,3}}"
_WORDS_BEFORE = 3
_LONGEST_LABEL = 80


class Part(NamedTuple):
    """A date, a time or a generated id in a prompt."""

    text: str
    end: int
    shape: str
    before: str
    """The words before it in its sentence."""
    after: str

    @property
    def is_id(self) -> bool:
        return self.shape == _ID

    @property
    def is_time(self) -> bool:
        return self.shape == _TIME

    def patterns(self) -> Iterator[str]:
        """From the one that outlasts most edits of the prompt to the one that fits fewest other places."""
        words = re.findall(r"\S+\s*", self.before)
        near, whole = _literal("".join(words[-_WORDS_BEFORE:])), _literal("".join(words))
        if any(map(str.isalpha, near)):
            yield from (near + self.shape, whole + self.shape)
        if self.after:
            yield f"{whole}{self.shape}(?={_literal(self.after)})"
        yield f"(?m)^{_literal(self.before)}{self.shape}"
        yield f"(?<=[.!?] ){whole}{self.shape}"


def parts_in(prompt: str) -> Iterator[Part]:
    floor = 0
    for found in re.finditer(_VALUE, prompt):
        shape = "".join(piece for piece, text in zip(_SHAPES, found.groups(), strict=True) if text)
        before = prompt[max(floor, found.start() - _LONGEST_LABEL) : found.start()]
        cut = re.match(_BEFORE_LABEL, before)
        after = re.match(_WORDS_AFTER, prompt[found.end() : found.end() + _LONGEST_LABEL])
        yield Part(found[0], found.end(), shape, before[cut.end() if cut else 0 :], after[0] if after else "")
        floor = found.end()


def pattern_for(part: Part, prompt: str, changing: Collection[Part]) -> str | None:
    """One that leaves out only what is `changing`, and so no other date, such as a deadline."""
    ends = {each.end for each in changing}
    for pattern in part.patterns():
        matched = {found.end() for found in re.finditer(pattern, prompt)}
        if part.end in matched and matched <= ends:
            return pattern
    return None


def changing_parts(recorded: str, today: str, known: Sequence[str] = ()) -> Proposal | None:
    """Patterns under which the two are equal. None if anything but times and generated ids differs."""
    recorded, today = _without(recorded, known), _without(today, known)
    pairs = zip(parts_in(recorded), parts_in(today), strict=False) if recorded != today else ()
    changed = {was: now for was, now in pairs if was.text != now.text}
    patterns: dict[str, str] = {}
    for was, now in changed.items():
        if pattern := pattern_for(was, recorded, changed):
            what = "a generated id" if was.is_id else "a date or time"
            patterns[pattern] = f"{what} changed by itself: {was.text} -> {now.text}"
    if not patterns or _without(recorded, patterns) != _without(today, patterns):
        return None
    return Proposal(list(patterns), "; ".join(dict.fromkeys(patterns.values())))


def names_day(text: str, moment: datetime, hours: Iterable[int]) -> bool:
    """Whether a date in the text is the day that it is at one of these distances from the moment."""
    days = {str((moment + timedelta(hours=each)).date()) for each in hours}
    return any(fact.kind == "date" and not days.isdisjoint(fact.values) for fact in find_facts(text))


def _literal(text: str) -> str:
    return re.escape(text).replace("\\ ", " ")


def _without(text: str, patterns: Iterable[str]) -> str:
    for pattern in patterns:
        text = re.sub(pattern, _LEFT_OUT, text)
    return text
