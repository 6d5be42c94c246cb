"""The parts of a framework's model request and reply, in the shape of OpenAI's chat API."""

from collections.abc import Callable, Iterator
from typing import Any
from uuid import uuid4

from relive.model.history import Message
from relive.model.messages import text_of
from relive.values.display import as_text

# The settings that every framework has, and that steer the reply.
_SETTINGS = (
    *("temperature", "top_p", "max_tokens", "seed", "frequency_penalty", "presence_penalty"),
    *("tool_choice", "parallel_tool_calls"),
)


def chat_settings(read: Callable[[str], Any]) -> dict[str, Any]:
    return {name: value for name in _SETTINGS if (value := read(name)) is not None}


def chat_tool(name: str, description: str | None, parameters: Any) -> dict[str, Any]:
    function = {"name": name, "description": description or "", "parameters": parameters}
    return {"type": "function", "function": function}


def chat_format(schema: Any) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"schema": schema}}


def chat_reply(text: str, calls: list[dict[str, Any]]) -> Message:
    if calls:
        return {"role": "assistant", "content": text or None, "tool_calls": calls}
    return {"role": "assistant", "content": text}


def chat_usage(input_tokens: int, output_tokens: int) -> dict[str, int] | None:
    total = input_tokens + output_tokens
    return {"input": input_tokens, "output": output_tokens, "total": total} if total else None


def reply_text(reply: Message) -> str:
    return text_of(reply.get("content")) or ""


def reply_calls(reply: Message) -> Iterator[tuple[str, str, str]]:
    """The id, the tool and the JSON arguments of each call. An imported session may lack the ids."""
    for call in reply.get("tool_calls") or ():
        function = call.get("function") or call
        arguments = as_text(function.get("arguments") or "{}")
        yield call.get("id") or f"call_{uuid4().hex}", function.get("name") or "", arguments
