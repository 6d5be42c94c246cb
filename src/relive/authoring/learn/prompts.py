"""`ignore_in_prompt`: the parts of a prompt that change by themselves."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher

from relive.authoring.learn.proposal import Proposal

_WEEKDAY = r"(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M|Z|[+-]\d\d:?\d\d)?"
_MONTH = r"[A-Z][a-z]{2,8}\.?"
_DATE = rf"\d{{4}}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{{4}}|{_MONTH} \d\d?, \d{{4}}|\d\d? {_MONTH} \d{{4}}"
_SHAPES = {
    "a date or time": rf"(?:{_WEEKDAY},? )?(?:{_DATE})(?:(?:T|,? (?:at )?){_TIME})?|{_TIME}",
    "a generated id": r"[0-9a-f]{8}(?:-?[0-9a-f]{4})+",
}
_WORDS_BEFORE = 3


def changing_parts(recorded: str, today: str, known: Sequence[str] = ()) -> Proposal | None:
    """Patterns under which the two are equal. None if anything but times and generated ids differs.

    Each starts at the words before its place, so that it leaves out no other date, such as a deadline.
    """
    recorded, today = _without(recorded, known), _without(today, known)
    patterns: dict[str, str] = {}
    old, new = recorded.splitlines(), today.splitlines()
    for kind, start, stop, new_start, new_stop in SequenceMatcher(None, old, new, False).get_opcodes():
        for lines in zip(old[start:stop], new[new_start:new_stop], strict=False) if kind == "replace" else ():
            patterns |= _in_line(*lines)
    if not patterns or _without(recorded, patterns) != _without(today, patterns):
        return None
    return Proposal(list(patterns), "; ".join(dict.fromkeys(patterns.values())))


def _in_line(old: str, new: str) -> Iterator[tuple[str, str]]:
    for what, shape in _SHAPES.items():
        for was, now in zip(re.finditer(shape, old), re.finditer(shape, new), strict=False):
            if was[0] != now[0]:
                before = re.search(rf"(?:[^\s\d]+\s*){{0,{_WORDS_BEFORE}}}$", old[: was.start()][-60:])
                start = (
                    re.escape(before[0]).replace("\\ ", " ")
                    if before and before[0]
                    else "(?m)^" * (not was.start())
                )
                yield f"{start}(?:{shape})", f"{what} changed by itself: {was[0]} -> {now[0]}"


def _without(text: str, patterns: Iterable[str]) -> str:
    for pattern in patterns:
        text = re.sub(pattern, "", text)
    return text
