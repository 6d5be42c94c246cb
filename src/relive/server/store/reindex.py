"""Working out again what lists, filters and search read, after a migration that changes it."""

from collections import Counter
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, insert, select, update

from relive.server.store.database import insert_rows
from relive.server.store.schema import counts, sessions, trace_words, traces
from relive.server.store.sessions import load_bodies, load_heading, summarise, turn_summaries
from relive.server.store.summaries import from_lines, trace_summary, user_of
from relive.server.store.words import words_of

_SESSIONS_AT_ONCE = 500
_REDONE = ("observations", "errors", "tools", "failed_tools")
_UPDATE_TRACE = update(traces).where(traces.c.pk == bindparam("key"))
_UPDATE_SESSION = update(sessions).where(sessions.c.pk == bindparam("key"))


def reindex(connection: Connection) -> None:
    """Bodies and times stay as they are, so retention still counts from the last real write."""
    connection.execute(delete(trace_words))
    query, done = select(sessions).order_by(sessions.c.pk).limit(_SESSIONS_AT_ONCE), 0
    while batch := connection.execute(query.where(sessions.c.pk > done)).all():
        for session in batch:
            if session.turns:
                _reindex_session(connection, session)
        done = batch[-1].pk
    _count_tools(connection)


def _count_tools(connection: Connection) -> None:
    connection.execute(delete(counts).where(counts.c.kind == "tools"))
    rows = connection.execute(select(traces.c.project, traces.c.tools).execution_options(yield_per=10_000))
    totals = Counter((row.project, name) for row in rows for name in from_lines(row.tools))
    insert_rows(
        connection,
        counts,
        [
            {"project": project, "kind": "tools", "environment": name, "total": total}
            for (project, name), total in totals.items()
        ],
    )


def _reindex_session(connection: Connection, session: Row[Any]) -> None:
    rows, heading = turn_summaries(connection, session), load_heading(connection, session)
    changes, words = [], []
    for row, body in zip(rows, load_bodies(connection, rows), strict=True):
        turn = body.turn()
        user_id = (user_of(heading) if heading and body.uploaded else None) or row.user_id
        redone = {
            name: value for name, value in trace_summary(turn, row.timestamp).items() if name in _REDONE
        }
        changes.append(redone | {"key": row.pk, "user_id": user_id, **body.turn_columns()})
        found = words_of(turn, (row.id, session.id, user_id))
        words.append({"trace": row.pk, "session": session.pk, "words": found})
    connection.execute(_UPDATE_TRACE, changes)
    connection.execute(insert(trace_words), words)
    summary = summarise(connection, turn_summaries(connection, session))
    connection.execute(_UPDATE_SESSION, summary | {"key": session.pk})
