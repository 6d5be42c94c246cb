"""Replies about scores."""

from typing import Any, Literal

from relive.server.api.replies.common import ApiObject, Message, Stamped, Time


class ScoreFields(Stamped):
    id: str
    project_id: str
    name: str
    string_value: str | None
    data_type: str
    source: str
    comment: str | None
    metadata: Any
    config_id: str | None
    environment: str
    trace_id: str | None
    observation_id: str | None
    session_id: str | None
    dataset_run_id: str | None
    timestamp: Time


class Score(ScoreFields):
    value: float


class Subject(ApiObject):
    kind: Literal["observation", "trace", "session", "experiment"]
    id: str
    trace_id: str | None = None


class TypedScore(ScoreFields):
    value: float | bool | str
    subject: Subject


class SavedScore(ApiObject):
    id: str


class SomeScoresRefused(ApiObject):
    accepted: int
    rejected: int
    errors: list[Message]


class EventOutcome(ApiObject):
    id: str
    status: int
    message: str | None = None


class Ingested(ApiObject):
    successes: list[EventOutcome]
    errors: list[EventOutcome]
