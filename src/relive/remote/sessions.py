"""Loading sessions from the server."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from relive.data.errors import FormatError, SessionLoadError
from relive.formats.fixture import from_document
from relive.formats.recording import Recording
from relive.remote.connection import Connection, segment
from relive.values.decoding import table

_PAGE_SIZE = 100


def load_session(
    session_id: str,
    *,
    host: str | None = None,
    public_key: str | None = None,
    secret_key: str | None = None,
    timeout_seconds: float = 30,
) -> Recording:
    """The whole session. What is not given comes from the `RELIVE_` or else the `GATEWAY_` variables."""
    connection = Connection(
        host=host, public_key=public_key, secret_key=secret_key, timeout_seconds=timeout_seconds
    )
    recording = find_session(connection, session_id)
    if recording is None:
        raise SessionLoadError(
            f"session {session_id!r} was not found on {connection.host}; check the id and the keys' project"
        )
    return recording


def session_ids(connection: Connection, since: str | None = None) -> Iterator[str]:
    """The ids of the project's sessions, newest first. The server leaves out those of replays."""
    query: dict[str, Any] = {"limit": _PAGE_SIZE, **({"fromTimestamp": since} if since else {})}
    cursor = None
    previous: list[str] = []
    for page in count(1):
        # Gateway has no cursor. Its numbered pages shift as sessions arrive, and so may repeat some.
        reply = connection.find("/sessions", **query, **({"cursor": cursor} if cursor else {"page": page}))
        if reply is None or not isinstance(rows := reply.get("data"), list):
            raise connection.strange_reply("/sessions")
        ids = [str(row["id"]) for row in rows if isinstance(row, dict) and "id" in row]
        yield from (each for each in ids if each not in previous)
        meta = table(reply.get("meta"))
        if not ids or ids == previous or ("cursor" in meta and not meta["cursor"]):
            return
        cursor, previous = meta.get("cursor"), ids


def session_path(session_id: str) -> str:
    return f"/sessions/{segment(str(session_id))}"


def find_session(connection: Connection, session_id: str) -> Recording | None:
    if session_id == "":
        return None
    return find_recording(connection, session_id) or find_traces(connection, session_id)


def find_recording(connection: Connection, session_id: str) -> Recording | None:
    """By Relive's own route, which keeps every value's type. Gateway lacks it."""
    document = connection.find(f"{session_path(session_id)}/recording")
    try:
        return from_document(document) if document and "formatVersion" in document else None
    except FormatError as error:
        raise SessionLoadError(f"session {session_id!r} on {connection.host}: {error}") from None


def find_traces(connection: Connection, session_id: str) -> Recording | None:
    """By the route that every server has."""
    reply = connection.find(session_path(session_id), includeIO="true")
    if reply is None:
        return None
    if not isinstance(reply.get("traces"), list):
        raise connection.strange_reply(session_path(session_id))
    from relive.formats.gateway import from_gateway

    try:
        return from_gateway(reply)
    except FormatError as error:
        raise SessionLoadError(f"session {session_id!r} on {connection.host}: {error}") from None
