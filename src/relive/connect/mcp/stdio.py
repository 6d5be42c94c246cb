"""Serving a replay to the client that started it."""

from contextlib import suppress
from functools import partial

from relive.connect.mcp import wire
from relive.connect.mcp.replay import McpReplay
from relive.connect.mcp.session import McpSession
from relive.connect.mcp.signals import StoppableJob
from relive.data.errors import FormatError, SuiteError


def serve_stdio(replay: McpReplay) -> McpSession:
    """Returns the session to judge, when the client has closed its end or sent a signal."""
    if (case := replay.case_named("")) is None:
        raise SuiteError(
            f"{replay.report.suite}: stdio serves one case; name its fixture, or serve them all with --port"
        )
    session = replay.session(case)
    StoppableJob(partial(_converse, session)).wait()
    return session


def _converse(session: McpSession) -> None:
    source, sink = wire.standard_streams()
    for line, rest in wire.lines(source):
        if rest is not None:
            reply = session.refuse(wire.TOO_LONG, held_a_call=b"tools/call" in line)
        elif not line.strip():
            continue
        else:
            try:
                reply = session.answer(wire.parse(line))
            except FormatError as error:
                reply = session.refuse(str(error), held_a_call=b"tools/call" in line)
        if reply is not None:
            # Calls that a client sent before it stopped listening still count.
            with suppress(OSError):
                wire.send(sink, wire.encode(reply) + b"\n")
