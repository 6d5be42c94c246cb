"""LangChain's messages as chat messages, and a recorded reply as its own."""

from collections.abc import Iterator
from contextlib import suppress
from json import loads
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    ToolMessage,
    convert_to_messages,
    convert_to_openai_messages,
    message_chunk_to_message,
)
from langchain_core.messages.tool import tool_call_chunk

from relive.connect.memory import with_earlier_calls
from relive.data.history import Message
from relive.messages.apis.api import Body
from relive.messages.content import plain_content
from relive.messages.message import ChatMessage, ToolCall, assistant_reply, reply_calls, reply_text
from relive.values.decoding import json_text


def to_chat(message: BaseMessage) -> Message:
    if isinstance(message, AIMessage):
        asked: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
        return assistant_reply(
            str(message.text), [ToolCall.new(call["id"], call["name"], call["args"]) for call in asked]
        )
    # Its own conversion refuses some content that models accept, so it is asked only for the role.
    chat: Any = convert_to_openai_messages(message.model_copy(update={"content": ""}))
    return {**chat, "content": plain_content(message.content)}


def with_earlier_messages(given: Any) -> Any:
    """A graph's input, with the tool calls of the replay's earlier turns among its `messages`."""
    history = given.get("messages") if isinstance(given, dict) else None
    if not isinstance(history, list) or (restored := with_earlier_calls(history, _read, _built)) is history:
        return given
    return {**given, "messages": restored}


def _read(item: Any) -> ChatMessage:
    with suppress(ValueError, NotImplementedError):
        return ChatMessage.of(to_chat(convert_to_messages([item])[0]))
    return ChatMessage("system")


def _built(messages: list[ChatMessage]) -> Iterator[BaseMessage]:
    names = {call.id: call.name for message in messages for call in message.tool_calls}
    for message in messages:
        if call_id := message.tool_call_id:
            yield ToolMessage(message.text, tool_call_id=call_id, name=names[call_id])
        else:
            yield AIMessage(**built_data(message.stored(), structured=False))


def built_data(reply: Message, *, structured: bool) -> Body:
    """The fields of the `AIMessage` that a chat message stands for."""
    text, calls = reply_text(reply), reply_calls(reply)
    extras = {}
    if structured:
        # `with_structured_output` reads what OpenAI's client has parsed.
        with suppress(ValueError):
            extras["parsed"] = loads(text)
    chunks = [tool_call_chunk(name=call.name, args=call.arguments, id=call.id) for call in calls]
    finish = {"finish_reason": "tool_calls" if calls else "stop"}
    return as_data(
        AIMessageChunk(
            content=text, tool_call_chunks=chunks, additional_kwargs=extras, response_metadata=finish
        )
    )


def as_data(message: BaseMessage) -> Body:
    data = message_chunk_to_message(message).model_dump(mode="json", exclude={"type"}, fallback=str)
    # LangChain names a message after its run if the provider gave it no id.
    return data | {"id": None} if str(data["id"]).startswith("lc_") else data


def as_chunk(message: AIMessage) -> AIMessageChunk:
    asked: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    chunks = [
        tool_call_chunk(name=call["name"], args=json_text(call["args"]), id=call["id"], index=index)
        for index, call in enumerate(asked)
    ]
    fields = message.model_dump(exclude={"type", "tool_calls", "invalid_tool_calls"})
    return AIMessageChunk(**fields, tool_call_chunks=chunks, chunk_position="last")
