"""A set's settings, as the TOML of `suite.toml`."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Row
from starlette.responses import Response

from relive.data.errors import SuiteError
from relive.data.settings import Task
from relive.server.errors import Conflict, existing
from relive.server.store import datasets as store
from relive.server.store.inheriting import following
from relive.server.store.masking import masked
from relive.server.store.projects import Project
from relive.server.store.schema import items
from relive.server.web import contracts
from relive.server.web.addresses import Fields, url
from relive.server.web.contracts import CONTRACT, SETTINGS, defaults_of
from relive.server.web.editor import apply_edit, open_editor
from relive.server.web.inherited import inherited_by
from relive.server.web.visit import Visit, redirect
from relive.suites import task_keys
from relive.suites.keys import read_suite_table
from relive.suites.sync.merging import parts_of, table_of
from relive.values.tagged import from_json

# Other writers wait while a save is checked, so the later cases are checked by their keys alone.
_RECORDINGS_CHECKED = 100


def show(visit: Visit, refusal: SuiteError | Conflict | None = None) -> Response:
    dataset = store.get_dataset(visit.connection, visit.project, visit.query["name"])
    editor = open_editor(dataset.text, lambda: defaults_of(dataset), SETTINGS, visit.form, refusal)
    overriding = defaultdict(list)
    with suppress(SuiteError):
        defaults = defaults_of(dataset)
        for _, task, table in _cases(visit.connection, visit.project, dataset):
            for path, _ in inherited_by(table, defaults).overridden:
                overriding[path].append(task)
    return visit.page(
        "set_settings.html", status=editor.status, dataset=dataset, editor=editor, overriding=overriding
    )


def save(visit: Visit) -> Response:
    name = visit.query["name"]
    try:
        visit.write(lambda connection: _save(connection, visit.project, name, visit.form))
    except (SuiteError, Conflict) as error:
        with visit.again() as again:
            return show(again, error)
    return redirect(url("/set/settings", name=name, done="saved"))


def _save(connection: Connection, project: Project, name: str, form: Fields) -> None:
    dataset = existing(store.hold_set(connection, project, name), "scenario set", name)
    old = defaults_of(dataset)
    new, text = apply_edit(form, dataset.text, old, SETTINGS, _checked)
    own = contracts.problems_of(connection, project, new, {}, None)
    contracts.refuse_problems([problem for problem in own if problem.kind != "empty"])
    _refuse_harm(connection, project, dataset, old, new)
    save_settings(connection, project, dataset, new, text=masked(project, text))


def save_settings(
    connection: Connection, project: Project, dataset: Row[Any], table: dict[str, Any], **columns: Any
) -> None:
    """Replace the settings of a set that `hold_set` gave."""
    metadata = task_keys.kept_keys(dataset.metadata)
    metadata |= from_json(task_keys.to_metadata(table))
    store.save_dataset(connection, project, store.NewDataset(dataset.name, metadata=metadata), **columns)


def _checked(table: dict[str, Any]) -> dict[str, Any]:
    table = read_suite_table(table, SETTINGS)
    task_keys.refuse_secrets(table, SETTINGS)
    return table


def _refuse_harm(
    connection: Connection, project: Project, dataset: Row[Any], old: dict[str, Any], new: dict[str, Any]
) -> None:
    """A case that was unsound before does not stand in the way."""
    for number, (item, task, table) in enumerate(_cases(connection, project, dataset)):
        recording = (
            contracts.recording_of(connection, project, task) if number < _RECORDINGS_CHECKED else None
        )
        try:
            before = contracts.problems_of(connection, project, old, table, recording)
        except SuiteError:
            continue
        then = table_of(following(parts_of(table), item, old, new))
        for problem in contracts.problems_of(connection, project, new, then, recording):
            if problem not in before:
                raise SuiteError(f"in the case {task.name!r}, {problem.message}")


def _cases(
    connection: Connection, project: Project, dataset: Row[Any]
) -> Iterator[tuple[Row[Any], Task, dict[str, Any]]]:
    """Each case whose keys can be read, with them."""
    for item in connection.execute(store.items_query(project, dataset).order_by(items.c.pk)).all():
        task = contracts.strict_task(connection, project, item)
        try:
            yield item, task, task_keys.task_table(task, CONTRACT)
        except SuiteError:
            continue
