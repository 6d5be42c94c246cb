"""A case's page: its contract as the TOML of a case file, what it inherits, and its latest results."""

from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Row
from starlette.responses import Response

from relive.data.errors import SuiteError
from relive.server.errors import Conflict
from relive.server.store import datasets as store
from relive.server.store.masking import masked
from relive.server.store.projects import Project
from relive.server.store.runs import run_items_query
from relive.server.store.schema import run_items
from relive.server.store.sessions import find_session
from relive.server.web import contracts
from relive.server.web.addresses import Fields, url
from relive.server.web.contracts import CONTRACT, defaults_of, strict_task
from relive.server.web.editor import apply_edit, open_editor
from relive.server.web.inherited import inherited_by
from relive.server.web.visit import Visit, redirect
from relive.suites import task_keys
from relive.suites.keys import read_case_keys

_RUNS_SHOWN = 20


def show(visit: Visit, refusal: SuiteError | Conflict | None = None) -> Response:
    connection, project = visit.connection, visit.project
    item = store.get_item(connection, project, visit.query["id"])
    task, inherited = strict_task(connection, project, item), None
    editor = open_editor(
        item.text, lambda: task_keys.task_table(task, CONTRACT), CONTRACT, visit.form, refusal
    )
    with suppress(SuiteError):
        defaults = defaults_of(store.get_dataset(connection, project, item.dataset_name))
        inherited = inherited_by(task_keys.task_table(task, CONTRACT), defaults)
    history = run_items_query(project).where(run_items.c.item == item.pk).order_by(run_items.c.run.desc())
    return visit.page(
        "case.html",
        status=editor.status,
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
        visit.write(lambda connection: _save(connection, visit.project, item, visit.form))
    except (SuiteError, Conflict) as error:
        with visit.again() as again:
            return show(again, error)
    return redirect(url("/case", id=item.id, done="saved"))


def _save(connection: Connection, project: Project, seen: Row[Any], form: Fields) -> None:
    dataset = store.hold_set(connection, project, seen.dataset_name)
    item = store.get_item(connection, project, seen.id)
    task, defaults = strict_task(connection, project, item), defaults_of(dataset)
    table, text = apply_edit(form, item.text, task_keys.task_table(task, CONTRACT), CONTRACT, _checked)
    recording = contracts.recording_of(connection, project, task)
    contracts.refuse_problems(contracts.problems_of(connection, project, defaults, table, recording))
    table = {"name": task.name, **table}
    if (
        dataset
        and table["name"] != task.name
        and (twin := contracts.items_by_name(connection, project, dataset).get(table["name"]))
    ):
        raise contracts.name_taken(twin)
    kept = task_keys.kept_keys(item.metadata)
    new = store.as_new(item, **contracts.item_fields(table, kept))
    store.save_item(connection, project, new, text=masked(project, text))


def _checked(table: dict[str, Any]) -> dict[str, Any]:
    read_case_keys(table, CONTRACT)
    task_keys.refuse_secrets(table, CONTRACT)
    return table


def archive(visit: Visit) -> Response:
    """Take a case out of its set's runs, or put it back. Its results are kept."""
    item = store.get_item(visit.connection, visit.project, visit.query["id"])
    change = store.NewItem(
        item.dataset_name, item.id, status=store.ACTIVE if visit.form["restore"] else store.ARCHIVED
    )
    visit.write(lambda connection: store.save_item(connection, visit.project, change))
    return redirect(url("/case", id=item.id, done="restored" if visit.form["restore"] else None))
