"""Sessions, traces and observations in the spelling that Gateway's and Langfuse's clients read."""

from functools import cache
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Row

from relive.data import times
from relive.data.history import History, Message
from relive.data.recording import Observation, Turn, total_usage
from relive.server.api.replies.common import Time
from relive.server.api.replies.sessions import SessionSummary, TraceSummary
from relive.server.store.projects import Project
from relive.server.store.summaries import from_lines
from relive.server.web.addresses import url
from relive.values.tagged import to_json


def filled(shape: type[Struct], row: Any, **given: Any) -> dict[str, Any]:
    """A reply of this shape. Each field is the row's column of that name, unless it is given."""
    reply = {}
    for name, spelled, is_time in _fields(shape):
        value = given[name] if name in given else getattr(row, name)
        reply[spelled] = times.from_nanos(value) if is_time else value
    return reply


@cache
def _fields(shape: type[Struct]) -> list[tuple[str, str, bool]]:
    return [(each.name, each.encode_name, each.type == Time) for each in msgspec.structs.fields(shape)]


def _summary(shape: type[Struct], project: Project, row: Row[Any], **given: Any) -> dict[str, Any]:
    return filled(
        shape,
        row,
        project_id=project.id,
        latency=(row.end_time - row.timestamp) / 1e9,
        tools=from_lines(row.tools),
        observation_count=row.observations,
        error_count=row.errors,
        usage={"input": row.input_tokens, "output": row.output_tokens, "total": row.total_tokens},
        **given,
    )


def session_summary(project: Project, row: Row[Any]) -> dict[str, Any]:
    return _summary(SessionSummary, project, row, created_at=row.timestamp, trace_count=row.turns)


def trace_summary(project: Project, row: Row[Any]) -> dict[str, Any]:
    session_id, tags = None if row.implicit else row.session_id, from_lines(row.tags)
    path = url("/trace", id=row.id)
    return _summary(
        TraceSummary, project, row, session_id=session_id, tags=tags, public=False, html_path=path
    )


class TraceWriter:
    """Spells whole traces as strict JSON data. A message that many model calls repeat is encoded once."""

    def __init__(self, project: Project, *, include_io: bool) -> None:
        self._project = project
        self._include_io = include_io
        self._messages: dict[int, tuple[Message, msgspec.Raw]] = {}

    def trace(self, row: Row[Any], turn: Turn) -> dict[str, Any]:
        summary = trace_summary(self._project, row)
        return {
            **to_json(summary | {"name": turn.name, "tags": turn.tags, "error": turn.error}),
            **self._exchange(turn.input, turn.output),
            "metadata": to_json(turn.metadata),
            "observations": [self.observation(row, item) for item in turn.observations],
        }

    def observation(self, trace: Row[Any], item: Observation) -> dict[str, Any]:
        counts = {kind: count for kind, count in (item.usage or {}).items() if type(count) is int}
        fields = {
            "id": item.id,
            "traceId": trace.id,
            "type": item.type,
            "name": item.name,
            "level": item.level,
            # A span that did not fail may have one too.
            "statusMessage": item.metadata.get("statusMessage") if item.error is None else item.error,
            "model": item.model,
            "modelParameters": item.request,
            "parentObservationId": item.parent_id,
            "startTime": item.start_time or times.from_nanos(trace.timestamp),
            "endTime": item.end_time,
            "environment": trace.environment,
            "usage": total_usage([item]) or {"input": 0, "output": 0, "total": 0},
            "usageDetails": counts,
            "costDetails": {},
            "metadata": item.metadata,
        }
        if not item.captured:
            fields["captured"] = False
        return {**to_json(fields), **self._exchange(item.stored_input, item.output)}

    def _exchange(self, given: Any, output: Any) -> dict[str, Any]:
        if not self._include_io:
            return {"input": None, "output": None}
        spelled = list(map(self._message, given)) if isinstance(given, History) else to_json(given)
        return {"input": spelled, "output": to_json(output)}

    def _message(self, message: Message) -> msgspec.Raw:
        if id(message) not in self._messages:
            self._messages[id(message)] = message, msgspec.Raw(msgspec.json.encode(to_json(message)))
        return self._messages[id(message)][1]
