"""Tables and lists that a span's attributes hold under dotted keys."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

from relive.values.decoding import table


def unflatten(flat: dict[str, Any]) -> Any:
    """`{"0.message.role": "user"}` as `[{"message": {"role": "user"}}]`."""
    tree: dict[Any, Any] = {}
    numbered: dict[int, tuple[dict[Any, Any], Any]] = {}
    holder: dict[Any, Any] = {"": tree}
    for key, value in flat.items():
        parent, name, node = holder, "", tree
        *steps, last = _steps(key)
        for step in steps:
            if type(step) is int:
                numbered.setdefault(id(node), (parent, name))
            child = node.get(step)
            if type(child) is not dict:
                child = node[step] = {}
            parent, name, node = node, step, child
        if type(last) is int:
            numbered.setdefault(id(node), (parent, name))
        node.setdefault(last, value)
    for parent, name in reversed(numbered.values()):
        node = parent[name]
        if all(type(step) is int for step in node):
            parent[name] = [node[step] for step in sorted(node)]
        else:
            parent[name] = {str(step): child for step, child in node.items()}
    return holder[""]


@lru_cache(maxsize=8192)
def _steps(key: str) -> tuple[Any, ...]:
    return tuple(int(step) if step.isdecimal() and len(step) < 9 else step for step in key.split(".", 20))


def numbered_entries(flat: dict[str, Any]) -> list[dict[str, Any]]:
    """Flattened messages. Most of their fields do not nest, so this is faster than `unflatten`."""
    entries: dict[int, dict[str, Any]] = defaultdict(dict)
    nesting = set()
    for key, value in flat.items():
        number, field, nests = _entry_of(key)
        entries[number][field] = value
        if nests:
            nesting.add(number)
    return [table(unflatten(entries[at])) if at in nesting else entries[at] for at in sorted(entries)]


@lru_cache(maxsize=8192)
def _entry_of(key: str) -> tuple[int, str, bool]:
    number, _, field = key.partition(".")
    field = field.removeprefix("message.")
    return int(number) if number.isdecimal() else 0, field, "." in field
