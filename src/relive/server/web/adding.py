"""Adding sessions to a scenario set as new cases. Every page that does so calls `add_cases`."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection

from relive.data.errors import SuiteError
from relive.formats.recording import Recording
from relive.remote.uploads import digest
from relive.server.store import datasets as store
from relive.server.store.codec import check_id
from relive.server.store.inheriting import LISTS, entries, without
from relive.server.store.masking import masked
from relive.server.store.projects import Project
from relive.server.web import contracts
from relive.server.web.contracts import CONTRACT
from relive.server.web.set_settings import save_settings
from relive.suites import task_keys
from relive.suites.sync.merging import differences, parts_of
from relive.values.tagged import to_json

Tools = Mapping[str, Mapping[str, Any]]


class NewCase(Struct):
    name: str
    session_id: str
    recording: Recording
    table: dict[str, Any]
    """The keys of a case file. Its lists add to the set's, but for an empty one, which switches that off."""
    comments: str = ""


def add_cases(
    connection: Connection,
    project: Project,
    set_name: str,
    cases: Sequence[NewCase],
    proposed: Tools,
    writes: Mapping[str, bool] | None = None,
) -> list[str]:
    """Add all of them or raise, and return their ids. Call it in a write; the set is made if need be.

    Tool settings go to the set: `proposed` where it has none, and the user's choice of `writes` anyway.
    Adding the very same case again changes nothing.
    """
    if not (set_name and all(case.name for case in cases)):
        raise SuiteError("the scenario set and the case each need a name")
    check_id("the set's name", set_name)
    dataset = store.hold_set(connection, project, set_name)
    dataset = dataset or store.save_dataset(connection, project, store.NewDataset(set_name))
    old = contracts.defaults_of(dataset)
    defaults = {**old, "tools": with_tools(old.get("tools", {}), proposed, writes or {})}
    if differences(parts_of(old), parts_of(defaults)):
        save_settings(connection, project, dataset, defaults)
    taken, ids = contracts.items_by_name(connection, project, dataset), []
    for case in cases:
        table = {"name": case.name, **_on_top(defaults, case.table)}
        contracts.refuse_problems(contracts.problems_of(connection, project, defaults, table, case.recording))
        task_keys.refuse_secrets(table, CONTRACT)
        fields = contracts.item_fields(table, {task_keys.SESSION: case.session_id})
        if (item := taken.get(table["name"])) is None:
            item_id = f"case-{digest(set_name, table['name'])}"
            # A case that was renamed keeps its id.
            is_free = store.find_item(connection, project, item_id) is None
            new = store.NewItem(set_name, item_id if is_free else store.new_id(), **fields)
            item = store.save_item(
                connection, project, new, from_form=True, text=masked(project, case.comments)
            )
            taken[table["name"]] = item
        elif item.status != store.ACTIVE or to_json(fields) != to_json({k: getattr(item, k) for k in fields}):
            raise contracts.name_taken(item)
        ids.append(item.id)
    return ids


def with_tools(held: Tools, proposed: Tools, writes: Mapping[str, bool]) -> dict[str, dict[str, Any]]:
    """A tool that the set knows gains only `writes`: any other setting may have been deleted on purpose."""
    tools = {name: dict(settings) for name, settings in held.items()}
    for name, settings in proposed.items():
        if name not in tools:
            tools[name] = dict(settings)
        elif "writes" not in tools[name]:
            tools[name] |= {key: settings[key] for key in ("writes", "guessed") if key in settings}
    for name, choice in writes.items():
        # The choice is for every call of the tool.
        kept = {
            key: each for key, each in tools.get(name, {}).items() if key not in ("guessed", "sql", "shell")
        }
        tools[name] = kept | {"writes": choice}
    return tools


def _on_top(defaults: Mapping[str, Any], table: Mapping[str, Any]) -> dict[str, Any]:
    """The case's own table. It repeats the set's entries only in a list that it adds to."""
    own = dict(table)
    for key in LISTS:
        if table.get(key):
            shared = entries(defaults, key)
            if added := without(entries(table, key), shared):
                own[key] = shared + added
            else:
                del own[key]
    if own.get("min_scores"):
        own["min_scores"] = {**defaults.get("min_scores", {}), **own["min_scores"]}
    # A set that checks the writes already, perhaps by a sandbox's state, goes on deciding how.
    if own.get("effects") == "same" and defaults.get("effects", "any") != "any" and not own.get("bad"):
        del own["effects"]
    return own
