"""Adding sessions to a scenario set as new cases. Every page that does so calls `add_cases`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct

from relive.authoring.case_file import EXEMPTION
from relive.authoring.proposer import Proposer
from relive.data.errors import SuiteError
from relive.remote.uploads import digest
from relive.rules.rule import Table
from relive.server.store import contracts
from relive.server.store import scenario_sets as store
from relive.server.store.contracts import CONTRACT
from relive.server.store.masking import masked
from relive.server.store.set_edit import SetEdit
from relive.server.web.set_settings import save_settings
from relive.server.web.visit import Visit
from relive.suites import task_keys
from relive.suites.keys import merge
from relive.suites.suite_file import Place, rewritten
from relive.suites.sync.merging import differences, keys_of, parts_of
from relive.values.tagged import to_json


class NewCase(Struct):
    name: str
    session_id: str
    table: Table
    exemptions: Table
    """What switches off the set's rules that the session breaks."""
    typed: str = ""
    """TOML whose comments are to stay."""
    evidence: Mapping[Place, str] = {}


def add_cases(
    visit: Visit, set_name: str, cases: Sequence[NewCase], proposer: Proposer
) -> tuple[list[str], int]:
    """Add all of them or raise. The set is made if need be, and gains the new tools.

    Returns their ids, and how many are new: adding the very same case again changes nothing.
    """
    if not (set_name and all(case.name for case in cases)):
        raise SuiteError("the scenario set and the case each need a name")
    return visit.edit_set(set_name, partial(_add, cases, proposer))


def _add(cases: Sequence[NewCase], proposer: Proposer, edit: SetEdit) -> tuple[list[str], int]:
    connection, project = edit.connection, edit.project
    old = contracts.defaults_of(edit.found or edit.save_set(store.NewDataset(edit.name)))
    if differences(parts_of(old), parts_of(defaults := proposer.onto(old))):
        save_settings(edit, defaults)
    taken, ids = contracts.items_by_name(connection, project, edit.scenario_set), []
    count = len(taken)
    for case in cases:
        table = _table(case, defaults)
        task_keys.refuse_secrets(table, CONTRACT)
        fields = contracts.item_fields(table, {task_keys.SESSION: case.session_id})
        if (item := taken.get(table["name"])) is None:
            item_id = f"case-{digest(edit.name, table['name'])}"
            # A case that was renamed keeps its id.
            is_free = store.find_item(connection, project, item_id) is None
            new = store.ItemFields(item_id if is_free else None, **fields)
            item = taken[table["name"]] = edit.save_item(new, text=masked(project, _text(case, table)))
        elif item.status != store.ACTIVE or to_json(fields) != to_json({k: getattr(item, k) for k in fields}):
            raise contracts.name_taken(item)
        ids.append(item.id)
    return ids, len(taken) - count


def _table(case: NewCase, defaults: Table) -> Table:
    table = merge({"name": case.name, **case.table}, case.exemptions)
    # A set that checks the writes already, perhaps by a sandbox's state, goes on deciding how.
    if table.get("effects") == "same" and defaults.get("effects", "any") != "any" and not table.get("bad"):
        del table["effects"]
    return table


def _text(case: NewCase, table: Table) -> str:
    comments = {tuple(keys_of(path)): EXEMPTION for path in parts_of(case.exemptions)}
    with suppress(SuiteError):
        return rewritten(case.typed, table, CONTRACT, {**case.evidence, **comments})
    return case.typed
