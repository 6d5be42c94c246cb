"""One client's conversation with the stubs, on any transport."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from relive import __version__
from relive.connect.mcp import wire
from relive.connect.mcp.answers import error_result, recorded_result, value_result
from relive.connect.mcp.wire import Json, RpcError, table
from relive.connect.stub_calls import AnsweredCall, call_stub, unreadable_call
from relive.data.errors import FormatError
from relive.data.findings import Finding
from relive.messages.apis.api import without
from relive.stubs.stubs import Stubs

_CAPABILITIES: Json = {"tools": {}}
_NEVER_CACHED = {"cacheScope": "private", "ttlMs": 0}
_UNRECORDED_DATA = ("resources/read", "prompts/get")


class McpSession:
    """With `offer_stateless` off, a client that has the choice is led to `initialize`.

    `call` puts a tool's name and arguments to the stubs, where that must happen on another thread.
    """

    def __init__(
        self,
        stubs: Stubs,
        tools: dict[str, Json],
        *,
        offer_stateless: bool = True,
        call: Callable[[Any, Any], AnsweredCall] | None = None,
    ) -> None:
        self.stubs = stubs
        self._call_stub = call or partial(call_stub, stubs)
        self.started = False
        """The client has asked for more than the protocol's versions."""
        self._tools = tools
        self._versions = [*wire.HANDSHAKE_VERSIONS, *([wire.STATELESS_VERSION] if offer_stateless else [])]
        about = table(stubs.recording.metadata.get("mcp"))
        self._server_info = about.get("serverInfo") or {"name": "relive", "version": __version__}
        self._introduction: Json = {"capabilities": _CAPABILITIES}
        if about.get("instructions"):
            self._introduction["instructions"] = about["instructions"]
        self._lock = threading.Lock()

    def answer(self, message: Any) -> Any:
        """The reply to a message or a batch, or None if none is due."""
        if isinstance(message, list) and message:
            return [reply for each in message if (reply := self._answer_one(each))] or None
        return self._answer_one(message)

    def refuse(self, problem: str, *, held_a_call: bool) -> Json:
        """The reply to something that could not be read."""
        if held_a_call:
            self.stubs.note(unreadable_call(problem))
        return RpcError(wire.PARSE_ERROR, problem).reply()

    def _answer_one(self, message: Any) -> Json | None:
        fields = table(message)
        method, request_id = fields.get("method"), fields.get("id")
        if method is None and ("result" in fields or "error" in fields):
            return None
        if not isinstance(method, str):
            problem = "a message must be a JSON-RPC object with a method"
            return RpcError(wire.INVALID_REQUEST, problem).reply(
                request_id if wire.is_id(request_id) else None
            )
        if not wire.is_id(request_id):
            problem = "a request needs a text or a number as its id"
            if method == "tools/call":
                self.stubs.note(unreadable_call(problem))
            return RpcError(wire.INVALID_REQUEST, problem).reply() if "id" in fields else None
        try:
            return {"jsonrpc": "2.0", "id": request_id, "result": self._result(method, fields.get("params"))}
        except RpcError as error:
            return error.reply(request_id)

    def _result(self, method: str, given: Any) -> Json:
        params = table(given)
        version = table(params.get("_meta")).get(wire.VERSION_KEY)
        if version not in (None, wire.STATELESS_VERSION, *wire.HANDSHAKE_VERSIONS):
            data = {"supported": self._versions, "requested": version}
            raise RpcError(wire.UNSUPPORTED_VERSION, "Relive does not speak this protocol version", data)
        self.started = self.started or method != "server/discover"
        stateless = version == wire.STATELESS_VERSION or method == "server/discover"
        result = self._dispatch(method, params, stateless)
        if not stateless:
            return result
        meta = {**table(result.get("_meta")), wire.SERVER_INFO_KEY: self._server_info}
        return {**result, "resultType": "complete", "_meta": meta}

    def _dispatch(self, method: str, params: Json, stateless: bool) -> Json:
        if method == "tools/call":
            result = self._call(params.get("name"), params.get("arguments"))
            # Before the stateless revision, structured content had to be an object.
            fits = stateless or isinstance(result.get("structuredContent", {}), dict)
            return result if fits else without(result, "structuredContent")
        if method == "tools/list":
            if stateless:
                return {"tools": list(self._tools.values()), **_NEVER_CACHED}
            return {"tools": list(map(_with_object_output, self._tools.values()))}
        if method == "initialize":
            asked = params.get("protocolVersion")
            version = asked if asked in wire.HANDSHAKE_VERSIONS else wire.HANDSHAKE_VERSIONS[-1]
            return {"protocolVersion": version, "serverInfo": self._server_info, **self._introduction}
        if method == "server/discover":
            return {"supportedVersions": self._versions, **self._introduction, **_NEVER_CACHED}
        if method == "ping":
            return {}
        problem = f"{method[:80]} is not replayed: a recording holds only tools"
        if method in _UNRECORDED_DATA:
            self.stubs.note(Finding("drift", "not_a_tool", problem, fix="get that data through a tool"))
        raise RpcError(wire.METHOD_NOT_FOUND, problem)

    def _call(self, name: Any, arguments: Any) -> Json:
        try:
            with self._lock:
                call, failure = self._call_stub(name, arguments)
        except FormatError as error:
            self.stubs.note(unreadable_call(str(error)))
            raise RpcError(wire.INVALID_PARAMS, str(error)) from None
        output_schema = self._tools.get(call.name, {}).get("outputSchema")
        if call.served == "recording" and call.source:
            return recorded_result(call.source.observation, output_schema)
        if failure is None:
            return value_result(call.answer, output_schema)
        return error_result(call.error or f"{name} failed")


def _with_object_output(tool: Json) -> Json:
    return tool if table(tool.get("outputSchema")).get("type") == "object" else without(tool, "outputSchema")
