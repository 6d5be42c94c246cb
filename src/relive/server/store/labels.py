"""People's labels, good or bad, and how often each judge agrees with them.

A label is a score named `label` on a trace or a session. A judge is any other name of a score.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, Row, Table, and_, case, delete, func, select

from relive.server.errors import Conflict, Refusal
from relive.server.store.database import among, lock, where_in
from relive.server.store.projects import Project
from relive.server.store.schema import scores, sessions, traces
from relive.server.store.scores import (
    LABEL,
    STANDS_FOR_SESSION,
    NewScore,
    is_good,
    save_scores,
    score_row,
    scores_query,
    stand_in,
)

_OLDEST_FIRST = scores.c.timestamp, scores.c.pk
# With the bare columns, a database would walk their indexes, and not only the target's own scores.
_HAS_NO_TRACE = func.coalesce(scores.c.trace_id, "") == ""
_NEWEST_FIRST = (scores.c.timestamp + 0).desc(), scores.c.pk.desc()


class Target(NamedTuple):
    """What a label is about. A result and its replayed session are both labelled through one trace."""

    trace_id: str | None = None
    session_id: str | None = None

    def condition(self) -> Any:
        if self.trace_id:
            return scores.c.trace_id == self.trace_id
        return and_(scores.c.session_id == self.session_id, _HAS_NO_TRACE)


class LabelChanged(Conflict):
    """Someone else saved this label since the form was opened. It is None if they removed it."""

    def __init__(self, label: Row[Any] | None) -> None:
        super().__init__("someone else changed this label meanwhile")
        self.label = label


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


def session_target(connection: Connection, project: Project, session_id: str) -> Target:
    return Target(stand_in(connection, project.pk, session_id), session_id)


def find_label(connection: Connection, project: Project, target: Target) -> Row[Any] | None:
    own = scores_query(project).where(scores.c.name == LABEL, target.condition())
    return connection.execute(own.order_by(*_NEWEST_FIRST).limit(1)).first()


def all_labels(connection: Connection, project: Project) -> dict[Target, Row[Any]]:
    query = scores_query(project).where(scores.c.name == LABEL).order_by(*_OLDEST_FIRST)
    return {_target_of(row): row for row in connection.execute(query)}


def side_of(project: Project, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """Whether the newest such label is good, as a column of the query that the conditions refer to."""
    own = select(scores.c.is_good).where(scores.c.project == project.pk, scores.c.name == LABEL, *conditions)
    return own.order_by(*_NEWEST_FIRST).limit(1).correlate_except(scores).scalar_subquery()


def listed_side(project: Project, table: Table) -> ColumnElement[bool]:
    """`side_of` a session, or of a trace beside its session. A trace without a label has its session's."""
    of_session = side_of(project, scores.c.session_id == sessions.c.id, _HAS_NO_TRACE)
    if table is traces:
        return func.coalesce(side_of(project, scores.c.trace_id == traces.c.id), of_session)
    first = select(traces.c.id).where(traces.c.session == sessions.c.pk, STANDS_FOR_SESSION).limit(1)
    of_replay = side_of(project, scores.c.trace_id == first.correlate(sessions).scalar_subquery())
    return func.coalesce(case((sessions.c.hidden, of_replay)), of_session)


def listed_sides(
    connection: Connection, project: Project, table: Table, pks: Collection[int]
) -> dict[int, bool | None]:
    joined = traces.join(sessions) if table is traces else sessions
    query = select(table.c.pk, listed_side(project, table)).select_from(joined).where(table.c.pk.in_(pks))
    return dict(connection.execute(query).tuples().all())


def version_of(label: Row[Any] | None) -> str:
    return "" if label is None else str(label.updated_at)


def save_label(
    connection: Connection, project: Project, target: Target, value: str, note: str, seen: str
) -> None:
    """The value `none` removes it. `seen` is the `version_of` the label that the person had before them."""
    if value not in ("good", "bad", "none"):
        raise Refusal("a label is good or bad; choose one")
    lock(connection, project.pk, [each for each in target if each])
    stored = find_label(connection, project, target)
    is_as_wanted = (stored.value, stored.comment or "") == (value, note) if stored else value == "none"
    if version_of(stored) != seen and not is_as_wanted:
        raise LabelChanged(stored)
    own = scores.c.project == project.pk, scores.c.name == LABEL, target.condition()
    connection.execute(delete(scores).where(*own))
    if value != "none":
        score = NewScore(LABEL, value, comment=note or None, source="ANNOTATION", **target._asdict())
        save_scores(connection, project, [score_row(project, score)])


def opinions(connection: Connection, project: Project, threshold: float) -> dict[str, list[Opinion]]:
    """By judge. A session is good in a judge's eyes if none of its scores there, or on its turns, is bad."""
    labels = all_labels(connection, project)
    given = _latest_scores(connection, project, _covered_by(connection, project, labels))
    found: dict[str, list[Opinion]] = defaultdict(list)
    for target, label in reversed(labels.items()):
        if (is_labelled_good := label.is_good) is None:
            continue
        by_judge: dict[str, Opinion] = {}
        for score in given[target]:
            is_judged_good = is_good(score.value, 1 if score.data_type == "BOOLEAN" else threshold)
            if is_judged_good is False or (is_judged_good and score.name not in by_judge):
                by_judge[score.name] = Opinion(label, score, is_labelled_good, is_judged_good)
        for name, opinion in by_judge.items():
            found[name].append(opinion)
    return found


def _covered_by(
    connection: Connection, project: Project, labels: dict[Target, Row[Any]]
) -> dict[Target, list[Target]]:
    """For each place that may have scores, the labelled things that it is part of."""
    covered = defaultdict(list, {target: [target] for target in labels})
    wholes = {label.session_id: target for target, label in labels.items() if label.session_id}
    members = select(traces.c.id, sessions.c.id.label("session_id")).join_from(traces, sessions)
    own = members.where(sessions.c.project == project.pk, among(sessions.c.id))
    for trace in where_in(connection, own, wholes):
        for place in (Target(trace.id), Target(session_id=trace.session_id)):
            if wholes[trace.session_id] not in covered[place]:
                covered[place].append(wholes[trace.session_id])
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
