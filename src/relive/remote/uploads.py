"""Sending sessions to the server, always redacted."""

import json
import re
from collections.abc import Collection, Iterable
from typing import Any

from msgspec import Struct, structs

from relive.data.hashing import hash_text
from relive.formats.recording import Recording
from relive.redaction.redactor import redact_recording
from relive.remote.connection import Connection, ServerError
from relive.remote.sessions import find_recording, find_traces, session_path
from relive.values.tagged import to_json

_TAKEN = 412
_DIGEST = re.compile(r"(?<=.)@[0-9a-f]{12}\Z", re.DOTALL)


class Uploaded(Struct):
    """Where a recording is on the server, and whether it had to be sent."""

    session_id: str
    sent: bool
    beside: str | None = None
    """The recording's own id, if another session had it."""


def digest(*parts: Any) -> str:
    """A short id that is the same for the same JSON data."""
    return hash_text(json.dumps(parts, sort_keys=True), 12)


def store_session(
    connection: Connection, recording: Recording, redact: Iterable[str] = (), copies: Collection[str] = ()
) -> Uploaded:
    """Never replaces a session, since a case may point to it: other content goes to `ID@DIGEST`.

    So does content that cases know under such an id, as one of their `copies`.
    """
    masked = redact_recording(recording, redact)
    is_copy = bool(copies) and under_digest(masked).session_id in copies
    if not is_copy and (stored := _store_if_free(connection, masked)) is not None:
        return stored
    other = under_digest(masked)
    stored = _store_if_free(connection, other)
    return Uploaded(other.session_id, stored is not None and stored.sent, beside=masked.session_id)


def store_new_session(connection: Connection, masked: Recording) -> Uploaded:
    """`store_session` for one that is masked already and most likely new, which takes one request."""
    try:
        if put_recording(connection, masked, {"If-None-Match": "*"}):
            return Uploaded(masked.session_id, sent=True)
    except ServerError as error:
        if error.status != _TAKEN:
            raise
    return store_session(connection, masked)


def under_digest(masked: Recording) -> Recording:
    """The recording under an id that no other content has."""
    return structs.replace(masked, session_id=f"{masked.session_id}@{digest(masked.to_dict())}")


def first_id(session_id: str) -> str:
    """Without what `under_digest` added. All the recordings that a case has had share it."""
    return _DIGEST.sub("", session_id)


def is_stored(connection: Connection, masked: Recording) -> bool:
    """Whether the server has this very recording under its own id."""
    if (held := find_recording(connection, masked.session_id)) is not None:
        return digest(held.to_dict()) == digest(masked.to_dict())
    held = find_traces(connection, masked.session_id)
    return held is not None and _outline(held) == _outline(masked)


def as_recorded(recording: Recording) -> Recording:
    """The recording under its first id, if `store_session` had to give it another."""
    first = structs.replace(recording, session_id=first_id(recording.session_id))
    is_copy = first.session_id != recording.session_id
    return first if is_copy and under_digest(first).session_id == recording.session_id else recording


def _store_if_free(connection: Connection, recording: Recording) -> Uploaded | None:
    """None if the id is taken by other content."""
    held = find_recording(connection, recording.session_id)
    if held is None:
        try:
            if put_recording(connection, recording, {"If-None-Match": "*"}):
                return Uploaded(recording.session_id, sent=True)
        except ServerError as error:
            if error.status != _TAKEN:
                raise
            # Another client came first, or a try of this one whose reply was lost.
            held = find_recording(connection, recording.session_id)
        else:
            return _store_spans_if_free(connection, recording)
    same = held is not None and digest(held.to_dict()) == digest(recording.to_dict())
    return Uploaded(recording.session_id, sent=False) if same else None


def _store_spans_if_free(connection: Connection, recording: Recording) -> Uploaded | None:
    held = find_traces(connection, recording.session_id)
    if held is None:
        post_spans(connection, recording)
    elif _outline(held) != _outline(recording):
        return None
    return Uploaded(recording.session_id, sent=held is None)


def _outline(recording: Recording) -> str:
    """What a server that keeps only spans can be expected to give back."""
    calls = [[call.name, call.input, call.output] for call in recording.tool_calls()]
    return digest(to_json([recording.user_messages(), recording.final_output(), calls]))


def put_recording(
    connection: Connection, masked: Recording, headers: dict[str, str] | None = None, **query: str
) -> bool:
    """False if the server lacks the route."""
    path = f"{session_path(masked.session_id)}/recording"
    try:
        connection.send("PUT", path, masked.to_dict(), query=query, headers=headers, compress=True)
    except ServerError as error:
        if error.absent:
            return False
        raise
    return True


def post_spans(connection: Connection, masked: Recording) -> str | None:
    """Send it as OTLP, and return the id of its first trace."""
    from relive.formats.spans.otlp_writer import write_json

    # A turn that kept the id of its first trace would be merged into that trace.
    turns = [structs.replace(turn, id=f"turn-{number}") for number, turn in enumerate(masked.traces)]
    body = write_json(structs.replace(masked, traces=turns))
    connection.send("POST", "/otel/v1/traces", body)
    groups = [group for each in body["resourceSpans"] for group in each["scopeSpans"]]
    return next((span["traceId"] for group in groups for span in group["spans"]), None)
