"""The stored cases and settings as the tables of a suite folder."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, Row

from relive.data.errors import SuiteError
from relive.data.settings import Task
from relive.server.errors import Conflict
from relive.server.store import scenario_sets as store
from relive.server.store.projects import Project
from relive.server.store.tasks import task_name, tasks_of
from relive.suites import task_keys
from relive.values.tagged import from_json, to_json

CONTRACT = "the contract"
SETTINGS = "the set's settings"


def defaults_of(scenario_set: Row[Any] | None) -> dict[str, Any]:
    return task_keys.set_defaults(to_json(scenario_set.metadata) if scenario_set else None, SETTINGS)


def readable_defaults(scenario_set: Row[Any] | None) -> dict[str, Any] | None:
    """Other tools may store anything in a set's metadata."""
    try:
        return defaults_of(scenario_set)
    except SuiteError:
        return None


def strict_task(connection: Connection, project: Project, item: Row[Any]) -> Task:
    """As a client gets it, in strict JSON."""
    (task,) = tasks_of(connection, project, [item])
    metadata = {key: to_json(value) for key, value in task.metadata.items() if isinstance(key, str)}
    metadata[task_keys.SESSION] = task_keys.link(task.metadata, task_keys.SESSION)
    return Task(task.id, task.name, to_json(task.prompt), to_json(task.expected_output), metadata)


def item_fields(table: Mapping[str, Any], kept: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of an item for a case's table. `kept` is the rest of its metadata."""
    item = from_json(task_keys.to_item(table))
    metadata = {**kept, **item["metadata"]}
    return {"input": item["input"], "expected_output": item["expectedOutput"], "metadata": metadata}


def linked_turn(task: Task, trace_ids: list[str]) -> int | None:
    """The turn that the task's `sourceTraceId` stands for."""
    trace_id = task_keys.link(task.metadata, task_keys.TRACE)
    return trace_ids.index(trace_id) if trace_id in trace_ids else None


def items_by_name(connection: Connection, project: Project, scenario_set: Row[Any]) -> dict[str, Row[Any]]:
    """Archived ones too: they keep their names, so that they can be restored."""
    return {
        task_name(item): item for item in connection.execute(store.items_query(project, scenario_set, None))
    }


def name_taken(twin: Row[Any]) -> Conflict:
    if twin.status == store.ACTIVE:
        return Conflict(f"{twin.set_name!r} has a case of that name already; give this one another name")
    return Conflict(
        f"{twin.set_name!r} has an archived case of that name; restore it, or give this one another name"
    )
