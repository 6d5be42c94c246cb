"""How two values differ."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from relive.values.keys import same
from relive.values.paths import Path

ABSENT: Any = object()


class Difference(NamedTuple):
    path: Path
    old: Any
    new: Any

    @property
    def is_name(self) -> bool:
        """A field came or went, as opposed to a value that changed."""
        return self.old is ABSENT or self.new is ABSENT


Parts = list[tuple[Any, Any, Any]] | None
"""The step to each part of two values, with that part of both. None if they are compared whole."""


def in_place(old: Any, new: Any, path: Path) -> Parts:
    """Fields by name and items by position. A list in which several single values changed is one change."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [(key, old.get(key, ABSENT), new.get(key, ABSENT)) for key in {**old, **new}]
    if isinstance(old, list | tuple) and isinstance(new, list | tuple) and len(old) == len(new):
        changed = [(at, *pair) for at, pair in enumerate(zip(old, new, strict=True)) if not same(*pair)]
        if len(changed) < 2 or any(in_place(one, other, path) is not None for _, one, other in changed):
            return changed
    return None


def differences(
    old: Any, new: Any, path: Path = (), parts: Callable[[Any, Any, Path], Parts] = in_place
) -> Iterator[Difference]:
    """`parts` says which part of one value stands for which of the other."""
    if (pairs := parts(old, new, path)) is not None:
        for step, one, other in pairs:
            yield from differences(one, other, (*path, step), parts)
    elif not same(old, new):
        yield Difference(path, old, new)


def shared_start(one: str, other: str) -> int:
    """How many characters two texts have in common before they part."""
    return sum(takewhile(bool, map(str.__eq__, one, other)))
