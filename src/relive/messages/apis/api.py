"""What the wire formats share."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Iterator
from typing import Any

from msgspec import Struct

from relive.data.history import Message
from relive.data.recording import Observation
from relive.messages.apis.native import difference, native_of, with_native
from relive.messages.message import ChatMessage
from relive.messages.reading import read_messages
from relive.values.decoding import json_text

Body = dict[str, Any]

# What reading a body of another shape raises.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, StopIteration)
# A built response has today's time, which may happen to be the recorded one.
_TIMES = ("created", "created_at")


class Wire(Struct):
    """An HTTP response."""

    status: int
    headers: dict[str, str]
    content: bytes


class ModelReply(Struct):
    message: Message
    usage: dict[str, Any] | None = None
    native: Body | None = None
    """How the provider's response differs from one built from `message`; see `native`."""

    def tokens(self, kind: str) -> int:
        count = (self.usage or {}).get(kind)
        return count if isinstance(count, int) else 0


class Api(ABC):
    """One provider's format. A request is its JSON body, with `model` and `stream` added by `addressed`."""

    name: str
    path: str
    """A pattern for the end of its paths, since gateways and Azure put their own parts before it."""
    history = "messages"
    """The key of a request that holds the conversation."""
    choices = "choices"
    """The key of a response that may hold several replies. `read_message` reads the first."""
    stream_type = "text/event-stream"

    def addressed(self, body: Body, path: str, query: str) -> Body:
        """The request, for an API whose URL names the model or asks for a stream."""
        return body

    def sendable(self, request: Body) -> Body:
        """The body that `addressed` was given."""
        return request

    @abstractmethod
    def read_request(self, body: Body) -> tuple[list[Message], Body]:
        """The messages, and the rest of the request, in chat shape."""

    @abstractmethod
    def read_message(self, body: Body) -> ModelReply:
        """A response's chat message and usage."""

    @abstractmethod
    def write_reply(self, reply: ModelReply, request: Body) -> Body: ...

    @abstractmethod
    def split(self, body: Body, request: Body) -> Iterator[Body]:
        """The events that stream a response."""

    @abstractmethod
    def join(self, events: list[Body]) -> Body:
        """The response that events add up to."""

    @abstractmethod
    def is_last(self, event: Body) -> bool:
        """Whether the reply is complete with this event. Token counts may still follow."""

    @abstractmethod
    def reply_items(self, body: Body) -> list[Any]:
        """A response, as a client puts it into the conversation."""

    @abstractmethod
    def answer_items(self, body: Body, answers: list[ChatMessage]) -> list[Any]:
        """The answers to a response's calls, as they follow it in the conversation. Each needs its `name`."""

    @abstractmethod
    def with_calls(self, body: Body, kept: Container[int]) -> Body:
        """A response with only its calls at these places, and no text."""

    def other_replies(self, body: Body) -> list[Message]:
        """Those of a response's further choices."""
        others = (body.get(self.choices) or [])[1:]
        return [self.read_message(body | {self.choices: [each]}).message for each in others]

    def built_in_calls(self, body: Body) -> list[str]:
        """The tools that a response leaves to the agent, in items that `read_message` takes for no call."""
        return []

    def with_free_choice(self, request: Body) -> Body:
        """The request, without its demand for a tool call."""
        return without(request, "tool_choice")

    def items_of(self, request: Body) -> list[Any]:
        return list(request[self.history])

    def read_items(self, items: list[Any]) -> list[ChatMessage]:
        return read_messages(items)

    def with_user_text(self, items: list[Any], place: int, text: str) -> list[Any]:
        return [*items[:place], {"role": "user", "content": text}, *items[place:]]

    def continued(self, request: Body, body: Body, answers: list[ChatMessage]) -> Body:
        """The request that follows the response `body`, once its calls are answered."""
        items = [*self.items_of(request), *self.reply_items(body), *self.answer_items(body, answers)]
        return request | {self.history: items}

    def error_body(self, message: str, code: str, status: int) -> Body:
        return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}

    def error_headers(self, status: int) -> dict[str, str]:
        # The SDKs of OpenAI and Anthropic obey the second, whatever the status.
        return {"content-type": "application/json", "x-should-retry": "false"}

    def frame(self, events: Iterator[Body]) -> bytes:
        return "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events).encode()

    def events_in(self, stream: bytes) -> list[Body]:
        """What `frame` was given. An event that was cut short is left out."""
        return read_events(stream)

    def has_ended(self, stream: bytes) -> bool:
        """Whether a piece of a stream, cut anywhere, holds all of an error or of the reply's last event."""
        try:
            return self._ends_in(self.events_in(stream))
        except MALFORMED:
            return False

    def read_response(self, content: bytes) -> tuple[Body, bool]:
        """A response, streamed or not, and whether all of it came. An error in a stream gives that event."""
        if content.lstrip().startswith(b"{"):
            return dict(json.loads(content)), True
        if not (events := self.events_in(content)):
            raise ValueError("the response has no event")
        return next(filter(is_error, events), None) or self.join(events), self._ends_in(events)

    def read_body(self, content: bytes) -> Body:
        return self.read_response(content)[0]

    def read_reply(self, body: Body, request: Body) -> ModelReply:
        reply = self.read_message(body)
        reply.native = difference(without(self.write_reply(reply, request), *_TIMES), body)
        return reply

    def respond(self, reply: ModelReply, request: Body) -> Wire:
        return self.deliver(with_native(self.write_reply(reply, request), reply.native or {}), request)

    def deliver(self, body: Body, request: Body) -> Wire:
        if not request.get("stream"):
            return Wire(200, {"content-type": "application/json"}, json.dumps(body).encode())
        events = iter([{"type": "error", **body}]) if is_error(body) else self.split(body, request)
        return Wire(200, {"content-type": self.stream_type}, self.frame(events))

    def replay(self, call: Observation | None, message: Message, request: Body, **fields: Any) -> Wire:
        """The response that a recorded call got, or with no call, just `message`."""
        if call is not None and call.output is None:
            return self._failure(call, request)
        usage = call.usage if call else None
        return self.respond(ModelReply(message, usage, native_of(call, self.name) | fields), request)

    def refuse(self, status: int, message: str, code: str) -> Wire:
        return Wire(
            status, self.error_headers(status), json.dumps(self.error_body(message, code, status)).encode()
        )

    def _ends_in(self, events: list[Body]) -> bool:
        return any(is_error(event) or self.is_last(event) for event in reversed(events))

    def _failure(self, call: Observation, request: Body) -> Wire:
        if body := native_of(call, self.name):
            return self.deliver(body, request)
        status = call.metadata.get("status")
        failure = call.error or "Relive: the reply to this request is not in the recording"
        if not isinstance(status, int):
            return self.refuse(400, failure, "recorded_failure")
        if call.name != self.name:
            return self.refuse(status, failure, "recorded_failure")
        # The provider's own body, since an agent may act on the code in it.
        return Wire(status, self.error_headers(status), failure.partition(": ")[2].encode(errors="replace"))


def is_error(body: Body) -> bool:
    """Whether a response or an event with the status 200 holds an error in place of any reply."""
    has_reply = body.get("choices") or "output" in body or "content" in body
    return body.get("type") == "error" or bool(body.get("error") and not has_reply)


def read_events(stream: bytes) -> list[Body]:
    """The JSON data of server-sent events. An event that was cut short is left out."""
    *whole, _ = stream.replace(b"\r\n", b"\n").split(b"\n\n")
    texts = [b"\n".join(re.findall(rb"(?m)^data: ?(.*)$", event)) for event in whole]
    return [json.loads(text) for text in texts if text.startswith(b"{")]


def answer_text(answer: ChatMessage) -> str:
    return json_text(answer.content)


def calls_at(places: Container[int], calls: Iterable[Body]) -> list[Body]:
    return [call for place, call in enumerate(calls) if place in places]


def without(body: Body, *names: str) -> Body:
    return {name: value for name, value in body.items() if name not in names}


def function_tool(tool: Body, schema_field: str) -> Body:
    function = without(tool, "type", schema_field) | {"parameters": tool.get(schema_field)}
    return {"type": "function", "function": function}


def function_choice(name: str) -> Body:
    """The `tool_choice` that demands one tool."""
    return {"type": "function", "function": {"name": name}}


def summed_usage(read: list[Any], written: list[Any]) -> dict[str, int] | None:
    """From token counts, in as many parts as the provider reports."""
    sums = [sum(count for count in counts if type(count) is int) for counts in (read, written)]
    return usage_of(*sums) if any(sums) else None


def usage_of(read: Any, written: Any) -> dict[str, int] | None:
    if not isinstance(read, int) or not isinstance(written, int):
        return None
    return {"input": read, "output": written, "total": read + written}
