"""A model request in the form that is compared: what the model would read, however it was spelled."""

import json
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import groupby
from typing import Any

from msgspec import Struct

from relive.capture.model_settings import is_known, settings_in
from relive.data.history import History, Message
from relive.data.recording import Observation
from relive.messages.content import TEXT_PARTS
from relive.messages.message import ChatMessage
from relive.messages.table import is_chat
from relive.values.decoding import label, opened
from relive.values.keys import value_key

_PRIVATE_PARTS = ("thinking", "redacted_thinking", "reasoning")


class ComparedMessage(Struct, eq=False):
    """One message. Call ids only pair results with calls, so they are not in `value` or `key`."""

    role: str
    value: dict[str, Any]
    """Any of `text`, `json` (a tool result or a reply that parses), `attachments` and `calls`."""
    key: Hashable
    call_ids: tuple[Any, ...]

    @classmethod
    def of(cls, role: str, value: dict[str, Any], call_ids: Iterable[Any]) -> "ComparedMessage":
        return cls(role, value, (role, value_key(value)), tuple(call_ids))

    @property
    def is_tool_traffic(self) -> bool:
        return self.role == "tool" or "calls" in self.value


class ModelRequest(Struct, eq=False):
    """None stands for what the source does not know."""

    model: str | None
    messages: list[ComparedMessage] | None
    tools: dict[str, dict[str, Any]] | None
    rest: dict[str, Any]
    """What was sent beside the messages, as it was captured."""
    source: str
    """What captured it. Only two requests of one source spell every detail alike."""
    partial: bool
    """See `is_held`."""

    @classmethod
    def of(
        cls,
        model: str | None,
        messages: Iterable[ComparedMessage] | None,
        request: dict[str, Any],
        source: str,
    ) -> "ModelRequest":
        partial = is_held(request)
        # A thread holds its tools too.
        tools = (request.get("tools") or None) if partial and "thread" in request else request.get("tools")
        return cls(
            model,
            None if messages is None else _in_order(messages),
            dict(_tool(each) for each in tools if isinstance(each, dict)) if type(tools) is list else None,
            request,
            source,
            partial,
        )

    def settings_known_to(self, other: "ModelRequest") -> dict[str, Any]:
        """Another source spells a setting in its own way, unless it is a number."""

        def is_shared(name: str, side: ModelRequest) -> bool:
            if self.source == other.source:
                return is_known(name, side.rest, side.source)
            return isinstance(side.rest.get(name), int | float)

        settings = settings_in(self.rest).items()
        return {name: value for name, value in settings if is_shared(name, self) and is_shared(name, other)}


def request_in(
    generation: Observation, read: Callable[[Message], ComparedMessage] | None = None
) -> ModelRequest:
    """The request of a recorded model call. `read` stands in for `comparable`."""
    sent = generation.stored_input
    messages = map(read or comparable, sent) if isinstance(sent, History) or is_chat(sent) else None
    return ModelRequest.of(generation.model, messages, generation.request or {}, generation.name)


def previous_reply_id(request: dict[str, Any]) -> Any:
    """The reply that a request goes on from, in OpenAI's Responses API or in a thread of Anthropic's."""
    thread = request.get("thread")
    return thread.get("previous_message_id") if type(thread) is dict else request.get("previous_response_id")


def conversation_id(request: dict[str, Any]) -> str | None:
    conversation = request.get("conversation")
    return label(conversation.get("id") if type(conversation) is dict else conversation)


def is_held(request: dict[str, Any]) -> bool:
    """Whether the provider keeps the conversation, so that the request has only what is new."""
    return bool(previous_reply_id(request) or request.get("conversation"))


def comparable(stored: Message, ignored: Sequence[str] = ()) -> ComparedMessage:
    message = ChatMessage.of(stored)
    role = {"developer": "system", "function": "tool"}.get(message.role, message.role)
    text, attachments = _content(message.content or message.extra.get("refusal"))
    text = without_patterns(text, ignored) if role in ("system", "user") else text
    value: dict[str, Any] = {}
    if role in ("tool", "assistant") and not isinstance(data := opened(text), str):
        value["json"] = data
    elif text:
        value["text"] = text
    if attachments:
        value["attachments"] = attachments
    if calls := message.tool_calls:
        value["calls"] = [{"name": call.name, "arguments": opened(call.arguments or {})} for call in calls]
    return ComparedMessage.of(
        role, value, [message.tool_call_id] if role == "tool" else (call.id for call in calls)
    )


def without_patterns(value: Any, patterns: Sequence[str]) -> Any:
    for pattern in patterns if isinstance(value, str) else ():
        value = re.sub(pattern, "(ignored)", value)
    return value


def _content(content: Any) -> tuple[str, list[Any]]:
    if content is None or isinstance(content, str):
        return content or "", []
    is_parts = type(content) is list and all(isinstance(part, dict) and "type" in part for part in content)
    if not is_parts:
        return json.dumps(content, default=str), []
    texts = [part.get("text") or part.get("refusal") or "" for part in content if part["type"] in TEXT_PARTS]
    others = [_without_hints(part) for part in content if part["type"] not in TEXT_PARTS + _PRIVATE_PARTS]
    return "".join(map(str, texts)), others


def _tool(tool: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    body = _without_hints(tool.get("function") or tool.get("custom") or tool)
    name = body.pop("name", None) or body.get("server_label") or body.get("type")
    if body.get("type") == "function":
        del body["type"]
    return str(name), {key: value for key, value in body.items() if value not in ("", False)}


def _without_hints(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None and key != "cache_control"}


def _in_order(messages: Iterable[ComparedMessage]) -> list[ComparedMessage]:
    """Results follow the order of their calls, and an assistant's message that says nothing is left out."""
    ordered: list[ComparedMessage] = []
    for role, group in groupby(messages, lambda message: message.role):
        run = [message for message in group if message.value or role != "assistant"]
        if len(run) > 1 and all(message.value.keys() == {"calls"} for message in run[1:]):
            # A tracer may list each call of one reply as a message of its own.
            value = run[0].value | {"calls": [call for each in run for call in each.value.get("calls", ())]}
            run = [ComparedMessage.of(role, value, (id for each in run for id in each.call_ids))]
        if role == "tool" and ordered and len(run) > 1:
            places = {str(call_id): place for place, call_id in enumerate(ordered[-1].call_ids)}
            run = sorted(run, key=lambda result: places.get(str(result.call_ids[0]), len(places)))
        ordered += run
    return ordered
