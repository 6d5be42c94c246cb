"""A context as a recording holds it: its plain fields, the changes to them, and how two contexts differ.

An object is a table with its class under `CLASS_KEY`. A field that was left out is `Opaque`.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET, Struct

from relive.data.recording import CARRIED_KEY, CHANGES_KEY, CLASS_KEY, CONTEXT_KEY, Observation
from relive.values.diff import ABSENT, Difference, Parts, differences
from relive.values.keys import same, value_key
from relive.values.paths import Path, field_of, leaves, parse, places, replaced, without
from relive.values.plain import Opaque

Fields = dict[Any, Any]
CONTEXT = "context"
"""How a path into the context starts, in a finding and under `ignore`."""
VALUE = "value"
"""The one field of a context that has none of its own, such as a user's id or a client."""
_MARKS = (CLASS_KEY, CARRIED_KEY)
_SHORTEST_TELLING = 2


class FieldChange(NamedTuple):
    path: Path
    value: Any
    """`ABSENT` if the field was removed."""
    is_appended: bool = False
    """The path ends in the position that the item got in its list."""

    @property
    def field(self) -> Path:
        return self.path[:-1] if self.is_appended else self.path


class _StoredChange(Struct, forbid_unknown_fields=True):
    """A value stands under its own name, since that may be what has it masked."""

    at: list[Any] = []
    set: dict[Any, Any] = {}
    append: dict[int, Any] = {}
    remove: Any = UNSET


def context_of(observation: Observation) -> Fields | None:
    fields = observation.metadata.get(CONTEXT_KEY)
    return fields if type(fields) is dict else None


def changes_of(observation: Observation) -> list[FieldChange] | None:
    """None if they are damaged."""
    changes = []
    try:
        for each in msgspec.convert(
            observation.metadata.get(CHANGES_KEY, []), list[_StoredChange], str_keys=True
        ):
            changes += [FieldChange((*each.at, key), value) for key, value in each.set.items()]
            changes += [FieldChange((*each.at, at), item, True) for at, item in each.append.items()]
            changes += [] if each.remove is UNSET else [FieldChange((*each.at, each.remove), ABSENT)]
        hash(tuple(each.path for each in changes))
    except (msgspec.ValidationError, TypeError):
        return None
    return changes


def as_metadata(fields: Fields | None, changes: Iterable[FieldChange]) -> dict[str, Any]:
    stored = [*map(_stored, changes)]
    return {} if fields is None else {CONTEXT_KEY: fields} | ({CHANGES_KEY: stored} if stored else {})


def _stored(change: FieldChange) -> dict[str, Any]:
    *at, key = change.path
    place = {"at": at} if at else {}
    if change.is_appended:
        return {**place, "append": {str(key): change.value}}
    return {**place, "remove": key} if change.value is ABSENT else {**place, "set": {key: change.value}}


def unmarked(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if name not in _MARKS}


def as_shown(value: Any) -> Any:
    if type(value) is dict:
        return {name: as_shown(item) for name, item in unmarked(value).items()}
    return [*map(as_shown, value)] if type(value) is list else value


def carried_paths(fields: Fields) -> list[Path]:
    """The places that hold what the tools of another session left there."""
    listed = fields.get(CARRIED_KEY)
    paths = [tuple(each) for each in listed if type(each) is list] if type(listed) is list else []
    return [path for path in paths if path and not {dict, list, set} & {*map(type, path)}]


def field_changes(before: Any, after: Any, path: Path = ()) -> Iterator[FieldChange]:
    if type(before) is type(after) is dict and before.get(CLASS_KEY) == after.get(CLASS_KEY):
        for key in unmarked({**before, **after}):
            if (old := before.get(key, ABSENT)) != (new := after.get(key, ABSENT)):
                yield from field_changes(old, new, (*path, key))
    elif type(before) is type(after) is list and len(before) == len(after):
        for at, pair in enumerate(zip(before, after, strict=True)):
            yield from field_changes(*pair, (*path, at))
    elif type(before) is type(after) is list and same(before, after[: len(before)]):
        yield from (FieldChange((*path, at), after[at], True) for at in range(len(before), len(after)))
    elif not same(before, after):
        yield FieldChange(path, after)


def with_changes(fields: Fields, changes: Iterable[FieldChange]) -> Fields:
    """A removed field stays, as `ABSENT`."""
    for change in changes:
        old = value_at(fields, change.path[:-1])
        if type(old) is dict:
            fields = replaced(fields, {change.path[:-1]: old | {change.path[-1]: change.value}})
        elif type(old) is list and change.is_appended:
            fields = replaced(fields, {change.field: [*old, change.value]})
        elif value_at(fields, change.path) is not ABSENT:
            fields = replaced(fields, {change.path: change.value})
    return fields


def value_at(value: Any, path: Path) -> Any:
    for step in path:
        is_item = type(value) is list and type(step) is int and 0 <= step < len(value)
        value = value[step] if is_item else value.get(step, ABSENT) if type(value) is dict else ABSENT
    return value


def ignored_paths(ignore: Iterable[str]) -> list[tuple[str, ...]]:
    """Those of a tool's `ignore` that lead into its context, from there on."""
    return [path[1:] or ("*",) for path in map(parse, ignore) if path[0] == CONTEXT]


def is_ignored(path: Path, ignored: Iterable[tuple[str, ...]]) -> bool:
    value: Any = None
    for step in reversed(path):
        value = [value] if type(step) is int else {step: value}
    return any(any(places(value, each)) for each in ignored)


def context_differences(recorded: Fields, today: Fields, ignored: list[tuple[str, ...]]) -> list[Difference]:
    """A field that either side left out is not compared."""
    if any(len(each) == 1 and type(each.get(VALUE)) is Opaque for each in (recorded, today)):
        return []
    for path in ignored:
        recorded, today = without(recorded, path), without(today, path)
    return [each for each in differences(recorded, today, parts=_parts) if not is_ignored(each.path, ignored)]


def _parts(old: Any, new: Any, path: Path) -> Parts:
    if type(old) is Opaque or type(new) is Opaque:
        return []
    if type(old) is type(new) is dict:
        # Only a whole table shows which masked key stands for which real one.
        if path and any("[REDACTED-" in str(key) for key in old):
            return None
        return [(key, old.get(key, ABSENT), new.get(key, ABSENT)) for key in unmarked({**old, **new})]
    if isinstance(old, list | tuple) and isinstance(new, list | tuple) and len(old) == len(new):
        return [(at, *pair) for at, pair in enumerate(zip(old, new, strict=True))]
    return None


def is_repeated(difference: Difference, said: Any, arguments: Any, *, surely: bool = True) -> bool:
    """Whether `said` has a value that only the recorded context held, and that no argument gave.

    A lone digit may be there by chance, and counts only if it need not be `surely` so.
    """
    others = {value_key(value) for _, value in leaves([as_shown(difference.new), arguments])}
    told = [(field_of(path)[-1:], value) for path, value in leaves(said, opening=True)]
    text = "\n".join(str(value) for _, value in told)
    for path, value in leaves(as_shown(difference.old)):
        if value is ABSENT or value_key(value) in others:
            continue
        name = field_of(difference.path + path)[-1:]
        if any(name == field and same(value, each) for field, each in told):
            return True
        word = "" if value is None or type(value) is bool else str(value).strip().removesuffix(".0")
        alone = rf"(?i)(?<!\w)(?<!\d[.,]){re.escape(word)}(?!\w|[.,]0*[1-9])"
        if len(word) >= (_SHORTEST_TELLING if surely else 1) and re.search(alone, text):
            return True
    return False
