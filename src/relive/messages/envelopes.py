"""Finding the conversation in whatever a tracer kept: a request, a reply or an agent's state."""

from typing import Any

from relive.data.history import Message
from relive.messages.content import plain_content
from relive.messages.left_out import OTHER_CHOICES, LeftOut
from relive.messages.message import ChatMessage
from relive.messages.reading import CHAT_ROLES, ROLES, add_item, item_name, read_system, role_of
from relive.values.decoding import first_of, structured, table

# Keys under which a request, a reply or an agent's state holds its messages.
_ENVELOPES = (
    *("messages", "contents", "choices", "candidates", "generations", "message", "new_message"),
    *("chat_message", "response", "output", "input", "content", "outputs", "inputs", "kwargs", "args"),
    "request",
)
_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
_MAX_ENVELOPES = 6


def to_messages(value: Any, left_out: LeftOut | None = None) -> list[Message]:
    """The messages in a value, as they are stored. It is empty if the value holds none.

    What they have no place for is named in `left_out`.
    """
    return [_stored(message) for message in _find(value, 0, set() if left_out is None else left_out)]


def messages_in(payload: Any) -> list[Message]:
    """The same for the payload of a span that is already stored, and so must not be refused."""
    try:
        return to_messages(structured(payload))
    except (ValueError, RecursionError):
        return []


def system_message(instructions: Any, left_out: LeftOut) -> list[Message]:
    return [message.stored() for message in read_system(instructions, left_out)]


def to_reply(value: Any, left_out: LeftOut | None = None) -> Message | None:
    """A model's reply as one message. Of several choices, the first is the one that agents use."""
    left_out = set() if left_out is None else left_out
    for key in ("choices", "candidates"):
        if type(value) is dict and type(value.get(key)) is list:
            if len(value[key]) > 1:
                left_out.add(OTHER_CHOICES)
            value = value[key][:1]
    messages = [message for message in _find(value, 0, left_out) if message.role == "assistant"]
    if len(messages) < 2:
        return messages[0].stored() if messages else None
    if _are_choices(value, messages):
        left_out.add(OTHER_CHOICES)
        return messages[0].stored()
    parts = [part for message in messages for part in _as_parts(message.content)]
    calls = [call for message in messages for call in message.tool_calls]
    extra = {key: field for message in messages for key, field in message.extra.items()}
    return ChatMessage("assistant", plain_content(parts) or None, calls, extra=extra).stored()


def _as_parts(content: Any) -> list[Any]:
    if type(content) is str:
        return [{"type": "text", "text": content}]
    return content if type(content) is list else [content] if content else []


def _stored(message: ChatMessage) -> Message:
    """A tracer leaves out an answer that is empty."""
    stored = message.stored()
    stored.setdefault("content", None)
    return stored


def _find(value: Any, depth: int, left_out: LeftOut) -> list[ChatMessage]:
    if depth > _MAX_ENVELOPES:
        return []
    if isinstance(value, list | tuple):
        return _listed(value, depth, left_out)
    if type(value) is not dict:
        return []
    messages: list[ChatMessage] = []
    # On its own, a table with a role that is unknown is data, such as a member of a team.
    if ("role" not in value or role_of(value)) and add_item(messages, value, left_out):
        return messages
    for key in _ENVELOPES:
        if key in value and (messages := _find(structured(value[key]), depth + 1, left_out)):
            is_request = key in ("messages", "contents", "input")
            return [*_system_of(value, left_out), *messages] if is_request else messages
    return []


def _listed(values: Any, depth: int, left_out: LeftOut) -> list[ChatMessage]:
    if depth and len(values) == 2 and type(values[0]) is str and values[0] in ROLES:
        return [ChatMessage(ROLES[values[0]], values[1])]
    messages: list[ChatMessage] = []
    unread = []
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
            case _ if type(item) is not dict or not add_item(messages, item, left_out):
                if found := _find(structured(item), depth + 1, left_out):
                    messages += found
                elif item:
                    unread.append(item)
    # A list with no message in it is no conversation, so nothing was left out of one.
    if unread and messages:
        left_out.update(map(item_name, unread))
    return messages


def _are_choices(value: Any, messages: list[ChatMessage]) -> bool:
    """Each ends for a reason of its own, unlike the pieces of one reply."""
    return (
        type(value) is list
        and all(type(each) is dict and each.get("finish_reason") for each in value)
        and all(each.content and not each.tool_calls for each in messages)
    )


def _system_of(request: dict[str, Any], left_out: LeftOut) -> list[ChatMessage]:
    return read_system(
        first_of(request, *_SYSTEM_KEYS) or first_of(table(request.get("config")), *_SYSTEM_KEYS), left_out
    )
