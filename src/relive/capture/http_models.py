"""Model calls at the HTTP client, which every method of the SDKs goes through.

`http` is the module `httpx` or `httpx2`; they have one interface, but share no classes.
"""

import json
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import Struct, structs

from relive.capture.model_calls import ModelCall, begin_model_call, enclosing_call, replay_of_model_call
from relive.capture.scope import current
from relive.data.errors import StubMissError
from relive.data.history import Message
from relive.messages.apis import api_at, api_for_errors
from relive.messages.apis.api import MALFORMED, Api, Body, Wire, is_error
from relive.messages.apis.background import HeldResponses, fetched_id, is_unfinished
from relive.messages.apis.native import NATIVE_KEY

_SDK_USER_AGENT = re.compile(r"(Async)?(Azure)?(OpenAI|Anthropic)|Agents/")
_MODEL_PATH = re.compile(
    r"(/chat/completions|/v1/(responses|messages|completions|embeddings)"
    r"|:(stream)?(generateContent|rawPredict)|/model/.+/(converse|invoke)[a-z-]*)$",
    re.IGNORECASE,
)
_LAST_EVENT = re.compile(rb'"(finish|stop)_reason": ?"|"type": ?"response\.(completed|incomplete|failed)"')
_ERROR_WIDTH = 2000


class LiveCall(Struct):
    """A call that goes on to the provider, and whose response is noted as the SDK reads it."""

    api: Api
    call: ModelCall
    request: Body
    owner: object = None
    """The recorder or replay that it is noted in."""
    is_fetch: bool = False
    """It only asks how a background response is doing, so a failure of its own is not the model call's."""

    def sending(self) -> AbstractContextManager[object]:
        return nullcontext() if self.is_fetch else self.call

    def watch(self, http: Any, response: Any) -> Any:
        if self.is_fetch and not response.is_success:
            return response
        if response.is_stream_consumed:
            self._note(response, lambda: response.content)
        else:
            # The copy is of the bytes as they came, which may be compressed.
            response.stream = _copying_stream(http)(
                response.stream,
                lambda raw: self._note(
                    response, lambda: http.Response(200, headers=response.headers, content=raw).content
                ),
            )
        return response

    def _note(self, response: Any, read: Callable[[], bytes]) -> None:
        try:
            content = read()
            if not response.is_success:
                text = content.decode(errors="replace")[:_ERROR_WIDTH]
                self.call.fail(f"HTTP {response.status_code}: {text}", status=response.status_code)
            else:
                self._finish(self.api.read_body(content))
        except Exception as error:
            # Recording never raises into the agent.
            self.call.fail(f"the response could not be read ({type(error).__name__})")

    def _finish(self, body: Body) -> None:
        error = json.dumps(body.get("error") or body)[:_ERROR_WIDTH]
        if is_error(body):
            self.call.fail(error, **{NATIVE_KEY: body})
            return
        reply = self.api.read_reply(body, self.request)
        self.call.finish(reply.message, reply.usage, reply.native)
        if body.get("error"):
            self.call.mark_failed(error)
        if is_unfinished(body) and "id" in body and self.owner is not None:
            _unfinished.setdefault(self.owner, {})[body["id"]] = structs.replace(
                self, owner=None, is_fetch=True
            )


_unfinished: WeakKeyDictionary[object, dict[str, LiveCall]] = WeakKeyDictionary()
"""Background responses by id, for each recorder or replay. The fetch that finds one done has its reply."""
_held: WeakKeyDictionary[object, HeldResponses] = WeakKeyDictionary()


def intercept(request: Any) -> Wire | LiveCall | None:
    """The response to give in place of sending `request`, a call to watch, or None to leave it alone."""
    api = api_at(request.url.path) if request.method == "POST" else None
    from_sdk = bool(_SDK_USER_AGENT.match(request.headers.get("user-agent", "")))
    try:
        read = _read(api, request, from_sdk) if api else None
        if api is None or read is None:
            if fetch := _fetch(request):
                return fetch
            if from_sdk or is_model_request(request.method, request.url.path):
                refuse_if_recorded(request.method, request.url.path)
            return None
        body, messages, rest = read
        call = begin_model_call(body.get("model"), messages, rest, source=api.name)
        answering = call or enclosing_call.get()
        if answering is not None and answering.recorded is not None:
            recorded, failure = answering.recorded_call, answering.recorded_failure
            # A time-out or a lost connection. What a framework raised is not the HTTP client's to raise.
            if failure and recorded and recorded.raised and recorded.name == api.name:
                raise failure
            held = _held.setdefault(_owner(), HeldResponses())
            return held.hold(api, body, api.replay(recorded, answering.recorded, body))
        refuse_if_recorded(request.method, request.url.path)
    except StubMissError as error:
        # The SDKs would turn an exception into a connection error, and retry it.
        return api_for_errors(request.headers).refuse(400, f"Relive: {error}", "relive_refused")
    return LiveCall(api, call, body, _owner()) if call else None


def _fetch(request: Any) -> Wire | LiveCall | None:
    if (response_id := fetched_id(request.method, request.url.path)) is None:
        return None
    if (owner := _owner()) in _held:
        return _held[owner].fetch(request.method, request.url.path, request.url.query.decode())
    return _unfinished[owner].get(response_id) if owner in _unfinished else None


def _owner() -> object:
    scope = current.get()
    return replay_of_model_call(scope) or scope.recorder


def _read(api: Api, request: Any, from_sdk: bool) -> tuple[Body, list[Message], Body] | None:
    try:
        body = json.loads(request.content)
        return (body, *api.read_request(body)) if from_sdk or "model" in body else None
    except (*MALFORMED, RuntimeError):  # The latter is for a body that is a stream.
        return None


def is_model_request(method: str, path: str) -> bool:
    return method == "POST" and _MODEL_PATH.search(path) is not None


def refuse_if_recorded(method: str, path: str) -> None:
    """A recorded run is offline, so a request to a provider that it cannot answer is drift."""
    scope = current.get()
    replay = replay_of_model_call(scope)
    if replay is not None and replay.model == "recorded" and scope.running is None:
        message = f'{method} {path} cannot be answered by model="recorded", so it was refused'
        fix = "make that request inside a tool, or call the model through an openai or anthropic client"
        replay.recorded_model.note("drift", "unsupported_model_call", message, fix=fix)
        raise StubMissError(message)


def response_of(http: Any, wire: Wire, request: Any) -> Any:
    response = http.Response(wire.status, headers=wire.headers, content=wire.content, request=request)
    response.elapsed = timedelta()
    return response


@cache
def _copying_stream(http: Any) -> Callable[[Any, Callable[[bytes], None]], Any]:
    return type("CopyingStream", (_Copying, http.SyncByteStream, http.AsyncByteStream), {})


class _Copying:
    """Passes a body on as it arrives, and hands over what was read at its last event or when it is closed."""

    def __init__(self, stream: Any, done: Callable[[bytes], None]) -> None:
        self._stream = stream
        self._done = done
        self._read = bytearray()
        self._searched = 0

    def __iter__(self) -> Iterator[bytes]:
        return map(self._copy, self._stream)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            yield self._copy(chunk)

    def _copy(self, chunk: bytes) -> bytes:
        """An agent that leaves its loop at the last event may never close the stream."""
        self._read += chunk
        if self._read.endswith((b"\n\n", b"\n\r\n")):
            if _LAST_EVENT.search(self._read, self._searched):
                self._done(bytes(self._read))
            self._searched = len(self._read)
        return chunk

    def close(self) -> None:
        self._done(bytes(self._read))
        self._stream.close()

    async def aclose(self) -> None:
        self._done(bytes(self._read))
        await self._stream.aclose()
