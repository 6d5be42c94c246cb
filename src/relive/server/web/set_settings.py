"""A set's settings, as the TOML of `suite.toml`."""

from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import Any

from starlette.responses import Response

from relive.data.errors import SuiteError
from relive.server.errors import Conflict
from relive.server.store import scenario_sets as store
from relive.server.store.contracts import CONTRACT, SETTINGS, defaults_of, readable_defaults, strict_task
from relive.server.store.masking import masked
from relive.server.store.schema import items
from relive.server.store.set_edit import SetEdit
from relive.server.web.addresses import Fields
from relive.server.web.editor import apply_edit, open_editor
from relive.server.web.inherited import inherited_by
from relive.server.web.visit import Visit
from relive.suites import task_keys
from relive.suites.keys import read_suite_table
from relive.values.tagged import from_json


def show(visit: Visit, refusal: SuiteError | Conflict | None = None) -> Response:
    scenario_set = store.get_set(visit.connection, visit.project, visit.query["name"])
    editor = open_editor(scenario_set.text, lambda: defaults_of(scenario_set), SETTINGS, visit.form, refusal)
    overriding = defaultdict(list)
    defaults = readable_defaults(scenario_set) or {}
    for item in visit.connection.execute(
        store.items_query(visit.project, scenario_set).order_by(items.c.pk)
    ).all():
        task = strict_task(visit.connection, visit.project, item)
        with suppress(SuiteError):
            for path, _ in inherited_by(task_keys.task_table(task, CONTRACT), defaults).overridden:
                overriding[path].append(task)
    return visit.page(
        "set_settings.html",
        status=editor.status,
        scenario_set=scenario_set,
        editor=editor,
        overriding=overriding,
    )


def save(visit: Visit) -> Response:
    name = visit.query["name"]
    try:
        visit.edit_set(name, partial(_save, visit.form))
    except (SuiteError, Conflict) as error:
        return show(visit, error)
    return visit.report("/set/settings", name=name, done="saved")


def _save(form: Fields, edit: SetEdit) -> None:
    new, text = apply_edit(form, edit.scenario_set.text, defaults_of(edit.scenario_set), SETTINGS, _checked)
    save_settings(edit, new, text=masked(edit.project, text))


def save_settings(edit: SetEdit, table: dict[str, Any], **columns: Any) -> None:
    metadata = task_keys.kept_keys(edit.scenario_set.metadata) | from_json(task_keys.to_metadata(table))
    edit.save_set(store.NewDataset(edit.name, metadata=metadata), **columns)


def _checked(table: dict[str, Any]) -> dict[str, Any]:
    table = read_suite_table(table, SETTINGS)
    task_keys.refuse_secrets(table, SETTINGS)
    return table
