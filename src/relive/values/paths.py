"""Places inside a value: finding the ones that differ, and leaving some out."""

from collections.abc import Iterator, Mapping, Sequence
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


def places(value: Any, path: Sequence[str], at: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each place that a path reaches, with the value there. Paths are read as in `without`."""
    if not path:
        yield at, value
    elif isinstance(value, dict):
        for key, item in value.items():
            if path[0] in ("*", key):
                yield from places(item, path[1:], (*at, key))
    elif isinstance(value, list | tuple):
        is_name = path[0] != "*" and not path[0].isdigit()
        for index, item in enumerate(value):
            if is_name or path[0] in ("*", str(index)):
                yield from places(item, path if is_name else path[1:], (*at, index))


def replaced(value: Any, new: Mapping[Path, Any]) -> Any:
    """A copy with new values at some places. What is not on the way to one is shared."""
    if () in new:
        return new[()]
    below: dict[Any, dict[Path, Any]] = {}
    for path, item in new.items():
        below.setdefault(path[0], {})[path[1:]] = item
    if not below:
        return value
    copy: Any = dict(value) if isinstance(value, dict) else list(value)
    for step, inner in below.items():
        copy[step] = replaced(copy[step], inner)
    return tuple(copy) if isinstance(value, tuple) else copy
