"""A case's list that adds to its suite's. The case holds only its own entries, and names the key."""

from collections.abc import Mapping
from typing import Any

from relive.data.settings import CaseKeys
from relive.values.keys import value_key

ADDS = "adds_to_defaults"
# `also` is spelled in one way in a folder and in another in a set, and `tools` are merged anyway.
ADDABLE = [
    key
    for key in CaseKeys.__struct_fields__
    if isinstance(getattr(CaseKeys(), key), list | dict) and key not in ("also", "tools", ADDS)
]

Table = Mapping[str, Any]


def entries(table: Table, key: str) -> list[Any]:
    """Of a table such as `min_scores`, the pairs."""
    value = table.get(key, [])
    if isinstance(value, Mapping):
        return [[name, each] for name, each in value.items()]
    return list(value) if isinstance(value, list | tuple) else [value]


def without(listed: list[Any], others: list[Any]) -> list[Any]:
    known = set(map(value_key, others))
    return [entry for entry in listed if value_key(entry) not in known]


def inherited_entries(defaults: Table, table: Table) -> dict[str, list[Any]] | None:
    """For each key that the case adds to, the entries that only the suite has. None if it names none."""
    names = table.get(ADDS)
    # Other names are left for `read_case_keys` to refuse.
    if not isinstance(names, list | tuple) or any(name not in ADDABLE for name in names):
        return None
    inherited = {}
    for key in names:
        own, shared = table.get(key), entries(defaults, key) if key in table else []
        if isinstance(own, Mapping):
            shared = [pair for pair in shared if isinstance(defaults[key], Mapping) and pair[0] not in own]
        inherited[key] = without(shared, entries(table, key))
    return inherited


def with_inherited(defaults: Table, table: Table) -> dict[str, Any]:
    """The case's table with each of its lists whole."""
    if (inherited := inherited_entries(defaults, table)) is None:
        return dict(table)
    whole = {key: value for key, value in table.items() if key != ADDS}
    for key in inherited.keys() & whole.keys():
        whole[key] = _like(whole[key], inherited[key] + entries(table, key))
    return whole


def without_inherited(whole: Table, inherited: Table) -> dict[str, Any]:
    """The reverse. A list that has lost an inherited entry since then replaces the suite's."""
    names = [key for key in inherited if not without(entries(inherited, key), entries(whole, key))]
    own = {
        key: _like(value, without(entries(whole, key), entries(inherited, key))) if key in names else value
        for key, value in whole.items()
    }
    return own | ({ADDS: names} if names else {})


def _like(value: Any, listed: list[Any]) -> Any:
    return dict(listed) if isinstance(value, Mapping) else listed
