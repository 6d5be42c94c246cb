"""One POST of MCP's streamable HTTP, for any listener that serves a session."""

import secrets
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from relive.connect.listener import HttpRequest
from relive.connect.mcp import wire
from relive.connect.mcp.session import McpSession
from relive.data.errors import FormatError

SESSION_HEADER = "Mcp-Session-Id"
_VERSION_HEADER = "MCP-Protocol-Version"
# By JSON-RPC error. Before the stateless revision, a 404 told a client that its session was over.
_STATUSES = dict.fromkeys((wire.INVALID_REQUEST, wire.UNSUPPORTED_VERSION), HTTPStatus.BAD_REQUEST)
_STATELESS_STATUSES = _STATUSES | {
    wire.INVALID_PARAMS: HTTPStatus.BAD_REQUEST,
    wire.METHOD_NOT_FOUND: HTTPStatus.NOT_FOUND,
}


def answer_mcp(request: HttpRequest, body: bytes, session: Callable[[str | None], McpSession]) -> None:
    """`session` gets the new session's id if the message is `initialize`."""
    try:
        message = wire.parse(body)
    except FormatError as error:
        refusal = session(None).refuse(str(error), held_a_call=b"tools/call" in body)
        return send_mcp(request, HTTPStatus.BAD_REQUEST, refusal)
    new_id = secrets.token_hex(16) if wire.table(message).get("method") == "initialize" else None
    reply = session(new_id).answer(message)
    if reply is None:
        return send_mcp(request, HTTPStatus.ACCEPTED)
    code = wire.table(wire.table(reply).get("error")).get("code")
    meta = wire.table(wire.table(wire.table(message).get("params")).get("_meta"))
    versions = (meta.get(wire.VERSION_KEY), request.headers.get(_VERSION_HEADER))
    statuses = _STATELESS_STATUSES if wire.STATELESS_VERSION in versions else _STATUSES
    headers = {SESSION_HEADER: new_id} if new_id else None
    return send_mcp(request, statuses.get(code or 0, HTTPStatus.OK), reply, headers)


def send_mcp(
    request: HttpRequest, status: HTTPStatus, reply: Any = None, headers: dict[str, str] | None = None
) -> None:
    body = b"" if reply is None else wire.encode(reply)
    kind = {"Content-Type": "application/json"} if body else {}
    request.send(status, {**kind, **(headers or {})}, body)
