"""The SDK's input items as chat messages, and back."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from relive.connect.memory import with_earlier_calls
from relive.messages.message import ChatMessage
from relive.messages.reading import read_messages


def plain_items(items: list[Any]) -> list[Any]:
    return [item.model_dump(exclude_none=True) if isinstance(item, BaseModel) else item for item in items]


def with_earlier_items(given: Any) -> Any:
    """A run's input, with the tool calls of the replay's earlier turns."""
    return with_earlier_calls(given, _read, _items) if isinstance(given, list) else given


def _read(item: Any) -> ChatMessage:
    return next(iter(read_messages(plain_items([item]))), ChatMessage("assistant"))


def _items(messages: list[ChatMessage]) -> Iterator[dict[str, Any]]:
    for message in messages:
        if message.role == "tool":
            yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": message.text}
            continue
        if message.text:
            yield {"role": "assistant", "content": message.text}
        for call in message.tool_calls:
            item = {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
            }
            yield item | ({"namespace": call.extra["namespace"]} if "namespace" in call.extra else {})
