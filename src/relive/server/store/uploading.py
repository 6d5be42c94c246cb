"""Storing a whole recording as a session."""

from msgspec import structs
from sqlalchemy import delete, insert

from relive.data.hashing import hash_repr
from relive.data.recording import listed_environment
from relive.formats.recording import Recording
from relive.server.errors import Conflict
from relive.server.store.schema import uploads
from relive.server.store.session_secrets import mask_sessions
from relive.server.store.summaries import user_of
from relive.server.store.trace_edit import Trace, TraceEdit


def upload(
    edit: TraceEdit, session_id: str, recording: Recording, first_trace_id: str | None = None
) -> list[str]:
    """The recording is masked already. Returns its turns' trace ids."""
    heading = structs.replace(recording, session_id=session_id, traces=[]).to_dict()
    edit.lock(names_in(session_id, recording, first_trace_id))
    edit.take_session(session_id)
    traced = {trace.body.traced_turn_id(): trace.id for trace in edit.traces.values() if trace.body.spans}
    ids = turn_trace_ids(session_id, recording, traced, first_trace_id)
    edit.take(set(ids) - edit.traces.keys())
    for trace in edit.traces.values():
        if trace.session_id != session_id and (trace.body.uploaded or trace.body.named_session()):
            raise Conflict(f"trace {trace.id!r} is in session {trace.session_id!r}; use another traceId")
        trace.body.uploaded = trace.position = trace.environment = trace.user_id = None
    for position, (trace_id, turn) in enumerate(zip(ids, recording.traces, strict=True)):
        trace = edit.traces.pop(trace_id, Trace(trace_id, session_id))
        trace.body.uploaded, trace.position = turn, position
        trace.session_id, trace.environment = session_id, listed_environment(recording)
        trace.user_id = user_of(recording)
        edit.traces[trace_id] = trace
    for trace in list(edit.traces.values()):
        if trace.body.uploaded is None and not trace.body.spans:
            edit.drop(trace.id)
    mask_sessions(edit, ())
    session = edit.save((session_id, recording.environment))[session_id]
    edit.connection.execute(delete(uploads).where(uploads.c.session == session))
    edit.connection.execute(insert(uploads).values(session=session, document=heading))
    return ids


def names_in(session_id: str, recording: Recording, first_trace_id: str | None) -> set[str]:
    """What an upload locks."""
    return {session_id, *turn_trace_ids(session_id, recording, {}, first_trace_id)}


def turn_trace_ids(
    session_id: str, recording: Recording, traced: dict[str, str], first: str | None
) -> list[str]:
    """A turn that was loaded from this session's spans goes back to its trace. Other turn ids, such as
    `turn-0`, repeat between sessions, so they cannot be trace ids."""
    ids: dict[str, None] = {}
    for position, turn in enumerate(recording.traces):
        own = first if first and position == 0 else traced.get(turn.id)
        derived = hash_repr((session_id, position), 32)
        ids[derived if own is None or own in ids else own] = None
    if len(ids) < len(recording.traces):
        raise Conflict("traceId is the id of a later turn of this session; use another")
    return list(ids)
