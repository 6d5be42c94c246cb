"""What a case takes from its set, and what it sets otherwise, as the pages show it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import UNSET

from relive.suites.inheriting import ADDABLE, entries, without
from relive.suites.keys import merge
from relive.suites.sync.merging import keys_of, mark, parts_of
from relive.values.display import show


class Inherited(NamedTuple):
    """Each entry is a setting's path and the set's value."""

    rules: list[tuple[str, str]]
    tools: list[tuple[str, str]]
    overridden: list[tuple[str, str]]
    """Of a list, only the entries that the case leaves out."""


def inherited_by(table: Mapping[str, Any], defaults: Mapping[str, Any]) -> Inherited:
    found, effective = Inherited([], [], []), parts_of(merge(defaults, table))
    for path, value in parts_of(defaults).items():
        if not keys_of(path)[-1]:
            continue
        if path in ADDABLE and path in table:
            lost = without(entries(defaults, path), entries(effective, path))
            is_kept, value = not lost, lost or value
        else:
            is_kept = mark(effective.get(path, UNSET)) == mark(value)
        kept = found.tools if len(keys_of(path)) > 1 else found.rules
        (kept if is_kept else found.overridden).append((path, show(value, 2000)))
    return found
