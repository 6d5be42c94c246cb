"""Reading sessions and traces: lists from their summaries, and content from their bodies."""

from collections import defaultdict, deque
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, Literal

from msgspec import Struct, structs
from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    Row,
    Select,
    Table,
    and_,
    bindparam,
    case,
    cast,
    exists,
    false,
    func,
    or_,
    select,
    update,
)

from relive.data.recording import REPLAY_ENVIRONMENT, Turn
from relive.formats.fixture import from_document
from relive.formats.recording import Recording
from relive.formats.spans.assemble import recordings
from relive.server.errors import existing
from relive.server.store.bodies import TraceBody, unpack
from relive.server.store.database import among, where_in
from relive.server.store.labels import listed_side
from relive.server.store.masking import list_masks
from relive.server.store.messages import load_trees
from relive.server.store.paging import Page, PageRequest, count_rows, fetch_page
from relive.server.store.projects import Project
from relive.server.store.schema import counts, sessions, trace_bodies, trace_words, traces, uploads
from relive.server.store.summaries import as_lines, session_summary, turn_totals
from relive.server.store.words import search_words

# Uploaded turns keep their recording's order. The others follow by time, and ties as they arrived.
TURN_ORDER = (traces.c.position.nulls_last(), traces.c.timestamp, traces.c.pk)

Kind = Literal["sessions", "traces"]
Labelled = Literal["good", "bad", "none"]

_MOST_PLACED = 30

_TRACES = select(traces, sessions.c.id.label("session_id")).join(sessions, sessions.c.pk == traces.c.session)
_BODIES = select(*trace_bodies.c["trace", "body"]).where(among(trace_bodies.c.trace))
_TURNS = _TRACES.where(traces.c.session == bindparam("session")).order_by(*TURN_ORDER)
_UPDATE_TRACE = update(traces).where(traces.c.pk == bindparam("key"))


class Filter(Struct, frozen=True):
    """With no `environments`, all but the replays' are listed. `until` is not included.

    Every word of `search` must be found. With a `tool`, `errors` are that tool's. The last three fields are
    for traces alone.
    """

    environments: Sequence[str] = ()
    since: int | None = None
    until: int | None = None
    search: str | None = None
    tool: str | None = None
    errors: bool | None = None
    user_id: str | None = None
    label: Labelled | None = None
    session_id: str | None = None
    name: str | None = None
    tags: Sequence[str] = ()

    @property
    def needs_scan(self) -> bool:
        """To be counted: totals are kept only for whole environments."""
        return self != Filter(self.environments)


def list_page(
    connection: Connection, project: Project, kind: Kind, wanted: Filter, page: PageRequest
) -> Page:
    """Newest first. A trace that names no session is listed as a trace alone."""
    table = sessions if kind == "sessions" else traces
    return fetch_page(connection, _query(project, kind, wanted), (table.c.timestamp, table.c.pk), page)


def totals_of(connection: Connection, project: Project, kind: Kind | Literal["tools"]) -> dict[str, int]:
    """How many `sessions` or `traces` each environment has, or how many traces call each of the `tools`."""
    query = select(counts.c.environment, counts.c.total).order_by(counts.c.environment)
    own = query.where(counts.c.project == project.pk, counts.c.kind == kind, counts.c.total > 0)
    return {row.environment: row.total for row in connection.execute(own)}


def count(connection: Connection, project: Project, kind: Kind, wanted: Filter) -> int:
    if wanted.needs_scan:
        return count_rows(connection, _query(project, kind, wanted))
    totals = totals_of(connection, project, kind)
    names = set(wanted.environments) or totals.keys() - {REPLAY_ENVIRONMENT}
    return sum(totals.get(name, 0) for name in names)


def _query(project: Project, kind: Kind, wanted: Filter) -> Select[Any]:
    return _sessions(project, wanted) if kind == "sessions" else _traces(project, wanted)


def _sessions(project: Project, wanted: Filter) -> Select[Any]:
    query = select(sessions).where(
        sessions.c.project == project.pk, ~sessions.c.implicit, *_conditions(project, sessions, wanted)
    )
    # With an offset, PostgreSQL looks session by session and stops at a full page. Without, it first scans
    # the whole table once for each word.
    own_words = select(trace_words.c.trace).where(trace_words.c.session == sessions.c.pk).offset(0)
    # The words may stand in different turns. A session with no turns has only its id.
    return query.where(
        *(
            or_(
                exists(own_words.where(_has_word(word))),
                and_(sessions.c.turns == 0, sessions.c.id.icontains(word, autoescape=True)),
            )
            for word in _words(wanted.search)
        )
    )


def _traces(project: Project, wanted: Filter) -> Select[Any]:
    query = _TRACES.where(*_conditions(project, traces, wanted))
    if words := _words(wanted.search):
        query = query.where(exists().where(trace_words.c.trace == traces.c.pk, *map(_has_word, words)))
    if wanted.session_id is None:
        query = query.where(traces.c.project == project.pk)
    else:
        # Told the traces' project too, SQLite would walk all of them by time, and not the session's own.
        query = query.where(sessions.c.project == project.pk, sessions.c.id == wanted.session_id)
    if wanted.name is not None:
        query = query.where(traces.c.name == wanted.name)
    return query.where(*(_has_line(traces.c.tags, tag) for tag in wanted.tags))


def _conditions(project: Project, table: Table, wanted: Filter) -> list[ColumnElement[bool]]:
    column = table.c
    conditions = [
        column.environment.in_(wanted.environments) if wanted.environments else column.hidden == false()
    ]
    if wanted.since is not None:
        conditions.append(column.timestamp >= wanted.since)
    if wanted.until is not None:
        conditions.append(column.timestamp < wanted.until)
    if wanted.tool:
        conditions.append(_has_line(column.tools, wanted.tool))
    if wanted.errors is not None:
        failed = func.coalesce(column.failed_tools, "")
        has_errors = _has_line(failed, wanted.tool) if wanted.tool else column.errors > 0
        conditions.append(has_errors if wanted.errors else ~has_errors)
    if wanted.label is not None:
        conditions.append(listed_side(project, table).is_({"good": True, "bad": False}.get(wanted.label)))
    if wanted.user_id is not None:
        conditions.append(column.user_id == wanted.user_id)
    return conditions


def _has_line(column: ColumnElement[str], name: str) -> ColumnElement[bool]:
    # LIKE would ignore case on SQLite alone.
    return func.replace(column, bindparam(None, as_lines([name]), column.type), "") != column


def _words(search: str | None) -> list[str]:
    """The longest first, as it is the likeliest to rule a row out. Punctuation alone matches nothing."""
    text = (search or "").strip()
    return sorted(search_words(text), key=len, reverse=True) or ([text] if text else [])


def _has_word(word: str) -> ColumnElement[bool]:
    return trace_words.c.words.contains(word, autoescape=True)


def matching_traces(connection: Connection, found: Sequence[Row[Any]], search: str) -> Sequence[Row[Any]]:
    """The `pk` and `session` of each trace of these sessions that has one of the words, in order.

    `words` has a bit for each word. `number` is that of the first turn that the trace is a part of, from 1.
    """
    words = _words(search)[:_MOST_PLACED]
    # The words begin with the trace's id, in which any short number is found.
    said = func.substr(trace_words.c.words, func.length(traces.c.id) + 1, type_=trace_words.c.words.type)
    has_words = (cast(said.contains(word, autoescape=True), Integer) for word in words)
    bits = reduce(add, (has_word * 2**place for place, has_word in enumerate(has_words)))
    begun = func.coalesce(traces.c.turns, 1)
    last = func.sum(begun).over(partition_by=traces.c.session, order_by=TURN_ORDER)
    number = cast(last - case((begun > 1, begun - 1), else_=0), Integer)
    placed = (
        select(*traces.c["pk", "session"], bits.label("words"), number.label("number"))
        .join(trace_words)
        .where(traces.c.session.in_([row.pk for row in found]))
        .subquery()
    )
    return connection.execute(select(placed).where(placed.c.words > 0).order_by(placed.c.number)).all()


def find_session(connection: Connection, project: Project, session_id: str | None) -> Row[Any] | None:
    query = select(sessions).where(sessions.c.project == project.pk, sessions.c.id == session_id)
    return connection.execute(query).first()


def get_session(connection: Connection, project: Project, session_id: str) -> Row[Any]:
    return existing(find_session(connection, project, session_id), "session", session_id)


def find_traces(connection: Connection, project: Project, trace_ids: Sequence[str]) -> dict[str, Row[Any]]:
    """The summaries of those that exist, each with its `session_id`."""
    own = _TRACES.where(traces.c.project == project.pk, among(traces.c.id))
    return {row.id: row for row in where_in(connection, own, trace_ids)}


def get_trace(connection: Connection, project: Project, trace_id: str) -> Row[Any]:
    return existing(find_traces(connection, project, [trace_id]).get(trace_id), "trace", trace_id)


def turn_summaries(connection: Connection, session: Row[Any]) -> Sequence[Row[Any]]:
    """A session's traces in the order of its turns, with no body read."""
    return connection.execute(_TURNS, {"session": session.pk}).all()


def load_bodies(connection: Connection, summaries: Sequence[Row[Any]]) -> list[TraceBody]:
    trees = load_trees(connection, {row.session for row in summaries})
    packed = {row.trace: row.body for row in where_in(connection, _BODIES, [row.pk for row in summaries])}
    return [unpack(packed[row.pk], trees[row.session]) for row in summaries]


def load_heading(connection: Connection, session: Row[Any]) -> Recording | None:
    """An uploaded recording without its turns: checkpoints, files, refs and the rest."""
    document = connection.scalar(select(uploads.c.document).where(uploads.c.session == session.pk))
    return None if document is None else from_document(document)


def may_join(summaries: Sequence[Row[Any]]) -> bool:
    """Whether a session's turns may not be its traces, one for one."""
    return any(row.unfinished for row in summaries[:-1]) or any(row.turns is not None for row in summaries)


def summarise(
    connection: Connection, members: Sequence[Row[Any]], since: int | None = None
) -> dict[str, Any]:
    """A session's summary, from those of its traces in order. None that began before `since` has changed."""
    summary = session_summary(members)
    if not may_join(members):
        return summary
    # Only the last turn before the change can go on in it, unless an upload stands for later traces.
    is_whole = since is None or members[0].position is not None
    begun = (
        at for at, row in enumerate(members) if not is_whole and row.timestamp < since and row.turns != 0
    )
    start = max(begun, default=0)
    recording, firsts = _join(connection, "", members[start:], None)
    turns: dict[int, list[Turn]] = {row.pk: [] for row in members[start:]}
    for row, turn in zip(firsts, recording.traces, strict=True):
        turns[row.pk].append(turn)
    totals = [turn_totals(own) | {"key": pk} for pk, own in turns.items()]
    connection.execute(_UPDATE_TRACE, totals)
    totals += map(_stored_totals, members[:start])
    return summary | {
        name.removeprefix("turn_"): sum(each[name] for each in totals) for name in turn_totals([])
    }


def _stored_totals(row: Row[Any]) -> dict[str, int]:
    if row.turns is None:
        return {"turns": 1, "turn_observations": row.observations, "turn_errors": row.errors}
    return row._asdict()


def load_recording(connection: Connection, session: Row[Any]) -> tuple[Recording, list[Row[Any]]]:
    """The whole session, and for each of its turns the summary of the trace that it begins in.

    The traces of an agent with no span around it are joined, and one that holds a whole chat is cut.
    """
    return _join(
        connection, session.id, turn_summaries(connection, session), load_heading(connection, session)
    )


def load_for_export(connection: Connection, session: Row[Any]) -> tuple[Recording, list[Row[Any]]]:
    """`load_recording`, with a list of what was masked. An upload brings its own."""
    recording, firsts = load_recording(connection, session)
    if load_heading(connection, session) is None:
        recording.redaction = list_masks(recording)
    return recording, firsts


def _join(
    connection: Connection, session_id: str, summaries: Sequence[Row[Any]], whole: Recording | None
) -> tuple[Recording, list[Row[Any]]]:
    bodies = list(zip(summaries, load_bodies(connection, summaries), strict=True))
    is_uploaded_again = any(body.uploaded and body.spans for _, body in bodies)
    uploaded = [body.uploaded for _, body in bodies if body.uploaded and is_uploaded_again]
    uploaded_steps = {(each.id, each.start_time) for turn in uploaded for each in turn.observations}
    turns = [(row, body.turn(uploaded_steps)) for row, body in bodies if body.uploaded]
    spans = []
    rows: dict[str, deque[Row[Any]]] = defaultdict(deque)
    for row, body in bodies:
        # A joined turn that is uploaded again covers the later traces that it was made from.
        steps = {(span.observation.id, span.observation.start_time) for span in body.spans}
        if not body.uploaded and not steps <= uploaded_steps:
            spans += body.spans
            rows[body.traced_turn_id()].append(row)
    for traced in recordings(spans):
        for turn in traced.traces:
            # The later turns of a trace that was cut have ids of their own.
            turns.append((rows[turn.id].popleft() if turn.id in rows else turns[-1][0], turn))
        if whole is not None:
            whole.tools = traced.tools | whole.tools
            whole.warnings += traced.warnings
        whole = whole or traced
    recording = structs.replace(whole or Recording(""), session_id=session_id, traces=[t for _, t in turns])
    return recording, [row for row, _ in turns]
