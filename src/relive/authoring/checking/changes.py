"""Making one value wrong, and leaving it of the same kind."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from relive.data.calls import Arguments
from relive.data.settings import ToolSettings
from relive.values.paths import Path, parse, places, replaced
from relive.values.text.facts import Fact, find_facts, same_fact


class ChangedArguments(NamedTuple):
    path: Path
    arguments: Arguments


def changed_arguments(arguments: Arguments, settings: ToolSettings) -> Iterator[ChangedArguments]:
    """One change for each value. An ignored value has none, and prose only one of its facts."""
    ignored, prose = (
        {at for path in paths for at, _ in places(arguments, parse(path))}
        for paths in (settings.ignore, settings.text)
    )
    for path, value in _scalars(arguments, ()):
        within = {path[:length] for length in range(len(path) + 1)}
        if within.isdisjoint(ignored) and (new := _other(value, not within.isdisjoint(prose))) is not None:
            yield ChangedArguments(path, replaced(arguments, {path: new}))


def changed_fact(fact: Fact) -> str | None:
    """Its text with one digit or letter moved on, so that it is another fact of the same kind."""
    text = fact.text
    if text.startswith("["):
        return None  # A placeholder stands for whichever secret the agent has.
    digits = [found.start() for found in re.finditer("[0-9]", text)]
    letters = [found.start() for found in re.finditer("[A-Za-z]", text)]
    for at in [*digits[::-1], *letters]:
        first, size = ("0", 10) if text[at].isdigit() else ("a" if text[at].islower() else "A", 26)
        for step in (3, -3):
            new = text[:at] + chr(ord(first) + (ord(text[at]) - ord(first) + step) % size) + text[at + 1 :]
            # A code of letters alone is known by the word before it.
            found = find_facts(f"code {new}")
            if len(found) == 1 and found[0].kind == fact.kind and not same_fact(found[0], fact):
                return new
    return None


def with_text_replaced(value: Any, old: re.Pattern[str], new: str) -> Any:
    changes: dict[Path, Any] = {}
    for path, each in _scalars(value, ()):
        if isinstance(each, str):
            changes[path] = old.sub(lambda _: new, each)
        elif type(each) in (int, float) and old.fullmatch(str(each)):
            changes[path] = type(each)(new)
    return replaced(value, changes)


def _other(value: Any, is_prose: bool) -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float | Decimal):
        return value + 3
    if not isinstance(value, str) or value.startswith("[REDACTED-"):
        return None
    for fact in find_facts(value):
        if fact.text in value and (new := changed_fact(fact)):
            return value.replace(fact.text, new)
    return None if is_prose else f"{value}x"


def _scalars(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict | list | tuple):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _scalars(item, (*path, step))
    else:
        yield path, value
