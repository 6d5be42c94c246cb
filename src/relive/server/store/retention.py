"""Removing sessions that have not changed for a while, unless a case points to them."""

import time
from functools import partial
from threading import Event
from typing import Any

from sqlalchemy import Connection, Select, exists, select

from relive.server.store.database import Database
from relive.server.store.edit import TraceEdit
from relive.server.store.projects import Project, all_projects
from relive.server.store.schema import datasets, item_sources, sessions, traces
from relive.suites.task_keys import sources

# Small enough that ingestion never waits long for its turn.
_BATCH = 100


def remove_expired(database: Database, max_age_seconds: float, stop: Event) -> int:
    """Returns how many sessions went. Age counts from the last write, as spans' own times can be wrong."""
    cutoff = max(0, time.time_ns() - int(max_age_seconds * 1e9))
    with database.read() as connection:
        projects = all_projects(connection)
    removed = 0
    for project in projects:
        while not stop.is_set():
            with database.read() as connection:
                batch = list(connection.scalars(_expired(connection, project, cutoff).limit(_BATCH)))
            if not batch:
                break
            removed += database.write(partial(_remove, project, cutoff, batch))
    if removed:
        database.erase_deleted()
    return removed


def _expired(connection: Connection, project: Project, cutoff: int) -> Select[Any]:
    settings = connection.scalars(select(datasets.c.metadata).where(datasets.c.project == project.pk))
    pointer = exists().where(item_sources.c.project == project.pk)
    return select(sessions.c.id).where(
        sessions.c.project == project.pk,
        sessions.c.updated_at < cutoff,
        sessions.c.id.not_in({source for each in settings for source in sources(each)}),
        ~pointer.where(item_sources.c.source == sessions.c.id),
        ~exists().where(
            traces.c.session == sessions.c.pk, pointer.where(item_sources.c.source == traces.c.id)
        ),
    )


def _remove(project: Project, cutoff: int, batch: list[str], connection: Connection) -> int:
    edit = TraceEdit(connection, project)
    members = select(traces.c.id).join(sessions, sessions.c.pk == traces.c.session)
    own = members.where(sessions.c.project == project.pk, sessions.c.id.in_(batch))
    edit.lock({*batch, *connection.scalars(own)})
    # A span or a case may have come since the batch was chosen.
    expired = _expired(connection, project, cutoff).where(sessions.c.id.in_(batch))
    return edit.delete_sessions(list(connection.scalars(expired)))
