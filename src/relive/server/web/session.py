"""The pages of one session, down to a single value."""

import json
import sys
from itertools import takewhile
from typing import Any, NamedTuple

from sqlalchemy import Row
from starlette.responses import PlainTextResponse, Response

from relive.data.recording import Observation, Turn
from relive.formats.fixture import SUFFIX
from relive.formats.fixture_writer import to_bytes
from relive.server.errors import NotFound, Refusal, existing
from relive.server.store import sessions as store
from relive.server.store.codec import check_id
from relive.server.store.labels import find_label, session_target
from relive.server.store.masking import list_masks
from relive.server.web.excerpts import excerpt
from relive.server.web.matches import matching_turns
from relive.server.web.pager import Pager
from relive.server.web.turns import TurnView
from relive.server.web.visit import Visit, download

TURNS_PER_PAGE = 20
_ROWS_PER_PAGE = 200
_READ_WHOLE = 100
_FIELDS = ("input", "output", "error", "metadata", "request", "usage")


class Part(NamedTuple):
    """A list on the details page. `keys` are the fields that sum an entry up."""

    title: str
    rows: list[dict[str, Any]]
    keys: tuple[str, ...]
    if_empty: str = "None"


def session_of(visit: Visit) -> Row[Any]:
    return store.get_session(visit.connection, visit.project, visit.query["id"])


def conversation(visit: Visit) -> Response:
    return _turns(visit, "conversation.html")


def timeline(visit: Visit) -> Response:
    return _turns(visit, "timeline.html")


class _Turns:
    """A session's turns, as `relive show` reads them.

    In a long session whose traces are whole turns, only those that are asked for are opened.
    """

    def __init__(self, visit: Visit, session: Row[Any]) -> None:
        self._connection = visit.connection
        self._traces = self._firsts = store.turn_summaries(visit.connection, session)
        self._whole: list[Turn] | None = None
        if len(self._traces) <= _READ_WHOLE or store.may_join(self._traces):
            recording, self._firsts = store.load_recording(visit.connection, session)
            self._whole = recording.traces

    def __len__(self) -> int:
        return len(self._firsts)

    def between(self, start: int, stop: int) -> list[TurnView]:
        rows = self._firsts[start:stop]
        if self._whole is None:
            turns = [body.turn() for body in store.load_bodies(self._connection, rows)]
        else:
            turns = self._whole[start:stop]
        return [
            TurnView(number, *pair) for number, pair in enumerate(zip(rows, turns, strict=True), start + 1)
        ]

    def holding(self, trace: Row[Any], turn_id: str) -> TurnView:
        """The turn of this id, if it begins in the trace, and else the first that the trace is a part of."""
        if own := [index for index, row in enumerate(self._firsts) if row.pk == trace.pk]:
            turns = self.between(own[0], own[-1] + 1)
            return next((each for each in turns if each.id == turn_id), turns[0])
        earlier = {row.pk for row in takewhile(lambda row: row.pk != trace.pk, self._traces)}
        count = sum(row.pk in earlier for row in self._firsts) or 1
        return self.between(count - 1, count)[0]


def _turns(visit: Visit, template: str) -> Response:
    session = session_of(visit)
    turns = _Turns(visit, session)
    holding_turn = (visit.query.ordinal("turn") - 1) // TURNS_PER_PAGE + 1
    pager = Pager(
        visit.query.ordinal("page") if visit.query["page"] else holding_turn, TURNS_PER_PAGE, len(turns)
    )
    label = find_label(
        visit.connection, visit.project, session_target(visit.connection, visit.project, session.id)
    )
    shown = turns.between(pager.start, pager.stop)
    check_id("the search", visit.query["q"])
    matching = matching_turns(visit.connection, session, visit.query["q"])
    return visit.page(template, session=session, turns=shown, pager=pager, label=label, matching=matching)


def details(visit: Visit) -> Response:
    session = session_of(visit)
    # What was masked in spans, and what they say of the session, is known only from all of them.
    recording, _ = store.load_recording(visit.connection, session)
    fields = (recording.redaction or list_masks(recording) or {}).get("fields")
    masked = [each for each in fields if isinstance(each, dict)] if isinstance(fields, list) else []
    parts = [
        Part("Checkpoints", recording.checkpoints, ("id", "title", "createdAt")),
        Part("Files", recording.files, ("path", "toolName")),
        Part("Refs", recording.refs, ("refValue", "refType")),
        Part("Redacted", masked, ("path", "reason"), "Nothing was masked"),
        Part("Trajectory", recording.trajectory, ("eventType", "id")),
        Part("Events", recording.events, ("type", "turnId", "timestamp")),
    ]
    pager = Pager(visit.query.ordinal("page"), _ROWS_PER_PAGE, max(len(part.rows) for part in parts))
    return visit.page("details.html", session=session, recording=recording, parts=parts, pager=pager)


def fixture(visit: Visit) -> Response:
    recording, _ = store.load_for_export(visit.connection, session_of(visit))
    return download(to_bytes(recording), recording.session_id, SUFFIX)


def prompty(visit: Visit) -> Response:
    recording, _ = store.load_recording(visit.connection, session_of(visit))
    return download(
        json.dumps(recording.to_prompty(), indent=1).encode(), recording.session_id, ".prompty.json"
    )


def _turn(visit: Visit, turn_id: str) -> TurnView:
    whole_id = turn_id.rpartition("-")[0]
    found = store.find_traces(visit.connection, visit.project, [turn_id, whole_id])
    summary = existing(found.get(turn_id, found.get(whole_id)), "trace", turn_id)
    session = store.get_session(visit.connection, visit.project, summary.session_id)
    return _Turns(visit, session).holding(summary, turn_id)


def trace(visit: Visit) -> Response:
    shown = _turn(visit, visit.query["id"])
    pager = Pager(visit.query.ordinal("page"), _ROWS_PER_PAGE, len(shown.turn.observations))
    return visit.page("trace.html", shown=shown, pager=pager)


def _observation(visit: Visit, shown: TurnView) -> Observation:
    number = visit.query.ordinal("number")
    if number > len(shown.turn.observations):
        raise NotFound("observation in that trace with the number", str(number))
    return shown.turn.observations[number - 1]


def observation(visit: Visit) -> Response:
    shown = _turn(visit, visit.query["trace"])
    each = _observation(visit, shown)
    return visit.page("observation.html", shown=shown, each=each, number=visit.query.ordinal("number"))


def whole_value(visit: Visit) -> Response:
    """A field of an observation, or of the turn itself, uncut and as plain text."""
    if visit.query["field"] not in _FIELDS:
        raise Refusal(f"field must be one of {', '.join(_FIELDS)}")
    shown = _turn(visit, visit.query["trace"])
    owner = _observation(visit, shown) if visit.query["number"] else shown.turn
    text = excerpt(getattr(owner, visit.query["field"], None), sys.maxsize).text
    return PlainTextResponse(text.encode(errors="backslashreplace"))
