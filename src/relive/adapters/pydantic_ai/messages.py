"""Pydantic AI's messages as chat messages, and a recorded reply as its own."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    FileUrl,
    ModelMessage,
    ModelResponse,
    ModelResponsePart,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from relive.messages.content import plain_content
from relive.messages.message import ToolCall, assistant_reply, reply_calls, reply_text
from relive.model.history import Message


def to_chat(messages: list[ModelMessage], instructions: str) -> list[Message]:
    chat: list[Message] = [{"role": "system", "content": instructions}] if instructions else []
    for message in messages:
        chat += [to_reply(message)] if isinstance(message, ModelResponse) else _sent(message.parts)
    return chat


def to_reply(response: ModelResponse) -> Message:
    text = "".join(part.content for part in response.parts if isinstance(part, TextPart))
    calls = [ToolCall.new(call.tool_call_id, call.tool_name, call.args or {}) for call in response.tool_calls]
    return assistant_reply(text, calls)


def from_reply(reply: Message, model_name: str) -> ModelResponse:
    parts: list[ModelResponsePart] = [
        ToolCallPart(call.name, call.arguments, call.id or "") for call in reply_calls(reply)
    ]
    if (text := reply_text(reply)) or not parts:
        parts.insert(0, TextPart(text))
    return ModelResponse(parts, model_name=model_name)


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
