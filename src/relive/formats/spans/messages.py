"""Whatever a framework calls a conversation, as OpenAI-style chat messages."""

import json
from typing import Any

from relive.formats.chat_shapes import plain_content, tool_call
from relive.formats.spans.decoding import first_of, from_json_text, items, label, structured, table
from relive.model.history import Message
from relive.values.tagged import to_json

_CHAT_ROLES = ("system", "developer", "user", "assistant", "tool")
_ROLES = {
    **{role: role for role in _CHAT_ROLES},
    **dict.fromkeys(("human", "humanmessage", "usermessage"), "user"),
    **dict.fromkeys(
        ("ai", "model", "chatbot", "aimessage", "aimessagechunk", "assistantmessage"), "assistant"
    ),
    **dict.fromkeys(("tool-call", "tool_call"), "assistant"),
    **dict.fromkeys(("function", "toolmessage", "functionmessage", "tool-response", "tool_response"), "tool"),
    "systemmessage": "system",
}
# Keys under which a request, a reply or an agent's state holds its messages.
_ENVELOPES = (
    *("messages", "contents", "choices", "candidates", "generations", "message", "new_message"),
    *("chat_message", "response", "output", "input", "content", "outputs", "inputs", "kwargs", "args"),
)
_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
_CALL_ITEMS = ("tool_call", "tool-call", "tool_use", "function_call")
_CALL_KINDS = (*_CALL_ITEMS, "function")
_ANSWER_KINDS = (
    *("tool_call_response", "tool-result", "tool_result", "tool-return", "function_result"),
    "function_call_output",
)
_CALL_HOLDERS = ("function_call", "functionCall", "toolUse")
_ANSWER_HOLDERS = ("function_response", "functionResponse", "toolResult")
_TEXT_KINDS = (None, "text", "input_text", "output_text")
_THOUGHT_KINDS = ("reasoning", "thinking", "redacted_thinking")
_ID_KEYS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_NAME_KEYS = ("name", "toolName", "tool_name")
_CHAT_KEYS = frozenset({"role", "content", "name", "tool_call_id"})
_MAX_ENVELOPES = 6


def to_messages(value: Any, depth: int = 0) -> list[Message]:
    """The messages in a request, a reply or a state. It is empty if the value holds none."""
    if depth > _MAX_ENVELOPES:
        return []
    if type(value) in (list, tuple):
        return _listed(value, depth)
    if type(value) is not dict:
        return []
    if role := _role(value):
        return _split(role, value)
    kind = value.get("type")
    if kind in _CALL_ITEMS or kind in _ANSWER_KINDS:
        return _split("assistant", {"content": [value]})
    if kind is None and {"toolCallId", "toolName"} <= value.keys():
        return _split("assistant", {"role": "assistant", "tool_calls": [value]})
    for key in _ENVELOPES:
        if key in value and (messages := to_messages(structured(value[key]), depth + 1)):
            return [*_system_of(value), *messages] if key in ("messages", "contents", "input") else messages
    return []


def messages_in(payload: Any) -> list[Message]:
    """The same for the payload of a span that is already stored, and so must not be refused."""
    try:
        return to_messages(structured(payload))
    except (ValueError, RecursionError):
        return []


def _listed(values: Any, depth: int) -> list[Message]:
    if depth and len(values) == 2 and type(values[0]) is str and values[0] in _ROLES:
        return [{"role": _ROLES[values[0]], "content": values[1]}]
    messages: list[Message] = []
    for item in values:
        if type(item) is not dict:
            messages += to_messages(structured(item), depth + 1)
        elif _is_plain(item):
            messages.append(item)
        elif (text := _only_text(item)) is not None:
            messages.append({"role": item["role"], "content": text})
        elif type(item.get("role")) is str and "content" in item:
            messages += _split(_role(item) or item["role"], item)
        else:
            for message in to_messages(item, depth + 1):
                _append(messages, message, joins=item.get("type") == "function_call")
    return messages


def _is_plain(message: dict[str, Any]) -> bool:
    """Most messages need no work."""
    return (
        message.get("role") in _CHAT_ROLES
        and type(text := message.get("content")) is str
        and text[:2] != "[{"
        and message.keys() <= _CHAT_KEYS
    )


def _only_text(message: dict[str, Any]) -> str | None:
    """The usual message of the GenAI conventions has one part."""
    match message:
        case {"role": "user" | "assistant" | "system", "parts": [{"type": "text", "content": str(text)}]}:
            return text if len(message) == 2 else None
    return None


def to_reply(value: Any) -> Message | None:
    """A model's reply as one message. Of several choices, the first is the one that agents use."""
    for key in ("choices", "candidates"):
        if type(value) is dict and type(value.get(key)) is list:
            value = value[key][:1]
    messages = [message for message in to_messages(value) if message["role"] == "assistant"]
    if len(messages) < 2 or _are_choices(value, messages):
        return messages[0] if messages else None
    texts = [message["content"] for message in messages if type(message.get("content")) is str]
    calls = [call for message in messages for call in message.get("tool_calls", ())]
    return {"role": "assistant", "content": "".join(texts) or None} | ({"tool_calls": calls} if calls else {})


def _are_choices(value: Any, messages: list[Message]) -> bool:
    """Each ends for a reason of its own, unlike the pieces of one reply."""
    return (
        type(value) is list
        and all(type(each) is dict and each.get("finish_reason") for each in value)
        and all(each["content"] and "tool_calls" not in each for each in messages)
    )


def text_in_parts(content: Any) -> str | None:
    """The text of a list of text parts, in Bedrock's spelling too."""
    texts = []
    for part in content if type(content) is list else ():
        match part:
            case {"text": str(text)} if len(part) == 1 or part.get("type") == "text":
                texts.append(text)
            case _:
                return None
    return "".join(texts) if texts else None


def system_message(instructions: Any) -> list[Message]:
    if type(instructions) is dict:
        instructions = first_of(instructions, "parts", "content")
    return _split("system", {"content": instructions}) if instructions else []


def as_text(value: Any) -> str:
    if type(value) is str:
        return value
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except (TypeError, ValueError):
        return as_text(to_json(value))


def _system_of(request: dict[str, Any]) -> list[Message]:
    found = first_of(request, *_SYSTEM_KEYS) or first_of(table(request.get("config")), *_SYSTEM_KEYS)
    return system_message(found)


def _append(messages: list[Message], message: Message, *, joins: bool) -> None:
    """Responses lists each of a reply's calls as an item of its own."""
    if joins and messages and messages[-1]["role"] == "assistant" and "tool_calls" in message:
        calls = [*messages[-1].get("tool_calls", ()), *message["tool_calls"]]
        messages[-1] = {**messages[-1], "tool_calls": calls}
    else:
        messages.append(message)


def _role(value: dict[str, Any]) -> str | None:
    if value.get("lc") and type(value.get("id")) is list and value["id"]:
        return _ROLES.get(str(value["id"][-1]).lower())
    role = value.get("role")
    if role is None and ("content" in value or type(value.get("data")) is dict):
        role = value.get("type")
    if type(role) is not str:
        return None
    return _ROLES.get(role) or _ROLES.get(role.lower().rpartition(".")[2])


def _split(role: str, fields: dict[str, Any]) -> list[Message]:
    """One message of any shape. Each tool answer inside it becomes a message of its own."""
    if "content" not in fields and "role" not in fields:
        fields = table(first_of(fields, "kwargs", "data"))
    content = first_of(fields, "contents", "parts", "blocks", "content", "text")
    if role == "tool" and type(content) is dict and content.get("type") == "function":
        return []  # Langfuse's LangChain handler lists tool schemas as messages.
    extra = table(fields.get("additional_kwargs"))
    call_id = first_of(fields, *_ID_KEYS[:-1]) or extra.get("tool_call_id")
    listed = first_of(fields, "tool_calls", "toolCalls") or extra.get("tool_calls")
    calls = [call for item in (*items(listed), fields.get("function_call")) if (call := _call(table(item)))]
    if type(content) is str and content.startswith("[{") and role in ("assistant", "tool") and not call_id:
        content = _encoded_parts(content)
    answers: list[Message] = []
    if type(content) is list:
        parts, own_calls, answers = _sort_parts(content)
        calls = calls or own_calls
        # A list in a tool's message may be the answer itself.
        if role != "tool" or calls or answers or _is_text_parts(content):
            content = (
                plain_content(parts) if parts else None if "contents" not in fields else fields.get("content")
            )
    if role == "tool" and not calls:
        return answers or [
            _answer_message(call_id, fields.get("name"), content, fields.get("status") == "error")
        ]
    if answers and not calls and content is None:
        return answers
    message: Message = {"role": "assistant" if calls else role, "content": content}
    if type(fields.get("name")) is str:
        message["name"] = fields["name"]
    return [message | {"tool_calls": calls}, *answers] if calls else [*answers, message]


def _is_text_parts(content: list[Any]) -> bool:
    parts = (part.get("message_content", part) if type(part) is dict else None for part in content)
    return bool(content) and all(type(part) is dict and part.get("type") == "text" for part in parts)


def _encoded_parts(text: str) -> Any:
    """Some writers put a message's calls or answers into its text, as JSON."""
    parts = items(from_json_text(text))
    _, calls, answers = _sort_parts(parts)
    return parts if answers or any(call["id"] for call in calls) else text


def _sort_parts(content: list[Any]) -> tuple[list[dict[str, Any]], list[dict[str, Any]], list[Message]]:
    parts, calls, answers = [], [], []
    for part in content:
        if type(part) is not dict:
            parts.append({"type": "text", "text": part} if type(part) is str else {"value": part})
            continue
        part = table(part["message_content"]) if "message_content" in part else part
        kind = part.get("type") or part.get("block_type")
        if kind in _TEXT_KINDS and type(text := first_of(part, "text", "content")) is str:
            if not part.get("thought"):
                parts.append({"type": "text", "text": text})
        elif call := _call(part if kind in _CALL_KINDS else table(first_of(part, *_CALL_HOLDERS))):
            calls.append(call)
        elif answer := part if kind in _ANSWER_KINDS else table(first_of(part, *_ANSWER_HOLDERS)):
            answers.append(_answer(answer))
        elif kind not in _THOUGHT_KINDS and not str(kind).endswith("ReasoningContent"):
            parts.append(part)
    return parts, calls, answers


def _call(item: dict[str, Any]) -> dict[str, Any] | None:
    if not item:
        return None
    item = table(item["tool_call"]) if "tool_call" in item else item
    function = table(item.get("function")) or item
    if not (name := label(first_of(function, *_NAME_KEYS))):
        return None
    arguments = first_of(function, "arguments", "args", "input", "tool_kwargs")
    return tool_call(
        label(first_of(item, *_ID_KEYS)), name, None if arguments is None else as_text(arguments)
    )


def _answer(part: dict[str, Any]) -> Message:
    value = first_of(part, "response", "result", "output", "content")
    failed = part.get("is_error") is True or part.get("status") == "error"
    if type(value) is list and _is_text_parts(value):
        value = plain_content(value)
    elif "toolUseId" in part and (text := text_in_parts(value)) is not None:
        value = text
    elif part.get("type") == "tool-result" and type(value) is dict and value.keys() == {"type", "value"}:
        value, failed = value["value"], str(value["type"]).startswith("error")
    return _answer_message(first_of(part, *_ID_KEYS), first_of(part, *_NAME_KEYS), value, failed)


def _answer_message(call_id: Any, name: Any, content: Any, failed: bool) -> Message:
    message = {
        "role": "tool",
        "tool_call_id": label(call_id),
        "name": label(name),
        "is_error": failed or None,
    }
    return {key: value for key, value in message.items() if value} | {"content": content}
