"""An item as a replay sees it."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row

from relive.model.settings import Task
from relive.server.store.projects import Project
from relive.server.store.sessions import find_traces


def tasks_of(connection: Connection, project: Project, items: Sequence[Row[Any]]) -> list[Task]:
    """An item that names only a trace, as Langfuse's do, is given that trace's session."""
    tasks = list(map(_task, items))
    lacking = [
        task.metadata
        for task in tasks
        if not task.source_session_id and isinstance(task.metadata.get("sourceTraceId"), str)
    ]
    traces = find_traces(connection, project, [keys["sourceTraceId"] for keys in lacking])
    for keys in lacking:
        if trace := traces.get(keys["sourceTraceId"]):
            keys["sourceSessionId"] = trace.session_id
    return tasks


def _task(item: Row[Any]) -> Task:
    keys = dict(item.metadata) if isinstance(item.metadata, dict) else {}
    if item.source_trace_id and not keys.get("sourceTraceId"):
        keys["sourceTraceId"] = item.source_trace_id
    name = keys.get("name")
    return Task(
        item.id, name if name and isinstance(name, str) else item.id, item.input, item.expected_output, keys
    )
