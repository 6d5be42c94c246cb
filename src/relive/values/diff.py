"""How two values differ."""

from collections.abc import Iterator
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


def differences(old: Any, new: Any, path: Path = ()) -> Iterator[Difference]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from differences(old.get(key, ABSENT), new.get(key, ABSENT), (*path, key))
    elif isinstance(old, list | tuple) and isinstance(new, list | tuple) and len(old) == len(new):
        inner = [
            difference
            for index, pair in enumerate(zip(old, new, strict=True))
            for difference in differences(*pair, (*path, index))
        ]
        if len(inner) > 1 and all(len(difference.path) == len(path) + 1 for difference in inner):
            yield Difference(path, old, new)
        else:
            yield from inner
    elif not same(old, new):
        yield Difference(path, old, new)
