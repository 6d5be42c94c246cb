"""Model calls that a client in another language kept as they went over HTTP.

It leaves them in an observation's metadata, so that only `messages.apis` has to know the providers' formats.
"""

import json
from collections.abc import Callable
from typing import Any

import msgspec

from relive.data.errors import FormatError
from relive.data.recording import Observation
from relive.formats.recording import Recording
from relive.messages.apis import api_at
from relive.messages.apis.api import MALFORMED, Api, Body, is_error, without
from relive.messages.apis.native import NATIVE_KEY
from relive.messages.table import MessageTable
from relive.values.plain import check_depth

HTTP_KEY = "relive.http"
# An older Relive refuses a document with this key. It could not mask a secret that a stream has split.
_MARK = "hasHttpCalls"
_ERROR_WIDTH = 2000


class _Exchange(msgspec.Struct):
    path: str
    request: str
    status: int | None = None
    response: str = ""


def with_http_calls(document: Any, read: Callable[[Any], Recording]) -> Recording:
    """The recording in a fixture's document, with such calls read if it says that it has some."""
    if not isinstance(document, dict) or _MARK not in document:
        return read(document)
    recording, table, unread = read(without(document, _MARK)), MessageTable(), set[str]()
    for turn in recording.traces:
        turn.observations = read_observations(turn.observations, table, unread)
    recording.warnings += [
        f"a request to {path} is no model call that Relive reads" for path in sorted(unread)
    ]
    return recording


def read_observations(given: list[Observation], table: MessageTable, unread: set[str]) -> list[Observation]:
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
    if (api := api_at(exchange.path)) is None:
        return False
    try:
        request = json.loads(exchange.request)
        check_depth(request)
        messages, rest = api.read_request(request)
    except MALFORMED:
        return False
    call.name, call.input, call.captured = api.name, table.share(messages), False
    call.model = model if isinstance(model := request.get("model"), str) else None
    call.request = {**rest, "tools": rest.get("tools") or []}
    if exchange.status is not None and exchange.status >= 300:
        _fail(call, f"HTTP {exchange.status}: {exchange.response[:_ERROR_WIDTH]}", status=exchange.status)
    elif exchange.status is not None:
        try:
            _finish(call, api, request, api.read_body(exchange.response.encode()))
        except MALFORMED as error:
            _fail(call, f"the response could not be read ({type(error).__name__})")
    return True


def _finish(call: Observation, api: Api, request: Body, body: Body) -> None:
    check_depth(body)
    if is_error(body):
        _fail(call, json.dumps(body.get("error") or body)[:_ERROR_WIDTH], **{NATIVE_KEY: body})
        return
    reply = api.read_reply(body, request)
    call.output, call.usage, call.captured = reply.message, reply.usage, True
    if reply.native:
        call.metadata[NATIVE_KEY] = reply.native


def _fail(call: Observation, error: str, **metadata: Any) -> None:
    call.level, call.error = "ERROR", error
    call.metadata |= metadata
