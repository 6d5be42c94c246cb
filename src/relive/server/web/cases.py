"""A case's page: its contract as the TOML of a case file, what it inherits, and its latest results."""

from contextlib import suppress
from functools import partial
from typing import Any

from starlette.responses import Response

from relive.data.errors import SuiteError
from relive.data.settings import Task
from relive.server.errors import Conflict
from relive.server.store import contracts
from relive.server.store import scenario_sets as store
from relive.server.store.contracts import CONTRACT, defaults_of, strict_task
from relive.server.store.masking import masked
from relive.server.store.runs import run_items_query
from relive.server.store.schema import run_items
from relive.server.store.sessions import find_session
from relive.server.store.set_edit import SetEdit
from relive.server.web.addresses import Fields
from relive.server.web.editor import apply_edit, open_editor
from relive.server.web.inherited import inherited_by
from relive.server.web.visit import Visit
from relive.suites import task_keys
from relive.suites.keys import merge, read_case_keys

_RUNS_SHOWN = 20


def show(visit: Visit, refusal: SuiteError | Conflict | None = None, not_restored: str = "") -> Response:
    connection, project = visit.connection, visit.project
    item = store.get_item(connection, project, visit.query["id"])
    task, inherited = strict_task(connection, project, item), None
    editor = open_editor(item.text, lambda: _table_of(task), CONTRACT, visit.form, refusal)
    with suppress(SuiteError):
        defaults = defaults_of(store.get_set(connection, project, item.set_name))
        inherited = inherited_by(task_keys.task_table(task, CONTRACT), defaults)
    history = run_items_query(project).where(run_items.c.item == item.pk).order_by(run_items.c.run.desc())
    return visit.page(
        "case.html",
        status=400 if not_restored else editor.status,
        not_restored=not_restored,
        item=item,
        task=task,
        editor=editor,
        inherited=inherited,
        has_session=find_session(connection, project, task.source_session_id) is not None,
        history=connection.execute(history.limit(_RUNS_SHOWN)).all(),
    )


def save(visit: Visit) -> Response:
    item = store.get_item(visit.connection, visit.project, visit.query["id"])
    try:
        visit.edit_set(item.set_name, partial(_save, item.id, visit.form))
    except (SuiteError, Conflict) as error:
        return show(visit, error)
    return visit.report("/case", id=item.id, done="saved")


def _save(item_id: str, form: Fields, edit: SetEdit) -> None:
    connection, project = edit.connection, edit.project
    item = store.get_item(connection, project, item_id)
    task = strict_task(connection, project, item)
    table, text = apply_edit(form, item.text, _table_of(task), CONTRACT, _checked)
    name = table.setdefault("name", task.name)
    if name != task.name and (
        twin := contracts.items_by_name(connection, project, edit.scenario_set).get(name)
    ):
        raise contracts.name_taken(twin)
    fields = contracts.item_fields(table, task_keys.kept_keys(item.metadata))
    edit.save_item(store.as_new(item, **fields), text=masked(project, text))


def _table_of(task: Task) -> dict[str, Any]:
    """With its name, so that two people who change that clash as they would over any key."""
    return {"name": task.name, **task_keys.task_table(task, CONTRACT)}


def _checked(table: dict[str, Any]) -> dict[str, Any]:
    read_case_keys(merge({}, table), CONTRACT)
    task_keys.refuse_secrets(table, CONTRACT)
    return table


def archive(visit: Visit) -> Response:
    """Take a case out of its set's runs, or put it back. Its results are kept."""
    item, restores = store.get_item(visit.connection, visit.project, visit.query["id"]), visit.form["restore"]
    change = store.ItemFields(item.id, status=store.ACTIVE if restores else store.ARCHIVED)
    try:
        visit.edit_set(item.set_name, lambda edit: edit.save_item(change), is_by_hand=False)
    except SuiteError as error:
        return show(visit, not_restored=f"Not restored. {error}")
    return visit.report("/case", id=item.id, done="restored" if restores else None)
