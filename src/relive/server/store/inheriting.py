"""What a case that the form made takes from its set, also after the set has changed.

A case's list replaces the set's, so a case that adds a rule has to repeat the set's rules. That copy must
not hide a later change of the set.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sqlalchemy import Row

from relive.data.errors import SuiteError
from relive.data.settings import Task
from relive.suites import task_keys
from relive.suites.sync.merging import Parts, differences, mark, parts_of, table_of
from relive.values.tagged import from_json, to_json

LISTS = ("expect_tools", "must_not_call", "says", "never_says", "judge", "redact", "also")
"""The keys whose entries add up."""


def entries(table: Mapping[str, Any], key: str) -> list[Any]:
    value = table.get(key, [])
    return list(value) if isinstance(value, list | tuple) else [value]


def without(listed: list[Any], others: list[Any]) -> list[Any]:
    known = set(map(mark, others))
    return [entry for entry in listed if mark(entry) not in known]


def inherit(before: Row[Any], after: Row[Any], items: Iterable[Row[Any]]) -> Iterator[tuple[Row[Any], Any]]:
    """Those of the items that a change of their set changes too, each with its new metadata."""
    try:
        old, new = (task_keys.set_defaults(to_json(each.metadata), "") for each in (before, after))
    except SuiteError:
        return
    for item in items:
        try:
            own = _own_parts(item.metadata)
        except SuiteError:
            continue
        parts = following(own, item, old, new)
        if differences(own, parts):
            keys = from_json(task_keys.to_metadata(table_of(parts)))
            yield item, task_keys.kept_keys(item.metadata) | {"name": item.metadata.get("name")} | keys


def following(own: Parts, item: Row[Any], old: Mapping[str, Any], new: Mapping[str, Any]) -> Parts:
    """The item's own parts, once the settings of its set have gone from `old` to `new`."""
    if not item.from_form:
        return own
    parts = dict(own)
    for path in differences(parts_of(old), parts_of(new)):
        if path in LISTS and own.get(path) and not without(entries(old, path), entries(own, path)):
            added = without(entries(own, path), entries(old, path))
            parts[path] = entries(new, path) + without(added, entries(new, path))
    return parts


def _own_parts(metadata: Any) -> Parts:
    return parts_of(task_keys.task_table(Task("", "", metadata=to_json(metadata)), ""))
