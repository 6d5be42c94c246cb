"""Scenario sets: as Langfuse's datasets and items, and as Gateway's task sets."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs
from sqlalchemy import Row, update

from relive.data import times
from relive.server.api.lists import Limit, Paged, list_rows, where_given
from relive.server.api.replies import sets as replies
from relive.server.api.replies.common import Listed, Message
from relive.server.api.routing import Call, Operation
from relive.server.api.views import filled
from relive.server.errors import Refusal
from relive.server.store import runs, scenario_sets, schema
from relive.server.store.paging import PageRequest, count_rows, fetch_page
from relive.server.store.projects import Project
from relive.server.store.set_edit import SetEdit, edit_set, next_version
from relive.server.store.tasks import task_name, tasks_of
from relive.suites.task_keys import shown_metadata, written_back


class NewItem(scenario_sets.ItemFields, kw_only=True):
    """An item of this id is replaced if it exists. One that gives a `status` alone changes only that."""

    dataset_name: scenario_sets.Id


class ItemChange(scenario_sets.ItemFields, kw_only=True):
    version: int


class SetChange(Struct):
    """Each `version` is the one that was read, or 0 for what does not exist yet. `id` is new each time."""

    id: scenario_sets.Id
    name: scenario_sets.Id
    version: int
    metadata: Any = None
    items: list[ItemChange] = []


class ItemQuery(Paged):
    dataset_name: str | None = None
    source_trace_id: str | None = None
    source_observation_id: str | None = None


class TaskSetQuery(Struct):
    name: str | None = None


class TaskQuery(Struct):
    page: Annotated[int, Meta(ge=0, le=10**9)] = 0
    limit: Limit = 200
    status: Literal["ACTIVE", "ARCHIVED"] = "ACTIVE"


class NewTaskSet(Struct):
    name: scenario_sets.Id
    description: str | None = None


class NewTask(Struct, rename="camel"):
    name: scenario_sets.Id
    prompt: Any = None
    expected_output: Any = None
    metadata: dict[str, Any] | None = None


class TaskChange(Struct, rename="camel"):
    """What is null stays as it was."""

    prompt: Any = None
    expected_output: Any = None


def _set_view(project: Project, row: Row[Any]) -> dict[str, Any]:
    return filled(replies.Dataset, row, project_id=project.id)


def _item_viewer(call: Call) -> Callable[[Row[Any]], dict[str, Any]]:
    set_named = cache(partial(scenario_sets.get_set, call.connection, call.project))
    return lambda row: _item_view(row, set_named(row.set_name))


def _item_view(row: Row[Any], scenario_set: Row[Any]) -> dict[str, Any]:
    metadata = shown_metadata(row.metadata, scenario_set.metadata)
    return filled(replies.Item, row, metadata=metadata, media_references=[])


def _edit(call: Call, name: str, work: Callable[[SetEdit], Any]) -> Any:
    return edit_set(call.for_writing(), call.project, name, work)


def _set_in_path(call: Call) -> Row[Any]:
    return scenario_sets.get_set_by_id(call.connection, call.project, call.path("id"))


def _if_version(call: Call) -> int | None:
    if (text := call.request.headers.get("if-match")) is None:
        return None
    if not (found := re.fullmatch(r'"?([0-9]{1,18})"?', text)):
        raise Refusal('If-Match takes a version, such as "3", or "0" for what does not exist yet')
    return int(found[1])


def save_set(call: Call) -> Any:
    """Make a scenario set, or change the one of this name. With `If-Match`, only if it has that version."""
    new, version = call.body(scenario_sets.NewDataset), _if_version(call)
    return _set_view(call.project, _edit(call, new.name, lambda edit: edit.save_set(new, version)))


def change_set(call: Call) -> Any:
    """Save a scenario set's metadata and any number of its items: all of them, or none."""
    change = call.body(SetChange)

    def work(edit: SetEdit) -> Any:
        if edit.found is None or edit.found.last_change != change.id:
            next_version(edit.found, change.version)
            # All at once, since PostgreSQL has room for only so many single locks.
            edit.lock({name for item in change.items for name in (item.id, *item.sources()) if name})
            if change.metadata is not None or edit.found is None:
                edit.save_set(scenario_sets.NewDataset(change.name, metadata=change.metadata))
            for item in change.items:
                edit.save_item(item, item.version)
            own = update(schema.sets).where(schema.sets.c.pk == edit.scenario_set.pk)
            edit.connection.execute(own.values(last_change=change.id))
        return {"id": edit.scenario_set.id}

    return _edit(call, change.name, work)


def list_sets(call: Call) -> Any:
    """List scenario sets, newest first."""
    query, view = scenario_sets.sets_query(call.project), partial(_set_view, call.project)
    return list_rows(call, query, [schema.sets.c.pk], call.query(Paged), view)


def get_set(call: Call) -> Any:
    """A scenario set, without its items."""
    return _set_view(call.project, scenario_sets.get_set(call.connection, call.project, call.path("name")))


def delete_set(call: Call) -> Any:
    """Remove a scenario set with its items and runs. Its sessions stay."""
    call.delete(schema.sets, scenario_sets.get_set, call.path("name"))
    call.for_writing().erase_deleted()
    return {"message": "Dataset deleted"}


def save_item(call: Call) -> Any:
    """Add an item to a scenario set, or replace the one of this id. With `If-Match`, only at that version."""
    new, version = call.body(NewItem), _if_version(call)

    def work(edit: SetEdit) -> Any:
        stored = scenario_sets.find_item(edit.connection, call.project, new.id) if new.id else None
        shown = stored and shown_metadata(stored.metadata, edit.scenario_set.metadata)
        saved = edit.save_item(structs.replace(new, metadata=written_back(new.metadata, shown)), version)
        return _item_view(saved, edit.scenario_set)

    return _edit(call, new.dataset_name, work)


def list_items(call: Call) -> Any:
    """List the items that are not archived, oldest first."""
    asked, items = call.query(ItemQuery), schema.items.c
    sources = {
        items.source_trace_id: asked.source_trace_id,
        items.source_observation_id: asked.source_observation_id,
    }
    name = asked.dataset_name
    scenario_set = scenario_sets.get_set(call.connection, call.project, name) if name else None
    query = where_given(scenario_sets.items_query(call.project, scenario_set), sources)
    view = _item_viewer(call)
    return list_rows(call, query, [items.pk], asked, view, newest_first=False)


def get_item(call: Call) -> Any:
    """One item."""
    item = scenario_sets.get_item(call.connection, call.project, call.path("id"))
    return _item_viewer(call)(item)


def delete_item(call: Call) -> Any:
    """Remove an item, and its results in every run."""
    call.write(runs.delete_item, call.path("id"))
    return {"message": "Dataset item deleted"}


def list_task_sets(call: Call) -> Any:
    """The ids of all scenario sets, or of the one with exactly this name."""
    columns = schema.sets.c
    query = where_given(scenario_sets.sets_query(call.project), {columns.name: call.query(TaskSetQuery).name})
    rows = call.connection.execute(query.with_only_columns(columns.id, columns.name).order_by(columns.pk))
    return {"taskSets": [{"datasetId": row.id, "name": row.name} for row in rows]}


def list_tasks(call: Call) -> Any:
    """A scenario set's items as tasks, oldest first. Pages count from 0."""
    asked = call.query(TaskQuery)
    scenario_set = _set_in_path(call)
    query = scenario_sets.items_query(call.project, scenario_set, asked.status)
    wanted = PageRequest(asked.limit, asked.page + 1)
    page = fetch_page(call.connection, query, [schema.items.c.pk], wanted, newest_first=False)
    tasks = [
        filled(
            replies.Task,
            task,
            metadata=shown_metadata(task.metadata, scenario_set.metadata),
            version=row.version,
        )
        for task, row in zip(tasks_of(call.connection, call.project, page.rows), page.rows, strict=True)
    ]
    total = count_rows(call.connection, query)
    return filled(replies.Tasks, scenario_set, tasks=tasks, total_tasks=total)


def add_task_set(call: Call) -> Any:
    """Make a scenario set, unless there is one of this name."""
    asked = call.body(NewTaskSet)
    new = scenario_sets.NewDataset(asked.name, asked.description)
    row = _edit(call, new.name, lambda edit: edit.save_set(new))
    return {"datasetId": row.id, "name": row.name}


def add_task(call: Call) -> Any:
    """Add a task to a scenario set."""
    asked = call.body(NewTask)
    metadata = written_back({**(asked.metadata or {}), "name": asked.name}, None)
    new = scenario_sets.ItemFields(None, asked.prompt, asked.expected_output, metadata)
    row = _edit(call, _set_in_path(call).name, lambda edit: edit.save_item(new))
    return {"id": row.id, "datasetId": row.set_id, "name": task_name(row)}


def change_task(call: Call) -> Any:
    """Change a task's prompt or expected output, and nothing else of it."""
    asked = call.body(TaskChange)
    given = {"input": asked.prompt, "expected_output": asked.expected_output}
    changes = {field: value for field, value in given.items() if value is not None}

    def work(edit: SetEdit) -> Row[Any]:
        item = scenario_sets.get_item(edit.connection, call.project, call.path("task"))
        return edit.save_item(scenario_sets.as_new(item, **changes))

    row = _edit(call, _set_in_path(call).name, work)
    return {"taskId": row.id, "validFrom": times.from_nanos(row.updated_at)}


ROUTES = [
    Operation("POST", "/v2/datasets", save_set, replies.Dataset, body=scenario_sets.NewDataset),
    Operation("GET", "/v2/datasets", list_sets, Listed[replies.Dataset], Paged),
    Operation("GET", "/v2/datasets/{name:path}", get_set, replies.Dataset),
    Operation("DELETE", "/v2/datasets/{name:path}", delete_set, Message),
    Operation("POST", "/dataset-items", save_item, replies.Item, body=NewItem),
    Operation("GET", "/dataset-items", list_items, Listed[replies.Item], ItemQuery),
    Operation("GET", "/dataset-items/{id:path}", get_item, replies.Item),
    Operation("DELETE", "/dataset-items/{id:path}", delete_item, Message),
    Operation("POST", "/dataset-changes", change_set, replies.ChangedSet, body=SetChange),
    Operation("GET", "/task-sets", list_task_sets, replies.TaskSets, TaskSetQuery),
    Operation("GET", "/task-sets/{id}/tasks", list_tasks, replies.Tasks, TaskQuery),
    Operation("POST", "/task-sets", add_task_set, replies.TaskSet, body=NewTaskSet),
    Operation("POST", "/task-sets/{id}/tasks", add_task, replies.AddedTask, body=NewTask),
    Operation("POST", "/task-sets/{id}/tasks/{task}", change_task, replies.ChangedTask, body=TaskChange),
]
