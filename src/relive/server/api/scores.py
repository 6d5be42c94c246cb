"""Scores, by the routes of each generation of Langfuse's SDK."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import Struct
from sqlalchemy import Row
from starlette.responses import Response

from relive.data.errors import ReliveError
from relive.server import payloads
from relive.server.api.lists import Paged, list_rows, where_given
from relive.server.api.replies import scores as replies
from relive.server.api.replies.common import Listed, Message
from relive.server.api.routing import Call, Operation, reply
from relive.server.api.views import filled
from relive.server.errors import Refusal
from relive.server.store import schema, scores
from relive.server.store.codec import to_nanos
from relive.server.store.projects import Project


class ScoreQuery(Paged):
    name: str | None = None
    source: str | None = None
    data_type: str | None = None
    environment: str | None = None
    config_id: str | None = None
    trace_id: str | None = None
    observation_id: str | None = None
    session_id: str | None = None
    dataset_run_id: str | None = None
    experiment_id: str | None = None
    from_timestamp: str | None = None
    to_timestamp: str | None = None


class Batch(Struct):
    batch: list[Any]


class _Event(Struct):
    type: str
    body: Any
    timestamp: str | None = None


def score_view(project: Project, row: Row[Any]) -> dict[str, Any]:
    """Langfuse's older form, in which `value` is always a number and a text is `stringValue`."""
    value, text = (0, row.value) if isinstance(row.value, str) else (row.value, None)
    text = str(bool(value)) if row.data_type == "BOOLEAN" else text
    return filled(replies.Score, row, project_id=project.id, value=value, string_value=text)


def typed_score_view(project: Project, row: Row[Any]) -> dict[str, Any]:
    """Langfuse's current form, in which `value` has its own type and the target is `subject`."""
    targets = {
        "observation": row.observation_id,
        "trace": row.trace_id,
        "session": row.session_id,
        "experiment": row.dataset_run_id,
    }
    kind = next(kind for kind, target in targets.items() if target)
    subject = {"kind": kind, "id": targets[kind]} | ({"traceId": row.trace_id} if row.observation_id else {})
    value = bool(row.value) if row.data_type == "BOOLEAN" else row.value
    return score_view(project, row) | {"value": value, "subject": subject}


def _save_each(
    call: Call, given: list[Any], read: Callable[[Call, Any], scores.NewScore]
) -> list[str | None]:
    """Stores the valid ones. Returns why each was refused, or None."""
    rows = []
    causes: list[str | None] = []
    for one in given:
        try:
            rows.append(scores.score_row(call.project, read(call, one)))
            causes.append(None)
        except ReliveError as error:
            causes.append(str(error))
    call.write(scores.save_scores, rows)
    return causes


def save_scores(call: Call) -> Any:
    """Store a score, or an array of them. One of an id that exists replaces it."""
    given = payloads.parse_json(call.data)
    if not isinstance(given, list):
        row = scores.score_row(call.project, _score(call, given))
        call.write(scores.save_scores, [row])
        return {"id": row["id"]}
    causes = _save_each(call, given, _score)
    errors = [{"message": f"score {number}: {cause}"} for number, cause in enumerate(causes, 1) if cause]
    if errors:
        return reply({"accepted": len(given) - len(errors), "rejected": len(errors), "errors": errors}, 207)
    return reply({"message": "Accepted"}, 202)


def ingest_events(call: Call) -> Response:
    """Store the `score-create` events of a batch, as Langfuse 3 and 4 send them. Spans go by OTLP."""
    events = payloads.convert(payloads.parse_json(call.data), Batch).batch
    successes, errors = [], []
    for event, cause in zip(events, _save_each(call, events, _score_in), strict=True):
        named = event.get("id") if isinstance(event, dict) else None
        event_id = named if isinstance(named, str) else ""
        if cause:
            errors.append({"id": event_id, "status": 400, "message": cause})
        else:
            successes.append({"id": event_id, "status": 201})
    return reply({"successes": successes, "errors": errors}, 207)


def _score(call: Call, given: Any) -> scores.NewScore:
    return call.read(given, scores.NewScore)


def _score_in(call: Call, given: Any) -> scores.NewScore:
    event = payloads.convert(given, _Event)
    if event.type != "score-create":
        raise Refusal(f"{event.type[:40]!r} events are not stored; send traces to /api/public/otel/v1/traces")
    score = _score(call, event.body)
    score.timestamp = score.timestamp or event.timestamp
    return score


def _list(call: Call, view: Callable[[Project, Row[Any]], Any]) -> Any:
    asked, columns = call.query(ScoreQuery), schema.scores.c
    wanted = {columns[name]: getattr(asked, name) for name in asked.__struct_fields__ if name in columns}
    wanted[columns.dataset_run_id] = asked.dataset_run_id or asked.experiment_id
    query = where_given(scores.scores_query(call.project), wanted)
    if asked.from_timestamp:
        query = query.where(columns.timestamp >= to_nanos(asked.from_timestamp))
    if asked.to_timestamp:
        query = query.where(columns.timestamp < to_nanos(asked.to_timestamp))
    return list_rows(call, query, [columns.timestamp, columns.pk], asked, partial(view, call.project))


def list_scores(call: Call) -> Any:
    """List scores, newest first. A text is in `stringValue`."""
    return _list(call, score_view)


def list_typed_scores(call: Call) -> Any:
    """List scores, newest first. `value` is a number, a boolean or a text."""
    return _list(call, typed_score_view)


def get_score(call: Call) -> Any:
    """One score."""
    return score_view(call.project, scores.get_score(call.connection, call.project, call.path("id")))


def delete_score(call: Call) -> Response:
    """Remove a score."""
    call.delete(schema.scores, scores.get_score, call.path("id"))
    return Response(status_code=204)


ROUTES = [
    Operation(
        "POST",
        "/scores",
        save_scores,
        {200: replies.SavedScore, 202: Message, 207: replies.SomeScoresRefused},
        body=scores.NewScore | list[scores.NewScore],
    ),
    Operation("POST", "/ingestion", ingest_events, {207: replies.Ingested}, body=Batch),
    Operation("GET", "/scores", list_scores, Listed[replies.Score], ScoreQuery),
    Operation("GET", "/v2/scores", list_scores, Listed[replies.Score], ScoreQuery),
    Operation("GET", "/v3/scores", list_typed_scores, Listed[replies.TypedScore], ScoreQuery),
    Operation("GET", "/v2/scores/{id}", get_score, replies.Score),
    Operation("DELETE", "/scores/{id}", delete_score, {204: None}),
]
