"""Putting the agent's own wording where a recorded answer repeats the recorded one."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec import Struct

from relive.stubs.tools.touching import mentions
from relive.values import paths
from relive.values.decoding import opened
from relive.values.text.facts import texts_in


class Rewording(Struct):
    old: str
    new: str
    subjects: Collection[str]
    """The records of the write, which tell its entry in a list from others with the same text."""
    before: Any = None
    """The answer before the write. What it already said is no echo of the write."""


def reworded(answer: Any, rewordings: Sequence[Rewording]) -> Any:
    """The answer with the new texts, or the very same one if it repeats none of the old."""
    value = opened(answer)
    everything = "\n".join(texts_in(value))
    texts: dict[paths.Path, tuple[str, dict[str, str]]] = {}
    for each in rewordings:
        if repeats(everything, each.old):
            for place, text in _echoes(value, opened(each.before), each, ()):
                texts.setdefault(place, (text, {}))[1][each.old] = each.new
    changed = {at: new for at, (text, pairs) in texts.items() if (new := _swap(text, pairs)) != text}
    if not changed:
        return answer
    result = paths.replaced(value, changed)
    return result if value is answer else _as_json(result, answer)


def repeats(said: str, text: str) -> bool:
    """Whether an answer's texts, as `texts_in` gives them, have this one."""
    return text.replace("\\n", "\n") in said


def _echoes(
    value: Any, before: Any, rewording: Rewording, at: paths.Path
) -> Iterator[tuple[paths.Path, str]]:
    if isinstance(value, str):
        if value != before and (rewording.old in value or opened(value) is not value):
            yield at, value
        return
    if isinstance(value, dict):
        earlier, parts = before if isinstance(before, dict) else {}, value
    elif isinstance(value, list | tuple):
        earlier = dict(enumerate(before)) if isinstance(before, list | tuple) else {}
        parts = _about(value, rewording)
    else:
        return
    for step, item in parts.items():
        yield from _echoes(item, earlier.get(step), rewording, (*at, step))


def _about(items: Sequence[Any], rewording: Rewording) -> dict[int, Any]:
    """The entries that have the old text. If some name the write's records, those that name the most."""
    found = {
        at: item for at, item in enumerate(items) if any(rewording.old in each for each in texts_in(item))
    }
    if len(found) < 2:
        return found
    said = {at: mentions(item) for at, item in found.items()}
    named = {at: sum(subject in each for subject in rewording.subjects) for at, each in said.items()}
    most = max(named.values())
    return {at: item for at, item in found.items() if named[at] == most}


def _swap(text: str, new_for_old: dict[str, str]) -> str:
    if text in new_for_old:
        return new_for_old[text]
    if opened(text) is not text:
        inner: str = reworded(text, [Rewording(old, new, ()) for old, new in new_for_old.items()])
        return inner
    choices = "|".join(map(re.escape, sorted(new_for_old, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{choices})(?!\w)", lambda found: new_for_old[found[0]], text)


def _as_json(value: Any, original: str) -> str:
    """In the manner of the text that it was read from."""
    indent = re.match(r"\s*[\[{]\r?\n([ \t]+)", original)
    separators = None if indent or '": ' in original or '", ' in original else (",", ":")
    return json.dumps(
        value, ensure_ascii=original.isascii(), indent=indent and indent[1], separators=separators
    )
