"""People's labels, good or bad, and how often each judge agrees with them.

A label is a score named `label` on a trace or a session. A judge is any other name of a score.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, Row, and_, delete, select

from relive.server.errors import Refusal
from relive.server.store.database import among, where_in
from relive.server.store.projects import Project
from relive.server.store.schema import scores, sessions, traces
from relive.server.store.scores import NewScore, save_scores, score_row, scores_query

LABEL = "label"
_IS_GOOD = {"good": True, "pass": True, "bad": False, "fail": False}
_OLDEST_FIRST = scores.c.timestamp, scores.c.pk


class Target(NamedTuple):
    """What a label is about. A result is labelled through the trace of its replay."""

    trace_id: str | None = None
    session_id: str | None = None

    def condition(self) -> Any:
        if self.trace_id:
            return scores.c.trace_id == self.trace_id
        return and_(scores.c.session_id == self.session_id, scores.c.trace_id.is_(None))


class Opinion(NamedTuple):
    """What one judge said of something that a person labelled."""

    label: Row[Any]
    score: Row[Any]
    is_labelled_good: bool
    is_judged_good: bool

    @property
    def agrees(self) -> bool:
        return self.is_labelled_good == self.is_judged_good


def _target_of(score: Row[Any]) -> Target:
    return Target(score.trace_id) if score.trace_id else Target(session_id=score.session_id)


def find_label(connection: Connection, project: Project, target: Target) -> Row[Any] | None:
    own = scores_query(project).where(scores.c.name == LABEL, target.condition())
    return connection.execute(own.order_by(*(column.desc() for column in _OLDEST_FIRST)).limit(1)).first()


def save_label(connection: Connection, project: Project, target: Target, value: str, note: str) -> None:
    if value not in ("good", "bad"):
        raise Refusal("a label is good or bad; choose one")
    score = NewScore(
        LABEL,
        value,
        id=f"{LABEL}-{hashlib.sha256(ascii(tuple(target)).encode()).hexdigest()[:32]}",
        trace_id=target.trace_id,
        session_id=target.session_id,
        comment=note or None,
        source="ANNOTATION",
    )
    save_scores(connection, [score_row(project, score)])


def remove_label(connection: Connection, project: Project, target: Target) -> None:
    own = scores.c.project == project.pk, scores.c.name == LABEL, target.condition()
    connection.execute(delete(scores).where(*own))


def opinions(connection: Connection, project: Project, threshold: float) -> dict[str, list[Opinion]]:
    """By judge. A session is good in a judge's eyes if none of its scores there, or on its turns, is bad."""
    query = scores_query(project).where(scores.c.name == LABEL).order_by(*_OLDEST_FIRST)
    labels = {_target_of(row): row for row in connection.execute(query)}
    given = _latest_scores(connection, project, _covered_by(connection, project, labels))
    found: dict[str, list[Opinion]] = defaultdict(list)
    for target, label in reversed(labels.items()):
        if (is_labelled_good := _is_good(label.value, threshold)) is None:
            continue
        by_judge: dict[str, Opinion] = {}
        for score in given[target]:
            is_judged_good = _is_good(score.value, 1 if score.data_type == "BOOLEAN" else threshold)
            if is_judged_good is False or (is_judged_good and score.name not in by_judge):
                by_judge[score.name] = Opinion(label, score, is_labelled_good, is_judged_good)
        for name, opinion in by_judge.items():
            found[name].append(opinion)
    return found


def _is_good(value: Any, threshold: float) -> bool | None:
    """None for a value that takes no side, such as DRIFT."""
    return _IS_GOOD.get(value.casefold()) if isinstance(value, str) else bool(value >= threshold)


def _covered_by(
    connection: Connection, project: Project, labelled: Collection[Target]
) -> dict[Target, list[Target]]:
    """For each place that may have scores, the labelled things that it is part of."""
    covered = defaultdict(list, {target: [target] for target in labelled})
    members = select(traces.c.id, sessions.c.id.label("session_id")).join_from(traces, sessions)
    own = members.where(sessions.c.project == project.pk, among(sessions.c.id))
    session_ids = [target.session_id for target in labelled if target.session_id]
    for trace in where_in(connection, own, session_ids):
        covered[Target(trace.id)].append(Target(session_id=trace.session_id))
    return covered


def _latest_scores(
    connection: Connection, project: Project, covered: dict[Target, list[Target]]
) -> dict[Target, list[Row[Any]]]:
    def on(column: Column[Any], ids: list[str | None]) -> Iterator[Row[Any]]:
        query = scores_query(project).where(among(column), scores.c.name != LABEL)
        return where_in(connection, query.order_by(*_OLDEST_FIRST), [each for each in ids if each])

    rows = (
        *on(scores.c.trace_id, [place.trace_id for place in covered]),
        *on(scores.c.session_id, [place.session_id for place in covered]),
    )
    given = defaultdict(list)
    for (place, *_), row in {(_target_of(row), row.observation_id, row.name): row for row in rows}.items():
        for target in covered.get(place, ()):
            given[target].append(row)
    return given
