"""Reading a scenario set from the server."""

from itertools import count
from typing import Any

from msgspec import Struct

from relive.model.settings import Task
from relive.remote.connection import Connection, ServerError, segment

_PAGE_SIZE = 200


class TaskSet(Struct):
    id: str
    name: str
    metadata: Any
    tasks: list[Task]


def find_task_set(connection: Connection, name_or_id: str) -> TaskSet | None:
    return find_named_set(connection, name_or_id) or _read(connection, name_or_id, None)


def find_named_set(connection: Connection, name: str) -> TaskSet | None:
    # A server may also list names that only resemble this one.
    ids = [set_id for set_id, listed in _names(connection, name=name).items() if listed == name]
    return _read(connection, ids[0], name) if ids else None


def _names(connection: Connection, **query: str) -> dict[str, str]:
    listed = connection.find("/task-sets", **query) or {}
    try:
        return {str(each["datasetId"]): each["name"] for each in listed.get("taskSets", [])}
    except (LookupError, TypeError):
        raise connection.strange_reply("/task-sets") from None


def _read(connection: Connection, set_id: str, name: str | None) -> TaskSet | None:
    path = f"/task-sets/{segment(set_id)}/tasks"
    tasks: dict[str, Task] = {}
    pages = count()
    while (reply := connection.find(path, page=next(pages), limit=_PAGE_SIZE)) is not None:
        known = len(tasks)
        try:
            tasks |= {task.id: task for task in map(_task, reply["tasks"])}
            total = int(reply["totalTasks"])
        except (LookupError, TypeError, ValueError):
            raise connection.strange_reply(path) from None
        if len(tasks) >= total:
            name = name or str(reply.get("name") or _names(connection).get(set_id, set_id))
            metadata = reply["metadata"] if "metadata" in reply else _metadata(connection, name)
            return TaskSet(set_id, name, metadata, list(tasks.values()))
        if len(tasks) == known:
            # Running the part that came would pass for the whole.
            raise ServerError(f"{connection.host} listed {known} of the {total} tasks of the set; try again")
    return None


def _metadata(connection: Connection, name: str) -> Any:
    """Only Relive's server sends a set's metadata along with its tasks."""
    return (connection.find(f"/v2/datasets/{segment(name)}") or {}).get("metadata")


def _task(row: dict[str, Any]) -> Task:
    task_id, metadata = str(row["id"]), row.get("metadata")
    name = str(row.get("name") or task_id)
    metadata = metadata if isinstance(metadata, dict) else {}
    return Task(task_id, name, row.get("prompt"), row.get("expectedOutput"), metadata)
