"""Replies about sessions, traces and observations."""

from typing import Any

from relive.server.api.replies.common import ApiObject, Time
from relive.server.api.replies.scores import Score


class Usage(ApiObject):
    input: int
    output: int
    total: int


class Summary(ApiObject):
    id: str
    project_id: str
    environment: str
    user_id: str | None
    latency: float
    input_preview: str | None
    output_preview: str | None
    tools: list[str]
    observation_count: int
    error_count: int
    usage: Usage


class SessionSummary(Summary):
    created_at: Time
    updated_at: Time
    trace_count: int


class TraceSummary(Summary):
    name: str | None
    timestamp: Time
    session_id: str | None
    tags: list[str]
    public: bool
    html_path: str


class Observation(ApiObject, kw_only=True):
    id: str
    trace_id: str
    type: str
    name: str
    level: str
    status_message: Any
    model: str | None
    model_parameters: dict[str, Any] | None
    parent_observation_id: str | None
    start_time: str
    end_time: str | None
    environment: str
    usage: Usage
    usage_details: dict[str, int]
    cost_details: dict[str, float]
    metadata: dict[str, Any]
    input: Any
    output: Any
    captured: bool = True


class Trace(TraceSummary):
    input: Any
    output: Any
    error: str | None
    metadata: dict[str, Any]
    observations: list[Observation]


class ScoredTrace(Trace):
    scores: list[Score]


class Session(SessionSummary):
    metadata: dict[str, Any]
    traces: list[Trace]


class ListedObservation(Observation):
    project_id: str
    session_id: str | None
    user_id: str | None


class Cursor(ApiObject):
    cursor: str | None


class Observations(ApiObject):
    data: list[ListedObservation]
    meta: Cursor


class Uploaded(ApiObject):
    id: str
    trace_ids: list[str]


class Fixture(ApiObject):
    """A fixture document. The manual's page on fixtures has its other fields."""

    format_version: int
    session_id: str
