"""Places inside a value: walking them, changing them and leaving some out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from relive.values.decoding import opened

Path = tuple[Any, ...]
_HOLDERS = (dict, list, tuple, set, frozenset)


def walk(value: Any, *, opening: bool = False) -> Iterator[tuple[Path, Any]]:
    """A value and all that is in it, in order, each with its place. `opening` looks into JSON texts too."""
    pending: list[tuple[Path, Any]] = [((), value)]
    while pending:
        path, value = pending.pop()
        value = opened(value) if opening else value
        yield path, value
        if isinstance(value, _HOLDERS):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            pending += [((*path, step), item) for step, item in items][::-1]


def leaves(value: Any, *, opening: bool = False) -> Iterator[tuple[Path, Any]]:
    """The single values of `walk`."""
    return (each for each in walk(value, opening=opening) if not isinstance(each[1], _HOLDERS))


def mapped(value: Any, change: Callable[[Path, Any], Any], path: Path = ()) -> Any:
    """A copy in which each single value is what `change` makes of it."""
    if isinstance(value, dict):
        return {key: mapped(item, change, (*path, key)) for key, item in value.items()}
    if isinstance(value, _HOLDERS):
        return type(value)(mapped(item, change, (*path, index)) for index, item in enumerate(value))
    return change(path, value)


def field_of(path: Path) -> tuple[str, ...]:
    """A place without its positions in lists, as settings name it."""
    return tuple(str(step) for step in path if type(step) is not int)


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
