"""What a case, a set, a result or a label points to never changes by itself.

When its session does, it gets a copy of what it had. Of a deleted session it gets only the copy's id, so that
nothing which comes under the old id takes its place.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Set
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Row, bindparam, exists, or_, select, union, update

from relive.data.settings import Task
from relive.formats.recording import Recording
from relive.redaction.redactor import redact_recording
from relive.remote.uploads import digest, first_id, under_digest
from relive.server.store import scenario_sets as store
from relive.server.store.codec import encode
from relive.server.store.contracts import linked_turn
from relive.server.store.database import among, where_in
from relive.server.store.fingerprints import Fingerprinter, from_bytes
from relive.server.store.masking import masked
from relive.server.store.projects import Project
from relive.server.store.schema import (
    item_sources,
    items,
    run_items,
    runs,
    scores,
    sessions,
    sets,
    traces,
)
from relive.server.store.scores import LABEL, scores_query, stand_in
from relive.server.store.sessions import find_session, get_session, load_for_export, load_recording
from relive.server.store.set_edit import SetEdit
from relive.server.store.tasks import tasks_of
from relive.server.store.trace_edit import TraceEdit
from relive.server.store.uploading import turn_trace_ids, upload
from relive.suites.task_keys import COPY, SESSION, TRACE, link, sources, with_also_moved

Write = Literal["spans", "upload", "deletion"]

_PROJECT = bindparam("project", type_=sessions.c.project.type)
_OWN = sessions.c.project == _PROJECT, among(sessions.c.id)
_SETTINGS = select(sets.c.name, sets.c.metadata).where(sets.c.project == _PROJECT)
_NAMING = select(sessions.c.id, item_sources.c.item).where(*_OWN, item_sources.c.project == _PROJECT)
_USERS = union(
    _NAMING.where(item_sources.c.source == sessions.c.id),
    _NAMING.where(traces.c.session == sessions.c.pk, item_sources.c.source == traces.c.id),
)
_LABEL = exists().where(scores.c.project == _PROJECT, scores.c.name == LABEL)
_JUDGED = select(sessions.c.id).where(
    *_OWN,
    or_(
        exists().where(run_items.c.source == sessions.c.id),
        _LABEL.where(scores.c.session_id == sessions.c.id),
        exists().where(traces.c.session == sessions.c.pk, _LABEL.where(scores.c.trace_id == traces.c.id)),
    ),
)


class _Version(NamedTuple):
    session: Row[Any]
    copy: Recording
    trace_ids: list[str]
    stand_in: str | None

    def digest_of(self, trace_id: str | None) -> str | None:
        """Of what a score on this trace, or with None on the session, is about."""
        if trace_id in (None, self.stand_in):
            return self.copy.session_id
        turns = [turn for own, turn in zip(self.trace_ids, self.copy.traces, strict=True) if own == trace_id]
        return digest(Recording("", traces=turns).to_dict()) if turns else None


class _User(NamedTuple):
    """A case that uses a session, as it was before the write. With no `item`, the set's own `also` does."""

    edit: SetEdit
    saved_at: int
    item: Row[Any] | None = None
    task: Task | None = None


@contextmanager
def keeping_recordings(edit: TraceEdit, session_ids: Collection[str], write: Write) -> Iterator[None]:
    """Around the part of an edit that writes to these sessions."""
    connection, project, stored = edit.connection, edit.project, edit.stored_sessions(session_ids)
    users = _users_of(connection, project, stored.keys()) if stored else {}
    before = {name: _version(connection, get_session(connection, project, name)) for name in users}
    yield
    for name, old in before.items():
        _keep(connection, project, old, users[name], write)
    for name in stored.keys() & edit.fingerprints.keys():
        _mask_copies(connection, project, name, edit.fingerprints[name])


def _users_of(connection: Connection, project: Project, session_ids: Set[str]) -> dict[str, list[_User]]:
    """A session that only has a result or a label has an empty list."""
    users: dict[str, list[_User]] = defaultdict(list)
    users |= {row.id: [] for row in where_in(connection, _JUDGED, session_ids, project=project.pk)}
    # Each is read once more when nobody else can change it.
    for row in list(where_in(connection, _USERS, session_ids, project=project.pk)):
        if seen := _case_using(connection, project, row.item, row.id):
            edit = SetEdit(connection, project, seen[0].set_name)
            if held := _case_using(connection, project, row.item, row.id):
                users[row.id].append(_User(edit, held[0].updated_at, *held))
    for set_name, settings in connection.execute(_SETTINGS, {"project": project.pk}).all():
        if session_ids & sources(settings) and (edit := SetEdit(connection, project, set_name)).found:
            for name in session_ids & sources(edit.scenario_set.metadata):
                users[name].append(_User(edit, edit.scenario_set.updated_at))
    return users


def _keep(connection: Connection, project: Project, old: _Version, users: list[_User], write: Write) -> None:
    first, copy, since = old.session.id, old.copy.session_id, 0
    session = find_session(connection, project, first)
    new = _version(connection, session) if session else None
    if new and new.trace_ids == old.trace_ids:
        if new.copy.session_id == copy:
            return
        if write == "spans":
            # What was saved before its last turn began to arrive gets the rest of that turn.
            since = old.session.updated_at
    users = [each for each in users if each.saved_at > since]
    own = exists().where(runs.c.pk == run_items.c.run, runs.c.project == project.pk)
    results = update(run_items).where(own, run_items.c.source == first, run_items.c.updated_at > since)
    has_results = connection.execute(results.values(source=copy)).rowcount
    outdated = _outdated_scores(connection, project, old, new, write)
    if write == "deletion":
        trace_ids = turn_trace_ids(copy, old.copy, {}, None)
    elif users or has_results or outdated:
        trace_ids = upload(TraceEdit(connection, project), copy, old.copy)
    else:
        return
    for user in users:
        _point_to_copy(user, old, trace_ids)
    moved = dict(zip(old.trace_ids, trace_ids, strict=True))
    for score in outdated:
        place = {"trace_id": moved.get(score.trace_id), "session_id": score.session_id and copy}
        results = update(run_items).where(own, run_items.c.trace_id == score.trace_id)
        is_of_result = (
            score.trace_id and connection.execute(results.values(trace_id=place["trace_id"])).rowcount
        )
        if score.trace_id == old.stand_in and not is_of_result:
            place = {"trace_id": stand_in(connection, project.pk, copy), "session_id": copy}
        connection.execute(update(scores).where(scores.c.pk == score.pk).values(place))


def _outdated_scores(
    connection: Connection, project: Project, old: _Version, new: _Version | None, write: Write
) -> list[Row[Any]]:
    """The scores on what has changed, if a label is among them. It is of use only beside the judges'."""
    query = scores_query(project)
    if write == "spans":
        # A program may send its score ahead of the spans that it is about.
        query = query.where(scores.c.source == "ANNOTATION")
    of_session = connection.execute(query.where(scores.c.session_id == old.session.id))
    given = [row for row in of_session if not row.trace_id]
    given += where_in(connection, query.where(among(scores.c.trace_id)), old.trace_ids)
    found = [row for row in given if not new or new.digest_of(row.trace_id) != old.digest_of(row.trace_id)]
    return found if any(row.name == LABEL for row in found) else []


def _case_using(
    connection: Connection, project: Project, pk: int, session_id: str
) -> tuple[Row[Any], Task] | None:
    """The item, if it uses this very session, and not only a later recording of it."""
    item = connection.execute(store.items_query(project, None, None).where(items.c.pk == pk)).first()
    if item is None:
        return None
    (task,) = tasks_of(connection, project, [item])
    return (item, task) if session_id in sources(task.metadata) else None


def _mask_copies(connection: Connection, project: Project, session_id: str, fingerprints: bytes) -> None:
    """A secret that a later request names must not stay in clear in a copy."""
    digests = sessions.c.id.between(f"{session_id}@{'0' * 12}", f"{session_id}@{'f' * 12}")
    for copy in connection.execute(select(sessions).where(sessions.c.project == project.pk, digests)).all():
        if first_id(copy.id) == session_id:
            recording, _ = load_recording(connection, copy)
            written = encode(recording.to_dict())
            if masks := Fingerprinter(project).find(from_bytes(fingerprints), written):
                upload(TraceEdit(connection, project), copy.id, masked(project, recording, masks))


def _version(connection: Connection, session: Row[Any]) -> _Version:
    recording, firsts = load_for_export(connection, session)
    copy, trace_ids = under_digest(redact_recording(recording)), [row.id for row in firsts]
    return _Version(session, copy, trace_ids, stand_in(connection, session.project, session.id))


def _point_to_copy(user: _User, old: _Version, trace_ids: list[str]) -> None:
    """It is the same case, so it is not checked again."""
    edit, first, copy = user.edit, old.session.id, old.copy.session_id
    # The same write may have changed another of its sessions.
    if user.item is None or user.task is None:
        settings = store.get_set(edit.connection, edit.project, edit.name).metadata
        edit.save_set(store.NewDataset(edit.name, metadata=with_also_moved(settings, first, copy)))
        return
    item = store.get_item(edit.connection, edit.project, user.item.id)
    turn = linked_turn(user.task, old.trace_ids)
    if not isinstance(item.metadata, dict | None):
        # Another tool's metadata that is no table has no room for the copy's id.
        if turn is not None:
            edit.save_item(store.as_new(item, source_trace_id=trace_ids[turn]))
        return
    metadata = with_also_moved(user.task.metadata | (item.metadata or {}), first, copy)
    if link(metadata, SESSION) == first:
        metadata |= {SESSION: copy, COPY: copy}
        if turn is not None:
            metadata[TRACE] = trace_ids[turn]
    edit.save_item(store.as_new(item, metadata=metadata))
