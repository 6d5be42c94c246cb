"""Observations across traces, which is how Langfuse 5 reads them."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from sqlalchemy import Row
from starlette.responses import Response

from relive.data.recording import Observation
from relive.server.api.lists import Limit
from relive.server.api.replies import sessions as replies
from relive.server.api.routing import Call, Names, Operation, strict_reply
from relive.server.api.views import TraceWriter
from relive.server.errors import Refusal
from relive.server.store import sessions
from relive.server.store.codec import to_nanos
from relive.server.store.paging import PageRequest
from relive.server.store.summaries import nanos_or
from relive.values.tagged import to_json

# Observations have no index of their own, so a request opens only so many traces before it answers.
_TRACES_AT_ONCE, _MOST_TRACES = 50, 1_000


class ObservationQuery(Struct, rename="camel"):
    limit: Limit = 50
    cursor: str = "."
    fields: Names = []
    session_id: str | None = None
    trace_id: str | None = None
    user_id: str | None = None
    environment: Names = []
    type: str | None = None
    name: str | None = None
    level: str | None = None
    parent_observation_id: str | None = None
    from_start_time: str | None = None
    to_start_time: str | None = None

    def admits(self, item: Observation, start: int) -> bool:
        pairs = zip(
            (self.type, self.name, self.level, self.parent_observation_id),
            (item.type, item.name, item.level, item.parent_id),
            strict=True,
        )
        return (
            all(wanted in (None, found) for wanted, found in pairs)
            and (not self.from_start_time or start >= to_nanos(self.from_start_time))
            and (not self.to_start_time or start < to_nanos(self.to_start_time))
        )


def list_observations(call: Call) -> Response:
    """List observations, the newest trace's first. Inputs and outputs come only if `fields` names `io`.

    A page may be short, so follow `meta.cursor` until it is null.
    """
    if "filter" in call.request.query_params:
        raise Refusal("filter is not supported; use sessionId, traceId, type, name or level")
    asked = call.query(ObservationQuery)
    writer = TraceWriter(call.project, include_io="io" in ",".join(asked.fields).replace(" ", "").split(","))
    data: list[dict[str, Any]] = []
    cursor = None
    for place, trace, item in _walk(call, asked):
        if item is None or len(data) == asked.limit:
            cursor = place
            break
        if asked.admits(item, nanos_or(item.start_time, trace.timestamp)):
            session_id = None if trace.implicit else trace.session_id
            about = {"projectId": call.project.id, "sessionId": session_id, "userId": trace.user_id}
            data.append(writer.observation(trace, item) | to_json(about))
    return strict_reply({"data": data, "meta": {"cursor": cursor}})


def _walk(call: Call, asked: ObservationQuery) -> Iterator[tuple[str, Row[Any], Observation | None]]:
    """Each observation with the cursor that resumes at it. One that is None says that it is time to stop."""
    after, _, done = asked.cursor.partition(".")
    skip = int(done) if done.isdecimal() and len(done) < 10 else 0
    wanted = sessions.Filter(asked.environment, user_id=asked.user_id, session_id=asked.session_id)
    for opened in range(0, _MOST_TRACES + 1, _TRACES_AT_ONCE):
        if asked.trace_id:
            rows = list(sessions.find_traces(call.connection, call.project, [asked.trace_id]).values())
        else:
            page = PageRequest(_TRACES_AT_ONCE, cursor=after)
            rows = list(sessions.list_page(call.connection, call.project, "traces", wanted, page).rows)
        if rows and opened == _MOST_TRACES:
            yield f"{after}.", rows[0], None
        for row, body in zip(rows, sessions.load_bodies(call.connection, rows), strict=True):
            for number, item in enumerate(body.turn().observations[skip:], skip):
                yield f"{after}.{number}", row, item
            after, skip = f"{row.timestamp}_{row.pk}", 0
        if len(rows) < _TRACES_AT_ONCE:
            return


ROUTES = [Operation("GET", "/v2/observations", list_observations, replies.Observations, ObservationQuery)]
