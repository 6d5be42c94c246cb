"""Working out again what lists, filters and search read, after a migration that changes it."""

from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, insert, select, update

from relive.server.store.schema import sessions, trace_words, traces
from relive.server.store.sessions import load_bodies, load_heading, summarise, turn_summaries
from relive.server.store.summaries import trace_summary, user_of
from relive.server.store.words import words_of

_SESSIONS_AT_ONCE = 500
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


def _reindex_session(connection: Connection, session: Row[Any]) -> None:
    rows, heading = turn_summaries(connection, session), load_heading(connection, session)
    changes, words = [], []
    for row, body in zip(rows, load_bodies(connection, rows), strict=True):
        turn = body.turn()
        user_id = (user_of(heading) if heading and body.uploaded else None) or row.user_id
        errors = trace_summary(turn, row.timestamp)["errors"]
        changes.append(
            {"key": row.pk, "errors": errors, "user_id": user_id, "unfinished": body.is_unfinished()}
        )
        found = words_of(turn, (row.id, session.id, user_id))
        words.append({"trace": row.pk, "session": session.pk, "words": found})
    connection.execute(_UPDATE_TRACE, changes)
    connection.execute(insert(trace_words), words)
    summary = summarise(connection, session.id, turn_summaries(connection, session))
    connection.execute(_UPDATE_SESSION, summary | {"key": session.pk})
