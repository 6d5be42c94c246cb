"""Pydantic AI's messages as chat messages, and a recorded reply as its own."""

import json
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    FileUrl,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from relive.connect.memory import with_earlier_calls
from relive.data.history import Message
from relive.messages.apis.api import Body, without
from relive.messages.content import plain_content
from relive.messages.message import ChatMessage, ToolCall, assistant_reply, reply_calls, reply_text

_OF_ONE_RUN = ("timestamp", "run_id", "conversation_id")


def to_chat(messages: list[ModelMessage], instructions: str) -> list[Message]:
    chat: list[Message] = [{"role": "system", "content": instructions}] if instructions else []
    for message in messages:
        chat += [to_reply(message)] if isinstance(message, ModelResponse) else _sent(message.parts)
    return chat


def to_reply(response: ModelResponse) -> Message:
    text = "".join(part.content for part in response.parts if isinstance(part, TextPart))
    calls = [ToolCall.new(call.tool_call_id, call.tool_name, call.args or {}) for call in response.tool_calls]
    return assistant_reply(text, calls)


def from_reply(reply: Message, model_name: str | None = None) -> ModelResponse:
    parts: list[ModelResponsePart] = [
        ToolCallPart(call.name, call.arguments, call.id or "") for call in reply_calls(reply)
    ]
    if (text := reply_text(reply)) or not parts:
        parts.insert(0, TextPart(text))
    return ModelResponse(parts, model_name=model_name)


def as_data(response: ModelResponse) -> Body:
    data: Body = ModelMessagesTypeAdapter.dump_python([response], mode="json")[0]
    return without(data, *_OF_ONE_RUN)


def from_data(data: Body) -> ModelResponse:
    # As JSON, since that is how files in a reply were spelled.
    [response] = ModelMessagesTypeAdapter.validate_json(json.dumps([data]))
    assert isinstance(response, ModelResponse)
    return response


def from_chat(messages: list[ChatMessage]) -> list[ModelMessage]:
    """A conversation's user messages, replies and tool answers."""
    built: list[ModelMessage] = []
    names = {call.id: call.name for message in messages for call in message.tool_calls}
    for message in messages:
        if message.role == "assistant":
            built.append(from_reply(message.stored()))
        elif call_id := message.tool_call_id:
            built.append(ModelRequest([ToolReturnPart(names[call_id], message.text, call_id)]))
        else:
            built.append(ModelRequest([UserPromptPart(message.text)]))
    return built


def with_earlier_parts(history: Sequence[ModelMessage]) -> Sequence[ModelMessage]:
    """A run's `message_history`, with the tool calls of the replay's earlier turns."""
    return with_earlier_calls(history, _read, from_chat)


def _read(message: ModelMessage) -> ChatMessage:
    chat = to_chat([message], "")
    return ChatMessage.of(chat[-1]) if chat else ChatMessage("system")


def _sent(parts: Any) -> Iterator[Message]:
    for part in parts:
        if isinstance(part, SystemPromptPart):
            yield {"role": "system", "content": part.content}
        elif isinstance(part, UserPromptPart):
            said = part.content
            yield {"role": "user", "content": said if isinstance(said, str) else _content(said)}
        elif isinstance(part, ToolReturnPart):
            yield {"role": "tool", "tool_call_id": part.tool_call_id, "content": part.model_response_str()}
        elif hasattr(part, "model_response"):
            yield {"role": "user", "content": part.model_response()}


def _content(items: Any) -> Any:
    parts = []
    for item in items:
        if isinstance(item, BinaryContent):
            # Enough to tell a changed file, at none of its size.
            digest = sha256(item.data).hexdigest()
            parts.append({"type": "file", "media_type": item.media_type, "sha256": digest})
        elif isinstance(item, FileUrl):
            parts.append({"type": "file", "url": item.url})
        elif isinstance(text := getattr(item, "content", item), str):
            parts.append({"type": "text", "text": text})
    return plain_content(parts)
