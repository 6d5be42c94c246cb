"""Reading and editing a case's contract and a set's settings, as the TOML that a suite folder would hold."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import Row
from starlette.responses import Response

from relive.cases import task_keys
from relive.cases.folder import parse_toml
from relive.cases.keys import merge, read_case_keys, read_suite_table
from relive.cases.suite_file import toml_bytes
from relive.model.errors import SuiteError
from relive.model.settings import Task
from relive.server.store import datasets as store
from relive.server.store.runs import run_items_query
from relive.server.store.schema import run_items
from relive.server.store.tasks import tasks_of
from relive.server.web.addresses import url
from relive.server.web.visit import Pages, Visit, redirect
from relive.values.tagged import from_json, to_json

CONTRACT = "the contract"
_SETTINGS = "the set's settings"
_LINKS = (task_keys.SESSION, task_keys.TRACE, task_keys.FILE_NAME)
_RUNS_SHOWN = 20


def defaults_of(dataset: Row[Any] | None) -> dict[str, Any]:
    return task_keys.set_defaults(to_json(dataset.metadata) if dataset else None, _SETTINGS)


def task_of(visit: Visit, item: Row[Any]) -> Task:
    """As a client gets it, in strict JSON."""
    (task,) = tasks_of(visit.connection, visit.project, [item])
    metadata = {key: to_json(value) for key, value in _named(task.metadata).items()}
    metadata[task_keys.SESSION] = task_keys.link(task.metadata, task_keys.SESSION)
    return Task(task.id, task.name, to_json(task.prompt), to_json(task.expected_output), metadata)


def _named(metadata: Any) -> dict[str, Any]:
    """The entries whose keys are text. The API stores any value."""
    entries = metadata.items() if isinstance(metadata, dict) else ()
    return {key: value for key, value in entries if isinstance(key, str)}


def new_item(set_name: str, item_id: str, table: dict[str, Any]) -> store.NewItem:
    fields = from_json(task_keys.to_item(table))
    return store.NewItem(set_name, item_id, fields["input"], fields["expectedOutput"], fields["metadata"])


def _as_toml(read_table: Callable[[], dict[str, Any]], place: str) -> tuple[str | None, str | None]:
    """The text, or else why there is none: other clients may have stored anything."""
    try:
        return toml_bytes(read_table(), Path(place)).decode(), None
    except SuiteError as error:
        return None, str(error)


def show(visit: Visit, refusal: str | None = None) -> Response:
    item = store.get_item(visit.connection, visit.project, visit.query["id"])
    task = task_of(visit, item)
    text, problem = _as_toml(lambda: task_keys.task_table(task, CONTRACT), CONTRACT)
    history = (
        run_items_query(visit.project).where(run_items.c.item == item.pk).order_by(run_items.c.run.desc())
    )
    return visit.page(
        "case.html",
        status=400 if refusal else 200,
        item=item,
        task=task,
        text=visit.form.get("toml", text),
        problem=refusal or problem,
        is_pushed=task_keys.link(task.metadata, task_keys.FILE_NAME) is not None,
        history=visit.connection.execute(history.limit(_RUNS_SHOWN)).all(),
    )


def save(visit: Visit) -> Response:
    item = store.get_item(visit.connection, visit.project, visit.query["id"])
    dataset = store.get_dataset(visit.connection, visit.project, item.dataset_name)
    try:
        table = parse_toml(visit.form["toml"], CONTRACT)
        read_case_keys(merge(defaults_of(dataset), table), CONTRACT)
    except SuiteError as error:
        return show(visit, str(error))
    (old,) = tasks_of(visit.connection, visit.project, [item])
    links = {key: value for key in _LINKS if (value := task_keys.link(old.metadata, key))}
    new = new_item(item.dataset_name, item.id, {"name": old.name, **table})
    new.metadata = {**task_keys.foreign_keys(_named(old.metadata)), **links, **new.metadata}
    new.source_trace_id, new.source_observation_id = item.source_trace_id, item.source_observation_id
    new.status = item.status
    visit.write(lambda connection: store.save_item(connection, visit.project, new))
    return redirect(url("/case", id=item.id, done="saved"))


def archive(visit: Visit) -> Response:
    """Take a case out of its set's runs, or put it back. Its results are kept."""
    item = store.get_item(visit.connection, visit.project, visit.query["id"])
    change = store.NewItem(
        item.dataset_name, item.id, status="ACTIVE" if visit.form["restore"] else "ARCHIVED"
    )
    visit.write(lambda connection: store.save_item(connection, visit.project, change))
    return redirect(url("/case", id=item.id))


def set_settings(visit: Visit, refusal: str | None = None) -> Response:
    dataset = store.get_dataset(visit.connection, visit.project, visit.query["name"])
    text, problem = _as_toml(lambda: defaults_of(dataset), _SETTINGS)
    return visit.page(
        "set_settings.html",
        status=400 if refusal else 200,
        dataset=dataset,
        text=visit.form.get("toml", text),
        problem=refusal or problem,
    )


def save_set_settings(visit: Visit) -> Response:
    dataset = store.get_dataset(visit.connection, visit.project, visit.query["name"])
    try:
        table = read_suite_table(parse_toml(visit.form["toml"], _SETTINGS), _SETTINGS)
    except SuiteError as error:
        return set_settings(visit, str(error))
    metadata = {**task_keys.foreign_keys(_named(dataset.metadata)), **from_json(task_keys.to_metadata(table))}
    new = store.NewDataset(dataset.name, metadata=metadata)
    visit.write(lambda connection: store.save_dataset(connection, visit.project, new))
    return redirect(url("/set/settings", name=dataset.name, done="saved"))


PAGES: Pages = {
    "/set/settings": {"GET": set_settings, "POST": save_set_settings},
    "/case": {"GET": show, "POST": save},
    "/case/archive": {"POST": archive},
}
