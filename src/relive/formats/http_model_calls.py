"""Model calls that a client in another language kept as they went over HTTP.

It leaves them in an observation's metadata, so that only `messages.apis` has to know the providers' formats.
"""

import math
from typing import Any

import msgspec

from relive.data.errors import FormatError
from relive.data.recording import Observation
from relive.formats.fixture import from_document
from relive.formats.recording import Recording
from relive.messages.apis.api import without
from relive.messages.apis.traffic import SentRequest, chat_request, outcome_of
from relive.messages.asked.recording import with_traffic_calls
from relive.messages.table import MessageTable
from relive.redaction.model_requests import kept_request

HTTP_KEY = "relive.http"
# An older Relive refuses a document with this key. It could not mask a secret that a stream has split.
_MARK = "hasHttpCalls"


class _Exchange(msgspec.Struct):
    path: str
    request: str
    status: int | None = None
    response: str = ""


def import_document(document: Any) -> Recording:
    """A fixture from outside, whose links may stand for too much. Such calls are read if it has some."""
    if not isinstance(document, dict) or _MARK not in document:
        return from_document(document, file_bytes=math.inf)
    recording = from_document(without(document, _MARK), file_bytes=math.inf)
    table, unread = MessageTable(), set[str]()
    for turn in recording.traces:
        turn.observations = _read_observations(turn.observations, table, unread)
    recording.warnings += [
        f"a request to {path} is no model call that Relive reads" for path in sorted(unread)
    ]
    return with_traffic_calls(recording)


def _read_observations(given: list[Observation], table: MessageTable, unread: set[str]) -> list[Observation]:
    """A request of another kind, such as for embeddings, is left out, and its path added to `unread`."""
    kept = []
    for call in given:
        if HTTP_KEY in call.metadata:
            try:
                exchange = msgspec.convert(call.metadata.pop(HTTP_KEY), _Exchange)
            except msgspec.ValidationError as error:
                raise FormatError(f"{HTTP_KEY} is damaged ({error}); record the session again") from None
            if not _read(call, exchange, table):
                unread.add(exchange.path)
                continue
        kept.append(call)
    return kept


def _read(call: Observation, exchange: _Exchange, table: MessageTable) -> bool:
    path, _, query = exchange.path.partition("?")
    if (asked := chat_request(SentRequest("POST", path, query, {}, _bytes(exchange.request)))) is None:
        return False
    call.name, call.input, call.captured = asked.api.name, table.share(asked.messages), False
    call.model, call.request = asked.model, kept_request(asked.rest)
    if exchange.status is not None:
        for name, value in outcome_of(asked, exchange.status, _bytes(exchange.response)).fields.items():
            setattr(call, name, call.metadata | value if name == "metadata" else value)
    return True


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
