"""A case's recording never changes by itself. When its session does, the case gets a copy of what it had."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, select, union, update

from relive.data.settings import Task
from relive.formats.recording import Recording
from relive.redaction.redactor import redact_recording
from relive.remote.uploads import first_id, under_digest
from relive.server.store import datasets as store
from relive.server.store.codec import encode
from relive.server.store.contracts import linked_turn
from relive.server.store.database import among, where_in
from relive.server.store.fingerprints import Fingerprinter, from_bytes
from relive.server.store.masking import list_masks, masked
from relive.server.store.projects import Project
from relive.server.store.schema import item_sources, items, run_items, sessions, traces
from relive.server.store.sessions import find_session, get_session, load_heading, load_recording
from relive.server.store.set_edit import SetEdit
from relive.server.store.tasks import tasks_of
from relive.server.store.uploading import upload
from relive.suites.task_keys import COPY, SESSION, TRACE, link, sources

_OWN = sessions.c.project == bindparam("project"), item_sources.c.project == bindparam("project")
_NAMING = select(sessions.c.id, sessions.c.fingerprints, item_sources.c.item).where(
    *_OWN, among(sessions.c.id)
)
_USERS = union(
    _NAMING.where(item_sources.c.source == sessions.c.id),
    _NAMING.where(traces.c.session == sessions.c.pk, item_sources.c.source == traces.c.id),
)


class _Version(NamedTuple):
    session: Row[Any]
    copy: Recording
    trace_ids: list[str]


class _User(NamedTuple):
    """A case that uses a session, as it was before the write."""

    edit: SetEdit
    item: Row[Any]
    task: Task


@contextmanager
def keeping_cases(connection: Connection, project: Project, session_ids: Collection[str]) -> Iterator[None]:
    """Around a write to these sessions, which the caller has locked."""
    users: dict[str, list[_User]] = {}
    rows = list(where_in(connection, _USERS, session_ids, project=project.pk))
    for row in rows:
        if seen := _case_using(connection, project, row.item, row.id):
            edit = SetEdit(connection, project, seen[0].dataset_name)
            # Once more, now that nobody else can change it.
            if held := _case_using(connection, project, row.item, row.id):
                users.setdefault(row.id, []).append(_User(edit, *held))
    before = {name: _version(connection, get_session(connection, project, name)) for name in users}
    yield
    for name, old in before.items():
        session = find_session(connection, project, name)
        new, moving = _version(connection, session) if session else None, users[name]
        if new and new.trace_ids == old.trace_ids:
            if new.copy.session_id == old.copy.session_id:
                continue
            # A case that was saved before its last turn began to arrive gets the rest of that turn.
            moving = [each for each in moving if each.item.updated_at > old.session.updated_at]
        trace_ids = upload(connection, project, old.copy.session_id, old.copy) if moving else []
        for user in moving:
            _point_to_copy(user, old, trace_ids)
    for row in rows:
        if (
            session := find_session(connection, project, row.id)
        ) and session.fingerprints != row.fingerprints:
            _mask_copies(connection, project, row.item, session)


def _case_using(
    connection: Connection, project: Project, pk: int, session_id: str
) -> tuple[Row[Any], Task] | None:
    """The item, if it uses this very session, and not only a later recording of it."""
    item = connection.execute(store.items_query(project, None, None).where(items.c.pk == pk)).first()
    # Another tool's metadata that is no table has no room for the copy's id.
    if item is None or not isinstance(item.metadata, dict | None):
        return None
    (task,) = tasks_of(connection, project, [item])
    return (item, task) if session_id in sources(task.metadata) else None


def _mask_copies(connection: Connection, project: Project, item: int, session: Row[Any]) -> None:
    """A secret that a later request names must not stay in clear in a copy."""
    for name in connection.scalars(select(item_sources.c.source).where(item_sources.c.item == item)).all():
        if name != session.id == first_id(name) and (copy := find_session(connection, project, name)):
            recording, _ = load_recording(connection, copy)
            written = encode(recording.to_dict())
            if masks := Fingerprinter(project).find(from_bytes(session.fingerprints), written):
                upload(connection, project, name, masked(project, recording, masks))


def _version(connection: Connection, session: Row[Any]) -> _Version:
    recording, firsts = load_recording(connection, session)
    if load_heading(connection, session) is None:
        recording.redaction = list_masks(recording)
    return _Version(session, under_digest(redact_recording(recording)), [row.id for row in firsts])


def _point_to_copy(user: _User, old: _Version, trace_ids: list[str]) -> None:
    """It is the same case, so it is not checked again."""
    edit, first, copy = user.edit, old.session.id, old.copy.session_id
    # The same write may have changed another of its sessions.
    item = store.get_item(edit.connection, edit.project, user.item.id)
    metadata = user.task.metadata | (item.metadata or {})
    if isinstance(also := metadata.get("also"), list):
        metadata["also"] = [copy if each == first else each for each in also]
    if link(metadata, SESSION) == first:
        metadata |= {SESSION: copy, COPY: copy}
        results = update(run_items).where(run_items.c.item == item.pk, run_items.c.source == first)
        edit.connection.execute(results.values(source=copy))
        if (turn := linked_turn(user.task, old.trace_ids)) is not None:
            metadata[TRACE] = trace_ids[turn]
    edit.save_item(store.as_new(item, metadata=metadata))
