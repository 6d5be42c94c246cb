"""LangChain's messages as chat messages, and a recorded reply as its own."""

from contextlib import suppress
from json import loads
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, convert_to_openai_messages
from langchain_core.messages.tool import tool_call_chunk

from relive.messages.content import plain_content
from relive.messages.message import ToolCall, assistant_reply, reply_calls, reply_text
from relive.model.history import Message


def to_chat(message: BaseMessage) -> Message:
    if isinstance(message, AIMessage):
        asked: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
        return assistant_reply(
            str(message.text), [ToolCall.new(call["id"], call["name"], call["args"]) for call in asked]
        )
    # Its own conversion refuses some content that models accept, so it is asked only for the role.
    chat: Any = convert_to_openai_messages(message.model_copy(update={"content": ""}))
    return {**chat, "content": plain_content(message.content)}


def from_reply(reply: Message, *, structured: bool) -> AIMessageChunk:
    text = reply_text(reply)
    calls = [
        tool_call_chunk(name=call.name, args=call.arguments, id=call.id, index=index)
        for index, call in enumerate(reply_calls(reply))
    ]
    extras = {}
    if structured:
        # `with_structured_output` reads what OpenAI's client has parsed.
        with suppress(ValueError):
            extras["parsed"] = loads(text)
    return AIMessageChunk(
        content=text,
        tool_call_chunks=calls,
        additional_kwargs=extras,
        response_metadata={"finish_reason": "tool_calls" if calls else "stop"},
        chunk_position="last",
    )
