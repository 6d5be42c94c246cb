"""The ways that sessions come and go: spans, uploads and deletion. All content is masked here."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, bindparam, select

from relive.formats.recording import Recording
from relive.formats.spans.span import Span
from relive.redaction.redactor import redact_recording
from relive.server.errors import Conflict, Taken
from relive.server.store import runs
from relive.server.store.codec import check_id
from relive.server.store.database import Database, among, where_in
from relive.server.store.masking import SpanMasker
from relive.server.store.packing import Packed, by_trace
from relive.server.store.projects import Project
from relive.server.store.schema import traces
from relive.server.store.session_copies import keeping_recordings
from relive.server.store.session_secrets import mask_sessions
from relive.server.store.trace_edit import Trace, TraceEdit
from relive.server.store.uploading import names_in, upload

_TRACE_IDS = select(traces.c.id).where(traces.c.project == bindparam("project"), among(traces.c.id))


def check_span(span: Span) -> None:
    check_id("its session's id", span.session_id)
    check_id("its environment", span.environment)
    runs.check_experiment(span)


def store_spans(database: Database, project: Project, spans: list[Span]) -> None:
    """Commit spans that passed `check_span`."""
    masker = SpanMasker(project, spans)
    store_arrivals(database, project, by_trace(masker.masked()), masker.secrets)


def store_arrivals(
    database: Database, project: Project, arrivals: Mapping[str, list[Span] | Packed], secrets: list[str]
) -> None:
    """Commit traces in which the `secrets` are masked. It is a Conflict if a packed one is no longer new."""
    spans = [span for each in arrivals.values() if not isinstance(each, Packed) for span in each]
    sessions = [each.session_id for each in (*spans, *arrivals.values()) if not isinstance(each, list)]

    def work(connection: Connection) -> bool:
        edit = TraceEdit(connection, project)
        edit.lock({*arrivals, *filter(None, sessions)})
        edit.take(arrivals)
        for trace_id, arrived in arrivals.items():
            trace = edit.traces.setdefault(trace_id, Trace(trace_id, trace_id))
            if not isinstance(arrived, Packed):
                trace.body.add(arrived)
                if trace.body.uploaded is None:
                    trace.session_id = trace.body.named_session() or trace_id
            elif trace.stored:
                raise Conflict(f"trace {trace_id!r} is no longer new")
            else:
                trace.session_id, trace.packed = arrived.session_id, arrived
        runs.file_experiments(connection, project, spans)
        held = (each.stored.session_id for each in edit.traces.values() if each.stored)
        touched = {*held, *(each.session_id for each in edit.traces.values())}
        with keeping_recordings(edit, touched, "spans"):
            has_masked_stored = mask_sessions(edit, secrets)
            edit.save()
        return has_masked_stored

    if not arrivals:
        return
    if database.write(work):
        database.erase_deleted()


def stored_traces(database: Database, project: Project, trace_ids: Collection[str]) -> set[str]:
    with database.read() as connection:
        return {row.id for row in where_in(connection, _TRACE_IDS, trace_ids, project=project.pk)}


def store_recording(
    database: Database,
    project: Project,
    session_id: str,
    recording: Recording,
    first_trace_id: str | None,
    *,
    only_new: bool,
) -> list[str]:
    """Replace the session's earlier upload, and keep what came as spans. Returns the turns' trace ids."""
    check_id("the session's id", session_id)
    check_id("the session's environment", recording.environment)
    check_id("traceId", first_trace_id)
    recording = redact_recording(recording)

    def work(connection: Connection) -> list[str]:
        edit = TraceEdit(connection, project)
        edit.lock(names_in(session_id, recording, first_trace_id))
        if only_new and edit.stored_sessions([session_id]):
            raise Taken(f"this project already has a session {session_id!r}; use another id")
        with keeping_recordings(edit, [session_id], "upload"):
            return upload(edit, session_id, recording, first_trace_id)

    return database.write(work)


def delete_sessions(database: Database, project: Project, session_ids: Collection[str]) -> int:
    """Remove sessions with their traces, messages and scores. Returns how many there were."""

    def work(connection: Connection) -> int:
        edit = TraceEdit(connection, project)
        with keeping_recordings(edit, session_ids, "deletion"):
            return edit.delete_sessions(session_ids)

    count = database.write(work)
    if count:
        database.erase_deleted()
    return count
