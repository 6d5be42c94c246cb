"""Places inside a value: finding the ones that differ, and leaving some out."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from relive.values.keys import same

ABSENT: Any = object()
Path = tuple[Any, ...]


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


def spell(path: Path) -> str:
    return "".join(f"[{step}]" if type(step) is int else f".{step}" for step in path).removeprefix(".")


def parse(text: str) -> tuple[str, ...]:
    """Read `meta.nonce`, `items[0].id` or `items.*.id`."""
    return tuple(text.replace("[", ".").replace("]", "").split("."))


def without(value: Any, path: Sequence[str]) -> Any:
    """A value less one path. `*` is any key or position, and a name reaches into each item of a list."""
    step, rest = path[0], path[1:]
    if isinstance(value, dict):
        kept = {}
        for key, item in value.items():
            if step not in ("*", key):
                kept[key] = item
            elif rest:
                inner = without(item, rest)
                # A table that held only ignored fields equals no table.
                if inner != {}:
                    kept[key] = inner
        return kept
    if isinstance(value, list | tuple):
        if step != "*" and not step.isdigit():
            return [without(item, path) for item in value]
        return [
            item if step not in ("*", str(index)) else without(item, rest) if rest else None
            for index, item in enumerate(value)
        ]
    return value
