"""An item as a replay sees it."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row

from relive.data.settings import Task
from relive.server.store.projects import Project
from relive.server.store.results import case_name
from relive.server.store.sessions import find_traces
from relive.suites.task_keys import SESSION, TRACE, link


def tasks_of(connection: Connection, project: Project, items: Sequence[Row[Any]]) -> list[Task]:
    """An item that names only a trace, as Langfuse's do, is given that trace's session."""
    tasks = list(map(_task, items))
    lacking = [
        (task.metadata, trace_id)
        for task in tasks
        if not link(task.metadata, SESSION) and (trace_id := link(task.metadata, TRACE))
    ]
    traces = find_traces(connection, project, [trace_id for _, trace_id in lacking])
    for keys, trace_id in lacking:
        if trace := traces.get(trace_id):
            keys[SESSION] = trace.session_id
    return tasks


def task_name(item: Row[Any]) -> str:
    return case_name(item.id, item.metadata)


def _task(item: Row[Any]) -> Task:
    keys = dict(item.metadata) if isinstance(item.metadata, dict) else {}
    if item.source_trace_id and not link(keys, TRACE):
        keys[TRACE] = item.source_trace_id
    return Task(item.id, task_name(item), item.input, item.expected_output, keys)
