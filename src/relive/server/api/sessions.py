"""Sessions and traces."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from starlette.responses import Response, StreamingResponse

from relive.data.limits import MIB
from relive.formats.http_model_calls import import_document
from relive.server.api import views
from relive.server.api.lists import Paged, listed
from relive.server.api.replies import sessions as replies
from relive.server.api.replies.common import Listed, Message
from relive.server.api.routing import Call, Names, Operation, strict_reply
from relive.server.api.scores import score_view
from relive.server.errors import NotFound
from relive.server.payloads import check_limits, parse_json
from relive.server.store import schema, sessions, writing
from relive.server.store.codec import to_nanos
from relive.server.store.scores import scores_query
from relive.values.tagged import to_json

# How deep a fixture puts a value, at most.
_FIXTURE_DEPTH = 16


class SessionQuery(Paged):
    environment: Names = []
    from_timestamp: str | None = None
    to_timestamp: str | None = None
    search: Annotated[str, Meta(max_length=1000)] | None = None
    tool: str | None = None
    errors: bool | None = None
    user_id: str | None = None
    label: sessions.Labelled | None = None

    def filter(self, **more: Any) -> sessions.Filter:
        since, until = (to_nanos(text) if text else None for text in (self.from_timestamp, self.to_timestamp))
        return sessions.Filter(
            self.environment,
            since,
            until,
            self.search,
            self.tool,
            self.errors,
            self.user_id,
            self.label,
            **more,
        )


class TraceQuery(SessionQuery):
    session_id: str | None = None
    name: str | None = None
    tags: Names = []


class Detail(Struct):
    include_io: bool = field(default=True, name="includeIO")


class Upload(Struct, rename="camel"):
    trace_id: Annotated[str | None, Meta(description="The id to give the first turn's trace")] = None


def list_sessions(call: Call) -> Any:
    """List sessions, newest first. Replays are left out unless `environment` asks for them."""
    asked = call.query(SessionQuery)
    return _list(call, "sessions", asked, asked.filter(), views.session_summary)


def list_traces(call: Call) -> Any:
    """List traces, newest first. Replays are left out unless `environment` asks for them."""
    asked = call.query(TraceQuery)
    wanted = asked.filter(session_id=asked.session_id, name=asked.name, tags=asked.tags or ())
    return _list(call, "traces", asked, wanted, views.trace_summary)


def _list(
    call: Call, kind: sessions.Kind, asked: Paged, wanted: sessions.Filter, view: Callable[..., Any]
) -> Any:
    page = sessions.list_page(call.connection, call.project, kind, wanted, asked.request())
    total = len(page.rows)
    if not asked.is_all(page):
        total = sessions.count(call.connection, call.project, kind, wanted)
    return listed([view(call.project, row) for row in page.rows], page, asked, total)


def get_session(call: Call) -> Response:
    """A session with its traces, one for each turn, and their observations. Nothing is cut."""
    writer = views.TraceWriter(call.project, include_io=call.query(Detail).include_io)
    session = sessions.get_session(call.connection, call.project, call.path("id"))
    recording, rows = sessions.load_recording(call.connection, session)
    heading = views.session_summary(call.project, session) | {"metadata": recording.metadata}
    pieces = _pieces(to_json(heading), map(writer.trace, rows, recording.traces))
    # Written out in full, the histories are quadratic in the conversation, so a long one is streamed.
    first, second = next(pieces), next(pieces, None)
    if second is None:
        return Response(first, media_type="application/json")
    return StreamingResponse(chain((first, second), pieces), media_type="application/json")


def _pieces(heading: dict[str, Any], traces: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    encoder = msgspec.json.Encoder()
    piece = bytearray(encoder.encode(heading)[:-1] + b',"traces":[')
    for number, trace in enumerate(traces):
        if len(piece) > 4 * MIB:
            yield bytes(piece)
            piece.clear()
        piece += b"," if number else b""
        encoder.encode_into(trace, piece, -1)
    yield bytes(piece + b"]}")


def get_trace(call: Call) -> Response:
    """A trace with its observations and scores."""
    writer = views.TraceWriter(call.project, include_io=call.query(Detail).include_io)
    row = sessions.get_trace(call.connection, call.project, call.path("id"))
    (body,) = sessions.load_bodies(call.connection, [row])
    own = scores_query(call.project).where(schema.scores.c.trace_id == row.id)
    scores = [score_view(call.project, score) for score in call.connection.execute(own.order_by("pk"))]
    return strict_reply(writer.trace(row, body.turn()) | {"scores": to_json(scores)})


def get_recording(call: Call) -> Response:
    """A session as a fixture document, which keeps every value's type and each message once."""
    session = sessions.get_session(call.connection, call.project, call.path("id"))
    return strict_reply(sessions.load_for_export(call.connection, session)[0].to_dict())


def put_recording(call: Call) -> Any:
    """Store a fixture document as this session, in place of an earlier upload.

    With `If-None-Match: *`, a session that exists stays as it is, and the reply is 412.
    """
    document = parse_json(call.data)
    check_limits(document, len(call.data), _FIXTURE_DEPTH)
    recording = import_document(document)
    session_id, trace_id = call.path("id"), call.query(Upload).trace_id
    only_new = call.request.headers.get("if-none-match") == "*"
    trace_ids = writing.store_recording(
        call.for_writing(), call.project, session_id, recording, trace_id, only_new=only_new
    )
    return {"id": session_id, "traceIds": trace_ids}


def delete_session(call: Call) -> Any:
    """Remove a session for good, with its traces, messages and scores."""
    if not writing.delete_sessions(call.for_writing(), call.project, [call.path("id")]):
        raise NotFound("session", call.path("id"))
    return {"message": "Session deleted"}


ROUTES = [
    Operation("GET", "/sessions", list_sessions, Listed[replies.SessionSummary], SessionQuery),
    Operation("GET", "/sessions/{id}/recording", get_recording, replies.Fixture),
    Operation("PUT", "/sessions/{id}/recording", put_recording, replies.Uploaded, Upload, dict[str, Any]),
    # Gateway's SDK sends the slashes of an id as they are.
    Operation("GET", "/sessions/{id:path}", get_session, replies.Session, Detail),
    Operation("DELETE", "/sessions/{id:path}", delete_session, Message),
    Operation("GET", "/traces", list_traces, Listed[replies.TraceSummary], TraceQuery),
    Operation("GET", "/traces/{id}", get_trace, replies.ScoredTrace, Detail),
]
