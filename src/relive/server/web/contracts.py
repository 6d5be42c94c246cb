"""The stored cases and settings as the tables of a suite folder, and what must hold before one is saved."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, Row

from relive.authoring.validation import Problem, case_problems
from relive.data.errors import SuiteError
from relive.data.settings import Task
from relive.formats.recording import Recording
from relive.server.errors import Conflict
from relive.server.store import datasets as store
from relive.server.store.projects import Project
from relive.server.store.sessions import find_session, load_recording
from relive.server.store.tasks import task_name, tasks_of
from relive.suites import task_keys
from relive.suites.keys import merge, read_case_keys
from relive.values.tagged import from_json, to_json

CONTRACT = "the contract"
SETTINGS = "the set's settings"


def defaults_of(dataset: Row[Any] | None) -> dict[str, Any]:
    return task_keys.set_defaults(to_json(dataset.metadata) if dataset else None, SETTINGS)


def strict_task(connection: Connection, project: Project, item: Row[Any]) -> Task:
    """As a client gets it, in strict JSON."""
    (task,) = tasks_of(connection, project, [item])
    metadata = {key: to_json(value) for key, value in task.metadata.items() if isinstance(key, str)}
    metadata[task_keys.SESSION] = task_keys.link(task.metadata, task_keys.SESSION)
    return Task(task.id, task.name, to_json(task.prompt), to_json(task.expected_output), metadata)


def item_fields(table: Mapping[str, Any], kept: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a `NewItem` for a case's table. `kept` is the rest of its metadata."""
    item = from_json(task_keys.to_item(table))
    metadata = {**kept, **item["metadata"]}
    return {"input": item["input"], "expected_output": item["expectedOutput"], "metadata": metadata}


def recording_of(connection: Connection, project: Project, task: Task) -> Recording | None:
    session = find_session(connection, project, task.source_session_id)
    return session and load_recording(connection, session)[0]


def problems_of(
    connection: Connection,
    project: Project,
    defaults: Mapping[str, Any],
    table: Mapping[str, Any],
    recording: Recording | None,
) -> list[Problem]:
    keys = read_case_keys(merge(defaults, table), CONTRACT)
    known = [name for name in map(str, keys.also) if find_session(connection, project, name)]
    problems = case_problems(keys, recording, known)
    # With no recording at hand, a contract that follows one only looks empty.
    follows = recording is None and (keys.exact or keys.effects != "any" or keys.decisions != "any")
    return [problem for problem in problems if not (follows and problem.kind == "empty")]


def refuse_problems(problems: list[Problem]) -> None:
    if problems:
        raise SuiteError("\n".join(each.message[:1].upper() + each.message[1:] for each in problems))


def items_by_name(connection: Connection, project: Project, dataset: Row[Any]) -> dict[str, Row[Any]]:
    """Archived ones too: they keep their names, so that they can be restored."""
    return {task_name(item): item for item in connection.execute(store.items_query(project, dataset, None))}


def name_taken(twin: Row[Any]) -> Conflict:
    if twin.status == store.ACTIVE:
        return Conflict(f"{twin.dataset_name!r} has a case of that name already; give this one another name")
    return Conflict(
        f"{twin.dataset_name!r} has an archived case of that name; restore it, or give this one another name"
    )
