"""Finding the conversation in whatever a tracer kept: a request, a reply or an agent's state."""

from typing import Any

from relive.messages.message import ChatMessage
from relive.messages.reading import CHAT_ROLES, ROLES, add_item, read_system, role_of
from relive.model.history import Message
from relive.values.decoding import first_of, structured, table

# Keys under which a request, a reply or an agent's state holds its messages.
_ENVELOPES = (
    *("messages", "contents", "choices", "candidates", "generations", "message", "new_message"),
    *("chat_message", "response", "output", "input", "content", "outputs", "inputs", "kwargs", "args"),
)
_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
_MAX_ENVELOPES = 6


def to_messages(value: Any) -> list[Message]:
    """The messages in a value, as they are stored. It is empty if the value holds none."""
    return [_stored(message) for message in _find(value, 0)]


def messages_in(payload: Any) -> list[Message]:
    """The same for the payload of a span that is already stored, and so must not be refused."""
    try:
        return to_messages(structured(payload))
    except (ValueError, RecursionError):
        return []


def system_message(instructions: Any) -> list[Message]:
    return [message.stored() for message in read_system(instructions)]


def to_reply(value: Any) -> Message | None:
    """A model's reply as one message. Of several choices, the first is the one that agents use."""
    for key in ("choices", "candidates"):
        if type(value) is dict and type(value.get(key)) is list:
            value = value[key][:1]
    messages = [message for message in _find(value, 0) if message.role == "assistant"]
    if len(messages) < 2 or _are_choices(value, messages):
        return messages[0].stored() if messages else None
    text = "".join(message.content for message in messages if type(message.content) is str)
    calls = [call for message in messages for call in message.tool_calls]
    return ChatMessage("assistant", text or None, calls).stored()


def _stored(message: ChatMessage) -> Message:
    """A tracer leaves out an answer that is empty."""
    stored = message.stored()
    stored.setdefault("content", None)
    return stored


def _find(value: Any, depth: int) -> list[ChatMessage]:
    if depth > _MAX_ENVELOPES:
        return []
    if type(value) in (list, tuple):
        return _listed(value, depth)
    if type(value) is not dict:
        return []
    messages: list[ChatMessage] = []
    # On its own, a table with a role that is unknown is data, such as a member of a team.
    if ("role" not in value or role_of(value)) and add_item(messages, value):
        return messages
    for key in _ENVELOPES:
        if key in value and (messages := _find(structured(value[key]), depth + 1)):
            return [*_system_of(value), *messages] if key in ("messages", "contents", "input") else messages
    return []


def _listed(values: Any, depth: int) -> list[ChatMessage]:
    if depth and len(values) == 2 and type(values[0]) is str and values[0] in ROLES:
        return [ChatMessage(ROLES[values[0]], values[1])]
    messages: list[ChatMessage] = []
    for item in values:
        # Most messages are one text, in the chat spelling or that of the GenAI conventions.
        match item:
            case {"role": role, "content": str(text)} if (
                len(item) == 2 and role in CHAT_ROLES and text[:2] != "[{"
            ):
                messages.append(ChatMessage(role, text))
            case {
                "role": "user" | "assistant" as role,
                "parts": [{"type": "text", "content": str(text)}],
            } if len(item) == 2:
                messages.append(ChatMessage(role, text))
            case _ if type(item) is not dict or not add_item(messages, item):
                messages += _find(structured(item), depth + 1)
    return messages


def _are_choices(value: Any, messages: list[ChatMessage]) -> bool:
    """Each ends for a reason of its own, unlike the pieces of one reply."""
    return (
        type(value) is list
        and all(type(each) is dict and each.get("finish_reason") for each in value)
        and all(each.content and not each.tool_calls for each in messages)
    )


def _system_of(request: dict[str, Any]) -> list[ChatMessage]:
    return read_system(
        first_of(request, *_SYSTEM_KEYS) or first_of(table(request.get("config")), *_SYSTEM_KEYS)
    )
