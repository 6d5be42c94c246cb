"""Scores. A score names its target by id alone, as it may arrive first."""

import time
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Row, Select, and_, exists, or_, select

from relive.server.errors import Refusal, existing
from relive.server.store.codec import encode, to_nanos
from relive.server.store.database import upsert
from relive.server.store.fingerprints import Fingerprinter, from_bytes
from relive.server.store.masking import masked
from relive.server.store.projects import Project
from relive.server.store.scenario_sets import Id, new_id
from relive.server.store.schema import run_items, runs, scores, sessions, traces
from relive.server.store.summaries import DEFAULT_ENVIRONMENT
from relive.values.tagged import to_json

LABEL = "label"
"""The name of the scores that people give."""
GOOD_FROM = 0.5
STANDS_FOR_SESSION = or_(traces.c.implicit, and_(sessions.c.hidden, traces.c.position == 0))
"""A result knows its replay by one trace. A label of that session goes there, so that both show the same."""

_SIDES = {"good": True, "pass": True, "bad": False, "fail": False}
_COPIED = ("name", "trace_id", "observation_id", "session_id", "dataset_run_id", "config_id")


class NewScore(Struct, rename="camel"):
    """A score of this id is replaced if it exists."""

    name: Id
    value: bool | int | float | str
    id: Id | None = None
    data_type: Literal["NUMERIC", "BOOLEAN", "CATEGORICAL", "TEXT", "CORRECTION"] | None = None
    trace_id: Id | None = None
    observation_id: Id | None = None
    session_id: Id | None = None
    dataset_run_id: Id | None = None
    comment: str | None = None
    metadata: Any = None
    config_id: Id | None = None
    environment: Id | None = None
    source: Literal["API", "EVAL", "ANNOTATION"] | None = None
    timestamp: str | None = None


def score_row(project: Project, new: NewScore) -> dict[str, Any]:
    """What `save_scores` stores, if the score is valid."""
    if not (new.trace_id or new.session_id or new.dataset_run_id):
        raise Refusal("the score has no target; give a traceId, a sessionId or a datasetRunId")
    data_type = new.data_type or {bool: "BOOLEAN", str: "CATEGORICAL"}.get(type(new.value), "NUMERIC")
    if data_type in ("NUMERIC", "BOOLEAN"):
        if isinstance(new.value, str) or not abs(new.value) < 1e308:
            raise Refusal(f"the value of a {data_type} score must be a finite number")
        if data_type == "BOOLEAN" and new.value not in (0, 1):
            raise Refusal("the value of a BOOLEAN score must be 0 or 1")
    elif not isinstance(new.value, str):
        raise Refusal(f"the value of a {data_type} score must be text")
    value = int(new.value) if isinstance(new.value, bool) else new.value
    now = time.time_ns()
    return {
        **{name: getattr(new, name) for name in _COPIED},
        **masked(project, {"value": value, "comment": new.comment, "metadata": new.metadata}),
        "project": project.pk,
        "id": new.id or new_id(),
        "data_type": data_type,
        "is_good": is_good(value) if new.name == LABEL else None,
        "source": new.source or "API",
        "environment": new.environment or DEFAULT_ENVIRONMENT,
        "timestamp": to_nanos(new.timestamp) if new.timestamp else now,
        "created_at": now,
        "updated_at": now,
    }


def is_good(value: Any, threshold: float = GOOD_FROM) -> bool | None:
    """None for a value that takes no side, such as DRIFT."""
    return _SIDES.get(value.casefold()) if isinstance(value, str) else bool(value >= threshold)


def stand_in(connection: Connection, project_pk: int, session_id: str) -> str | None:
    """The id of the trace that `STANDS_FOR_SESSION`, if it has one."""
    own = sessions.c.project == project_pk, sessions.c.id == session_id, STANDS_FOR_SESSION
    return connection.scalar(select(traces.c.id).join_from(sessions, traces).where(*own))


def is_of_a_result() -> ColumnElement[bool]:
    own = runs.c.pk == run_items.c.run, runs.c.project == scores.c.project
    return exists().where(run_items.c.trace_id == scores.c.trace_id, *own)


def _mask_known_secrets(connection: Connection, project: Project, row: dict[str, Any]) -> None:
    """A comment may quote a secret that only its session gives away."""
    texts = {name: row[name] for name in ("value", "comment", "metadata")}
    if not (row["comment"] or row["metadata"] or isinstance(row["value"], str)):
        return
    of_trace = select(traces.c.session).where(traces.c.project == project.pk, traces.c.id == row["trace_id"])
    is_its = or_(sessions.c.id == row["session_id"], sessions.c.pk.in_(of_trace))
    stored = select(sessions.c.fingerprints).where(sessions.c.project == project.pk, is_its)
    if known := {each for data in connection.scalars(stored) for each in from_bytes(data)}:
        row |= masked(project, texts, Fingerprinter(project).find(known, encode(to_json(texts))))


def save_scores(connection: Connection, project: Project, rows: list[dict[str, Any]]) -> None:
    for row in rows:
        _mask_known_secrets(connection, project, row)
        if row["name"] == LABEL and row["session_id"] and not row["trace_id"]:
            row["trace_id"] = stand_in(connection, row["project"], row["session_id"])
    if latest := {row["id"]: row for row in rows}:
        add = upsert(connection, scores)
        changes = {name: add.excluded[name] for name in rows[0] if name != "created_at"}
        save = add.on_conflict_do_update(index_elements=["project", "id"], set_=changes)
        connection.execute(save, list(latest.values()))


def scores_query(project: Project) -> Select[Any]:
    return select(scores).where(scores.c.project == project.pk)


def get_score(connection: Connection, project: Project, score_id: str) -> Row[Any]:
    query = scores_query(project).where(scores.c.id == score_id)
    return existing(connection.execute(query).first(), "score", score_id)
