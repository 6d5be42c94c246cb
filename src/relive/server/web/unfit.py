"""Why a session sets no example, so that no case is made of it unless someone looks at it first."""

from typing import Any

from sqlalchemy import Connection, Row, select

from relive.formats.recording import Recording
from relive.remote.uploads import first_id
from relive.server.store.contracts import strict_task
from relive.server.store.labels import listed_side
from relive.server.store.projects import Project
from relive.server.store.scenario_sets import items_query
from relive.server.store.schema import item_sources, items, sessions, traces
from relive.server.store.sessions import find_session


def has_uncaptured_calls(recording: Recording) -> bool:
    return not all(call.captured for call in recording.tool_calls())


def why_unfit(connection: Connection, project: Project, session: Row[Any], is_uncaptured: bool) -> str | None:
    if _is_labelled_bad(connection, project, session):
        return "It is labelled Bad."
    if session.hidden:
        return "It is a replay, which shows the agent under test."
    if is_uncaptured:
        return "Some of its tool calls were not captured, so no replay could answer them."
    return _part_in_a_case(connection, project, session)


def _is_labelled_bad(connection: Connection, project: Project, session: Row[Any]) -> bool:
    sides = select(listed_side(project, sessions), listed_side(project, traces)).join_from(sessions, traces)
    return any(False in row for row in connection.execute(sides.where(sessions.c.pk == session.pk)))


def _part_in_a_case(connection: Connection, project: Project, session: Row[Any]) -> str | None:
    """Of any set. Logs reuse ids, so recordings of one conversation also share their first message."""
    first = first_id(session.id)
    naming = select(item_sources.c.item).where(
        item_sources.c.project == project.pk, item_sources.c.source == first
    )
    original = find_session(connection, project, first)
    is_later = first != session.id and (original is None or original.input_preview == session.input_preview)
    for item in connection.execute(items_query(project, None, None).where(items.c.pk.in_(naming))).all():
        task = strict_task(connection, project, item)
        own = find_session(connection, project, task.source_session_id)
        if own is None or (first_id(own.id), own.input_preview) != (first, session.input_preview):
            continue
        if own.id == session.id and task.metadata.get("bad") is True:
            return f"It is the recording of the bad case {task.name}."
        if is_later:
            return f"It is an accepted replay, or another copy, of the session of the case {task.name}."
        if own.id != session.id:
            return (
                f"The case {task.name} has another recording of it now, as a bad case has once it is mended."
            )
    return None
