"""The one reader of model traffic, whichever HTTP client, proxy or other language carried it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from relive.data.history import Message
from relive.data.recording import NATIVE_KEY
from relive.messages.apis import api_at
from relive.messages.apis.api import MALFORMED, Api, Body, is_error
from relive.values.decoding import label
from relive.values.plain import check_depth

UNREADABLE = "the response could not be read"

_ERROR_WIDTH = 2000
_MODEL_IN_PATH = re.compile(r"/models/[^/]+:\w+$|/model/.+/(invoke|converse|count)[a-z-]*$")
_COUNTING = re.compile(r"(?i)(count|input)[_-]?tokens(:\w+)?$")
_INPUTS = frozenset({"input", "inputs", "prompt", "messages", "contents", "texts", "documents"})


class SentRequest(Struct):
    """`headers` has its names in lower case. `content` is empty if the body is a stream."""

    method: str
    path: str
    query: str
    headers: Mapping[str, str]
    content: bytes


class ChatRequest(Struct):
    """A request for a model's reply: as it was sent, and in chat shape."""

    api: Api
    body: Body
    messages: list[Message]
    rest: Body

    @classmethod
    def of(cls, api: Api, body: Body) -> "ChatRequest":
        return cls(api, body, *api.read_request(body))

    @classmethod
    def read(cls, api: Api, request: SentRequest) -> "ChatRequest":
        """Raises one of `MALFORMED` for a body of another shape."""
        check_depth(body := json.loads(request.content))
        return cls.of(api, api.addressed(body, request.path, request.query))

    @property
    def model(self) -> str | None:
        return label(self.body.get("model"))

    def content(self) -> bytes:
        return json.dumps(self.api.sendable(self.body)).encode()


def chat_request_at(request: SentRequest) -> ChatRequest | None:
    """For a request to a model's base URL, where the path alone says what it is. None for any other."""
    if request.method != "POST" or (api := api_at(request.path)) is None:
        return None
    try:
        return ChatRequest.read(api, request)
    except MALFORMED:
        return None


def chat_request(request: SentRequest) -> ChatRequest | None:
    """None for any other request. One that names no model is another service's, whatever its path."""
    asked = chat_request_at(request)
    return asked if asked and ("model" in asked.body or "prompt" in asked.body) else None


def other_model_request(request: SentRequest) -> Body | None:
    """The body of a request that gives some input to a named model, as one for embeddings does."""
    if request.method != "POST" or not request.content.lstrip().startswith(b"{"):
        return None
    try:
        body: Body = json.loads(request.content)
    except MALFORMED:
        return None
    has_input = isinstance(body.get("model"), str) and not _INPUTS.isdisjoint(body)
    return body if has_input or _MODEL_IN_PATH.search(request.path) else None


def offers_unread_tools(request: SentRequest) -> bool:
    """Whether a request that is no chat request may get tool calls in reply. A count of tokens gets none."""
    body = other_model_request(request) or {}
    return bool(body.get("tools") or body.get("functions")) and not _COUNTING.search(request.path)


class ChatOutcome(Struct):
    """How a request ended: the response, if it could be read, and the fields of its observation."""

    body: Body | None
    fields: dict[str, Any]
    is_whole: bool = True
    """False if a stream broke off before its last event, or the response could not be read."""

    @property
    def message(self) -> Message | None:
        return self.fields.get("output")


def outcome_of(asked: ChatRequest, status: int, content: bytes) -> ChatOutcome:
    """It never raises, since recording must not raise into an agent."""
    if status >= 300:
        text = content.decode(errors="replace")[:_ERROR_WIDTH]
        return ChatOutcome(None, _failure(f"HTTP {status}: {text}", status=status))
    try:
        body, is_whole = asked.api.read_response(content)
        check_depth(body)
        if is_error(body):
            return ChatOutcome(None, _failure(_error_in(body), **{NATIVE_KEY: body}))
        reply = asked.api.read_reply(body, asked.body)
    except Exception as error:
        return ChatOutcome(None, _failure(f"{UNREADABLE} ({type(error).__name__})"), is_whole=False)
    metadata = {NATIVE_KEY: reply.native} if reply.native else {}
    fields = {"output": reply.message, "usage": reply.usage, "captured": True, "metadata": metadata}
    failure = {"level": "ERROR", "error": _error_in(body)} if body.get("error") else {}
    return ChatOutcome(body, fields | failure, is_whole)


def _error_in(body: Body) -> str:
    return json.dumps(body.get("error") or body)[:_ERROR_WIDTH]


def _failure(error: str, **metadata: Any) -> dict[str, Any]:
    return {"level": "ERROR", "error": error, "metadata": metadata}


def is_providers_fault(status: int) -> bool:
    """The provider is down or busy, or refuses the key. That says nothing of what the agent does."""
    return status in (401, 402, 403, 429) or status >= 500
