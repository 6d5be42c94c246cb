"""Reading and writing a scenario set on the server."""

import json
import uuid
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

from msgspec import Struct

from relive.data.settings import Task
from relive.remote.connection import Connection, ServerError, segment

_PAGE_SIZE = 200
_ITEMS_PER_PAGE = 50
# The server checks each case against its recording before it answers.
_SECONDS_PER_CASE = 0.1
_ARCHIVED = "ARCHIVED"
STALE = 412
"""What Relive's server answers to a save of something that has changed since it was read."""


class StoredSet(Struct):
    id: str
    name: str
    metadata: Any
    tasks: list[Task]
    version: int | None = None
    """Only Relive's server has versions. A set that is yet to be made has 0."""
    versions: dict[str, int] = {}
    """Of the tasks, by id."""
    archived: list[Task] = []
    """Only `find_whole_set` reads these."""


def find_set(connection: Connection, name_or_id: str) -> StoredSet | None:
    return find_named_set(connection, name_or_id) or _read(connection, name_or_id, None)


def find_named_set(connection: Connection, name: str) -> StoredSet | None:
    return _read(connection, set_id, name) if (set_id := find_set_id(connection, name)) else None


def find_set_id(connection: Connection, name: str) -> str | None:
    # A server may also list names that only resemble this one.
    return next((set_id for set_id, listed in _names(connection, name=name).items() if listed == name), None)


def find_whole_set(connection: Connection, name: str, ids: Iterable[str]) -> StoredSet | None:
    """With its archived tasks. Other servers do not list those, so there only `ids` are looked for."""
    held = find_named_set(connection, name) or _read_dataset(connection, name)
    if held is None:
        return None
    active = {task.id for task in held.tasks}
    if held.version is None:
        asked = (connection.find(f"/dataset-items/{segment(each)}") for each in ids if each not in active)
        held.archived = [_item(row) for row in asked if row and row.get("status") == _ARCHIVED]
    elif archived := _read(connection, held.id, name, status=_ARCHIVED):
        held.archived = [task for task in archived.tasks if task.id not in active]
        held.versions = archived.versions | held.versions
    return held


def save_changes(
    connection: Connection,
    held: StoredSet,
    metadata: dict[str, Any] | None,
    items: Mapping[str, dict[str, Any]],
) -> str:
    """Save the set's metadata, if given, and these dataset items by id. Returns the set's id.

    Relive's server saves all of them or none. Any other is sent the metadata, and then one item at a time.
    """
    bodies = [_item_body(connection, task_id, item) for task_id, item in items.items()]
    versions = [None if held.version is None else held.versions.get(task_id, 0) for task_id in items]
    if held.version is not None:
        change = {"id": uuid.uuid4().hex, "name": held.name, "version": held.version, "metadata": metadata}
        listed = [body | {"version": version} for body, version in zip(bodies, versions, strict=True)]
        try:
            more = _SECONDS_PER_CASE * (len(held.tasks) + len(items))
            return _id_in(connection, "/dataset-changes", change | {"items": listed}, more_seconds=more)
        except ServerError as error:
            if not error.absent:
                raise
    set_id = held.id
    if metadata is not None:
        set_id = _id_in(
            connection,
            "/v2/datasets",
            {"name": held.name, "metadata": metadata},
            headers=_only_at(held.version),
        )
    for body, version in zip(bodies, versions, strict=True):
        connection.send(
            "POST", "/dataset-items", body | {"datasetName": held.name}, headers=_only_at(version)
        )
    return set_id


def _id_in(connection: Connection, path: str, body: dict[str, Any], **options: Any) -> str:
    reply = connection.send("POST", path, body, **options)
    try:
        return str(json.loads(reply)["id"])
    except (LookupError, TypeError, ValueError):
        raise connection.strange_reply(path) from None


def _item_body(connection: Connection, task_id: str, item: dict[str, Any]) -> dict[str, Any]:
    body = {"id": task_id, **item}
    if link := item["metadata"].get("sourceTraceId"):
        # An item is replaced whole, and other tools find it by these fields.
        stored = connection.find(f"/dataset-items/{segment(task_id)}") or {"sourceTraceId": link}
        body |= {key: stored.get(key) for key in ("sourceTraceId", "sourceObservationId")}
    return body


def _only_at(version: int | None) -> dict[str, str]:
    return {} if version is None else {"If-Match": f'"{version}"'}


def _read_dataset(connection: Connection, name: str) -> StoredSet | None:
    """By Langfuse's routes, since it has none for task sets."""
    if (dataset := connection.find(f"/v2/datasets/{segment(name)}")) is None:
        return None
    try:
        held = StoredSet(str(dataset["id"]), name, dataset.get("metadata"), [])
        for page in count(1):
            reply = (
                connection.find("/dataset-items", datasetName=name, page=page, limit=_ITEMS_PER_PAGE) or {}
            )
            held.tasks += [_item(row) for row in reply["data"] if row.get("status") != _ARCHIVED]
            if page >= reply["meta"]["totalPages"] or not reply["data"]:
                break
    except (LookupError, TypeError):
        raise connection.strange_reply("/dataset-items") from None
    return held


def _item(row: dict[str, Any]) -> Task:
    task = _task({**row, "prompt": row.get("input")})
    task.name = str(task.metadata.get("name") or task.id)
    return task


def _names(connection: Connection, **query: str) -> dict[str, str]:
    listed = connection.find("/task-sets", **query) or {}
    try:
        return {str(each["datasetId"]): each["name"] for each in listed.get("taskSets", [])}
    except (LookupError, TypeError):
        raise connection.strange_reply("/task-sets") from None


def _read(connection: Connection, set_id: str, name: str | None, **query: str) -> StoredSet | None:
    path = f"/task-sets/{segment(set_id)}/tasks"
    tasks: dict[str, Task] = {}
    versions: dict[str, int] = {}
    pages = count()
    while (reply := connection.find(path, page=next(pages), limit=_PAGE_SIZE, **query)) is not None:
        known = len(tasks)
        try:
            tasks |= {task.id: task for task in map(_task, reply["tasks"])}
            versions |= {str(row["id"]): row["version"] for row in reply["tasks"] if "version" in row}
            total = int(reply["totalTasks"])
        except (LookupError, TypeError, ValueError):
            raise connection.strange_reply(path) from None
        if len(tasks) >= total:
            name = name or str(reply.get("name") or _names(connection).get(set_id, set_id))
            metadata = reply["metadata"] if "metadata" in reply else _metadata(connection, name)
            return StoredSet(set_id, name, metadata, list(tasks.values()), reply.get("version"), versions)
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
