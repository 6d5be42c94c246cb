"""Removing sessions that nothing needs: those that have not changed for a while, and replaced replays."""

import time
from functools import partial
from operator import methodcaller
from threading import Event
from typing import Any

from sqlalchemy import Connection, Select, delete, exists, or_, select

from relive.data.recording import REPLAY_ENVIRONMENT
from relive.server.store.database import Database, in_parts
from relive.server.store.labels import Target, find_label
from relive.server.store.projects import Project, all_projects
from relive.server.store.schema import item_sources, run_items, runs, scores, sessions, sets, traces
from relive.server.store.scores import LABEL, is_of_a_result
from relive.server.store.trace_edit import TraceEdit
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
                _remove_left_scores(database, project, cutoff)
                break
            removed += database.write(partial(_remove, project, cutoff, batch))
    if removed:
        database.erase_deleted()
    return removed


def remove_replay(connection: Connection, project: Project, trace_id: str) -> None:
    """That of a result which another has replaced. One that a person has labelled stays, with its scores."""
    own = select(traces.c.session).where(traces.c.project == project.pk, traces.c.id == trace_id)
    replay = _unneeded(connection, project).where(
        sessions.c.pk == own.scalar_subquery(), sessions.c.id == f"replay-{trace_id}", sessions.c.hidden
    )
    edit = TraceEdit(connection, project)
    edit.lock({trace_id, f"replay-{trace_id}"})
    if find_label(connection, project, Target(trace_id)) is None:
        edit.delete_sessions(list(connection.scalars(replay)))


def _unneeded(connection: Connection, project: Project) -> Select[Any]:
    """The ids of the sessions that no set, case or result uses as a recording."""
    settings = connection.scalars(select(sets.c.metadata).where(sets.c.project == project.pk))
    pointer = exists().where(item_sources.c.project == project.pk)
    result = exists().where(runs.c.pk == run_items.c.run, runs.c.project == project.pk)
    return select(sessions.c.id).where(
        sessions.c.project == project.pk,
        sessions.c.id.not_in({source for each in settings for source in sources(each)}),
        ~pointer.where(item_sources.c.source == sessions.c.id),
        ~result.where(run_items.c.source == sessions.c.id),
        ~exists().where(
            traces.c.session == sessions.c.pk, pointer.where(item_sources.c.source == traces.c.id)
        ),
    )


def _expired(connection: Connection, project: Project, cutoff: int) -> Select[Any]:
    return _unneeded(connection, project).where(sessions.c.updated_at < cutoff)


def _remove(project: Project, cutoff: int, batch: list[str], connection: Connection) -> int:
    edit = TraceEdit(connection, project)
    members = select(traces.c.id).join(sessions, sessions.c.pk == traces.c.session)
    own = members.where(sessions.c.project == project.pk, sessions.c.id.in_(batch))
    edit.lock({*batch, *connection.scalars(own)})
    # A span or a case may have come since the batch was chosen.
    expired = _expired(connection, project, cutoff).where(sessions.c.id.in_(batch))
    return edit.delete_sessions(list(connection.scalars(expired)), spare_results=True)


def _remove_left_scores(database: Database, project: Project, cutoff: int) -> None:
    """Those that outlived their replay for the sake of a result, which is gone too."""
    is_left = (
        scores.c.project == project.pk,
        scores.c.updated_at < cutoff,
        scores.c.trace_id.is_not(None),
        or_(scores.c.name == LABEL, scores.c.environment == REPLAY_ENVIRONMENT),
        ~exists().where(traces.c.project == project.pk, traces.c.id == scores.c.trace_id),
        ~is_of_a_result(),
    )
    with database.read() as connection:
        left = list(connection.scalars(select(scores.c.pk).where(*is_left)))
    for part in in_parts(left):
        database.write(methodcaller("execute", delete(scores).where(scores.c.pk.in_(part), *is_left)))
