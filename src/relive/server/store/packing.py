"""All the work of storing a new trace that needs no database, so that any process can do it."""

from collections import defaultdict
from collections.abc import Container
from typing import Any

from msgspec import Struct

from relive.data.recording import Turn
from relive.formats.spans.assemble import stated
from relive.formats.spans.span import Span
from relive.server.store.bodies import TraceBody, pack
from relive.server.store.messages import MessageTree, NewMessages
from relive.server.store.summaries import PREVIEW_LENGTH, environment_columns, trace_summary
from relive.server.store.words import words_of

_NO_TIME = 0


class Packed(Struct):
    """A trace's rows. The chats in `body` point into `messages`, not yet into its session's tree."""

    session_id: str
    row: dict[str, Any]
    words: str
    body: bytes
    messages: NewMessages


Arrivals = dict[str, list[Span] | Packed]
"""What a request brings of each trace, masked, by the trace's id."""


def by_trace(spans: list[Span]) -> dict[str, list[Span]]:
    traces = defaultdict(list)
    for span in spans:
        traces[span.trace_id].append(span)
    return traces


def pack_new_traces(spans: list[Span], stored: Container[str]) -> Arrivals:
    """A trace stays as spans if it is `stored`, files a result, or has no time but that of its write."""
    arrivals: Arrivals = {}
    trees: dict[str, MessageTree] = defaultdict(MessageTree)
    for trace_id, arrived in by_trace(spans).items():
        arrivals[trace_id] = arrived
        if trace_id in stored or any(span.experiment for span in arrived):
            continue
        body = TraceBody()
        body.add(arrived)
        turn, session_id = body.turn(), body.named_session() or trace_id
        row = trace_row(body, turn, _NO_TIME)
        if row["timestamp"] != _NO_TIME:
            words, tree = words_of(turn, (trace_id, session_id, row["user_id"])), trees[session_id]
            arrivals[trace_id] = Packed(session_id, row, words, pack(body, tree), tree.new)
    return arrivals


def trace_row(
    body: TraceBody,
    turn: Turn,
    default_time: int,
    environment: str | None = None,
    user_id: str | None = None,
    position: int | None = None,
) -> dict[str, Any]:
    """The last three are what an upload says of the trace."""
    user_id = user_id or stated(body.spans, "user_id")
    return {
        **trace_summary(turn, default_time),
        **environment_columns(environment or stated(body.spans, "environment")),
        "implicit": body.uploaded is None and body.named_session() is None,
        "user_id": user_id and user_id[:PREVIEW_LENGTH],
        "position": position,
        **body.turn_columns(),
    }
