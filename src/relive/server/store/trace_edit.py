"""One transaction's changes to traces, with the sessions, messages and counts that follow from them."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache
from types import SimpleNamespace
from typing import Any

from msgspec import Struct, field
from sqlalchemy import Column, Connection, Row, Select, Table, Update, bindparam, delete, select, update

from relive.server.store import schema
from relive.server.store.bodies import TraceBody, pack, renumber, unpack
from relive.server.store.database import among, insert_rows, lock, upsert, where_in
from relive.server.store.messages import MessageTree, load_trees
from relive.server.store.packing import Packed, trace_row
from relive.server.store.projects import Project
from relive.server.store.schema import message_chunks, sessions, trace_bodies, trace_words, traces
from relive.server.store.scores import is_of_a_result
from relive.server.store.sessions import TURN_ORDER, may_join, summarise
from relive.server.store.summaries import environment_columns, from_lines, session_summary
from relive.server.store.words import words_of

_STORED = select(
    *traces.c["pk", "id", "session", "position", "environment", "timestamp", "user_id", "tools"],
    sessions.c.id.label("session_id"),
    trace_bodies.c.body,
).select_from(traces.join(sessions, sessions.c.pk == traces.c.session).join(trace_bodies))
_STORED_BY_ID = _STORED.where(traces.c.project == bindparam("project"), among(traces.c.id))
_STORED_OF_SESSION = _STORED.where(traces.c.session == bindparam("session"))
_MEMBERS = select(traces).where(among(traces.c.session)).order_by(*TURN_ORDER)
_SESSIONS = select(*sessions.c["pk", "id", "environment", "implicit", "fingerprints"]).where(
    sessions.c.project == bindparam("project"), among(sessions.c.id)
)
_PKS = {
    table: select(*table.c["id", "pk"]).where(table.c.project == bindparam("project"), among(table.c.id))
    for table in (sessions, traces)
}


class Trace(Struct):
    """A trace being changed. `stored` is its row before the change, if it had one.

    A new trace may come `packed` in place of a `body`.
    """

    id: str
    session_id: str
    body: TraceBody = field(default_factory=TraceBody)
    position: int | None = None
    environment: str | None = None
    user_id: str | None = None
    stored: Row[Any] | None = None
    packed: Packed | None = None


class TraceEdit:
    """Take traces, change or drop them, and `save`."""

    def __init__(self, connection: Connection, project: Project) -> None:
        self.connection = connection
        self.project = project
        self._now = time.time_ns()
        self._locked: set[str] = set()
        self._counts: Counter[tuple[str, str]] = Counter()
        self._sessions: dict[str, Row[Any]] = {}
        self._looked_up: set[str] = set()
        self.traces: dict[str, Trace] = {}
        self.fingerprints: dict[str, bytes] = {}
        """What `save` is to store, by the session's id."""

    def lock(self, ids: Collection[str]) -> bool:
        """Keep other writers off these sessions and traces. Returns whether any was not held before."""
        if new := set(ids) - self._locked:
            lock(self.connection, self.project.pk, new)
            self._locked |= new
        return bool(new)

    def take(self, trace_ids: Collection[str]) -> None:
        """Add those of the traces that are stored to `traces`."""
        self.lock(trace_ids)
        rows = self._find(_STORED_BY_ID, trace_ids)
        if self.lock({row.session_id for row in rows}):
            rows = self._find(_STORED_BY_ID, trace_ids)
        self._unpack(rows)

    def stored_sessions(self, ids: Collection[str]) -> dict[str, Row[Any]]:
        """Lock these sessions, and give the rows of those that exist."""
        self.lock(ids)
        self._sessions |= {row.id: row for row in self._find(_SESSIONS, set(ids) - self._looked_up)}
        self._looked_up.update(ids)
        return {name: self._sessions[name] for name in ids if name in self._sessions}

    def take_session(self, session_id: str) -> None:
        """Add all of a session's traces to `traces`. Its messages are stored anew, with no leftovers."""
        if session := self.stored_sessions([session_id]).get(session_id):
            rows = self.connection.execute(_STORED_OF_SESSION, {"session": session.pk})
            self._unpack([row for row in rows if row.id not in self.traces])
            self.connection.execute(delete(message_chunks).where(message_chunks.c.session == session.pk))

    def drop(self, trace_id: str) -> None:
        if stored := self.traces.pop(trace_id).stored:
            self._count_trace(stored.environment, stored.tools, -1)
            self.connection.execute(delete(traces).where(traces.c.pk == stored.pk))

    def save(self, upload: tuple[str, str | None] | None = None) -> dict[str, int]:
        """Returns the sessions' `pk`s by id. `upload` is an uploaded session's id and environment."""
        left = {
            t.stored.session_id
            for t in self.traces.values()
            if t.stored and t.stored.session_id != t.session_id
        }
        # Otherwise a moved trace's messages would stay behind, and outlive its deletion.
        for session_id in sorted(left):
            self.take_session(session_id)
        ids = dict.fromkeys(trace.session_id for trace in self.traces.values())
        names = [*ids, *left, *(upload[:1] if upload else ())]
        self.stored_sessions(names)
        summaries = self._packed_summaries()
        pks = self._create_sessions(names, summaries)
        earliest = self._write_traces(pks)
        kept = [{"key": pks[name], "fingerprints": data} for name, data in self.fingerprints.items()]
        self._update(sessions.c.pk, kept)
        self._summarise({name: pk for name, pk in pks.items() if name not in summaries}, earliest, upload)
        self._write_counts()
        return pks

    def delete_sessions(self, session_ids: Collection[str], *, spare_results: bool = False) -> int:
        """Their scores go too. `spare_results` keeps those that belong to a run's result, such as a label."""
        found = self.stored_sessions(session_ids).values()
        scores = schema.scores
        own_scores = delete(scores).where(scores.c.project == self.project.pk)
        if spare_results:
            own_scores = own_scores.where(~is_of_a_result())
        for session in found:
            members = select(traces.c.id).where(traces.c.session == session.pk)
            self.connection.execute(own_scores.where(scores.c.trace_id.in_(members)))
            self.connection.execute(own_scores.where(scores.c.session_id == session.id))
            for row in self.connection.execute(members.with_only_columns(*traces.c["environment", "tools"])):
                self._count_trace(row.environment, row.tools, -1)
            self._delete_session(session)
        self._write_counts()
        return len(found)

    def _unpack(self, rows: list[Row[Any]]) -> None:
        trees = load_trees(self.connection, {row.session for row in rows})
        for row in rows:
            body = unpack(row.body, trees[row.session])
            trace = self.traces[row.id] = Trace(row.id, row.session_id, body, row.position, stored=row)
            if body.uploaded:
                trace.environment, trace.user_id = row.environment, row.user_id

    def _find(self, query: Select[Any], ids: Collection[str]) -> list[Row[Any]]:
        return list(where_in(self.connection, query, ids, project=self.project.pk))

    def _packed_summaries(self) -> dict[str, dict[str, Any]]:
        """Of the new sessions whose traces all came packed, so that each needs one write and no read."""
        members = defaultdict(list)
        for trace in self.traces.values():
            if trace.session_id not in self._sessions:
                members[trace.session_id].append(trace)
        summaries = {}
        for session_id, its_traces in members.items():
            rows: list[Any] = [SimpleNamespace(**each.packed.row) for each in its_traces if each.packed]
            rows.sort(key=lambda row: row.timestamp)  # `TURN_ORDER`, for traces that have no position.
            if len(rows) == len(its_traces) and not may_join(rows):
                summary = summaries[session_id] = session_summary(rows)
                self._counts["sessions", summary["environment"]] += not summary["implicit"]
        return summaries

    def _create_sessions(self, ids: list[str], summaries: dict[str, dict[str, Any]]) -> dict[str, int]:
        pks = {name: self._sessions[name].pk for name in ids if name in self._sessions}
        blank = {**session_summary([]), "project": self.project.pk, "updated_at": self._now}
        new = [{**blank, **summaries.get(n, {}), "id": n} for n in dict.fromkeys(ids) if n not in pks]
        return pks | self._insert(sessions, new)

    def _write_traces(self, session_pks: dict[str, int]) -> dict[int, int]:
        """Returns, by a session's `pk`, the earliest time that one of its written traces has or had."""
        trees = {pk: MessageTree(self.connection, pk) for pk in session_pks.values()}
        trees |= load_trees(self.connection, [pk for n, pk in session_pks.items() if n in self._sessions])
        new, changed, bodies, words = [], [], {}, {}
        earliest: dict[int, int] = {}
        before = self._now
        for trace in self.traces.values():
            session = session_pks[trace.session_id]
            # An uploaded turn with no time takes that of the one before, as clients sort by time.
            default_time = trace.stored.timestamp if trace.stored else before
            row, its_words, body = _rows_of(trace, trees[session], default_time)
            row["session"] = session
            earliest[session] = min(earliest.get(session, default_time), default_time, row["timestamp"])
            before = row["timestamp"] if trace.body.uploaded else self._now
            bodies[trace.id] = {"body": body}
            words[trace.id] = {"session": session, "words": its_words}
            self._count_trace(row["environment"], row["tools"], 1)
            if trace.stored:
                self._count_trace(trace.stored.environment, trace.stored.tools, -1)
                changed.append(row | {"key": trace.stored.pk})
            else:
                new.append(row | {"project": self.project.pk, "id": trace.id})
        self._update(traces.c.pk, changed)
        stored = [trace.stored for trace in self.traces.values() if trace.stored]
        pks = self._insert(traces, new)
        for table, contents in ((trace_bodies, bodies), (trace_words, words)):
            self._update(table.c.trace, [{"key": row.pk, **contents[row.id]} for row in stored])
            insert_rows(self.connection, table, [{"trace": pk, **contents[name]} for name, pk in pks.items()])
        chunks = [chunk for tree in trees.values() if (chunk := tree.new_chunk())]
        insert_rows(self.connection, message_chunks, chunks)
        return earliest

    def _summarise(
        self, pks: dict[str, int], earliest: dict[int, int], upload: tuple[str, str | None] | None
    ) -> None:
        members = defaultdict(list)
        for row in where_in(self.connection, _MEMBERS, pks.values()):
            members[row.session].append(row)
        changed = []
        for session_id, pk in pks.items():
            stored = self._sessions.get(session_id)
            if members[pk]:
                summary = summarise(self.connection, members[pk], earliest.get(pk))
            elif upload and upload[0] == session_id:
                no_turns = {"timestamp": self._now, "end_time": self._now, **environment_columns(upload[1])}
                summary = session_summary([]) | no_turns
            else:
                self._delete_session(self._sessions[session_id])
                continue
            if stored and not stored.implicit:
                self._counts["sessions", stored.environment] -= 1
            if not summary["implicit"]:
                self._counts["sessions", summary["environment"]] += 1
            changed.append(summary | {"key": pk, "updated_at": self._now})
        self._update(sessions.c.pk, changed)

    def _delete_session(self, session: Row[Any]) -> None:
        if not session.implicit:
            self._counts["sessions", session.environment] -= 1
        self.connection.execute(delete(sessions).where(sessions.c.pk == session.pk))

    def _count_trace(self, environment: str, tools: str, change: int) -> None:
        self._counts["traces", environment] += change
        for name in from_lines(tools):
            self._counts["tools", name] += change

    def _write_counts(self) -> None:
        # Last and in one order: every writer of a project wants these rows.
        rows = [
            {"project": self.project.pk, "kind": kind, "environment": environment, "total": change}
            for (kind, environment), change in sorted(self._counts.items())
            if change
        ]
        if rows:
            counts = schema.counts
            add = upsert(self.connection, counts)
            total = {"total": counts.c.total + add.excluded.total}
            self.connection.execute(
                add.on_conflict_do_update(index_elements=counts.primary_key, set_=total), rows
            )

    def _insert(self, table: Table, rows: list[dict[str, Any]]) -> dict[str, int]:
        """The new rows' `pk`s by id, in the order of `rows`."""
        insert_rows(self.connection, table, rows)
        pks = dict.fromkeys((row["id"] for row in rows), 0)
        pks.update(map(tuple, self._find(_PKS[table], pks)))
        return pks

    def _update(self, key: Column[Any], rows: list[dict[str, Any]]) -> None:
        if rows:
            self.connection.execute(_update_by(key), rows)


@cache
def _update_by(key: Column[Any]) -> Update:
    return update(key.table).where(key == bindparam("key"))


def _rows_of(trace: Trace, tree: MessageTree, default_time: int) -> tuple[dict[str, Any], str, bytes]:
    """Its summary, its words and its body."""
    if packed := trace.packed:
        return dict(packed.row), packed.words, renumber(packed.body, tree.merge(packed.messages))
    turn = trace.body.turn()
    row = trace_row(trace.body, turn, default_time, trace.environment, trace.user_id, trace.position)
    return row, words_of(turn, (trace.id, trace.session_id, row["user_id"])), pack(trace.body, tree)
