"""Chat logs: a list of messages in any provider's shape, and what the request said beside them."""

import re
from collections.abc import Container, Iterator
from itertools import groupby
from typing import Any

from relive.data.errors import FormatError
from relive.formats.chats import responses, vercel
from relive.formats.chats.items import objects
from relive.formats.chats.turns import TurnReader
from relive.formats.json_text import OWN_DEPTH
from relive.formats.recording import Recording
from relive.formats.tool_definitions import tool_infos
from relive.messages.left_out import OTHER_CHOICES, LeftOut, left_out_warnings
from relive.messages.message import ChatMessage, ToolCall
from relive.messages.parts import TYPED
from relive.messages.reading import CHAT_ROLES, read_messages, role_of
from relive.values.decoding import first_of, label, table
from relive.values.plain import check_depth

_MESSAGE_KEYS = ("messages", "items", "conversation", "input")
_ID_KEYS = ("id", "session_id", "sessionId", "conversation_id", "custom_id")
# What a row of a table of messages may call its conversation, the narrowest first.
_ROW_ID_KEYS = [
    name + ending for name in ("conversation", "thread", "session", "chat") for ending in ("_id", "Id", "ID")
]
_REQUEST_KEYS = (
    *("tools", "functions", "tool_choice", "parallel_tool_calls", "response_format", "temperature", "top_p"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "reasoning_effort", "seed", "stop"),
)
_READ_KEYS = {*_REQUEST_KEYS, "model", "system", "instructions", "request", "choices"}
_REPLY_KEYS = ("response", "output", "completion")
_RESPONSES_ITEM = re.compile(r"reasoning|\w+_call(_output)?|mcp_(approval_\w+|list_tools)")
_CALL_KIND = re.compile(r"(?i)(call|tool_?use)$")
_READ_CALLS = ("function_call", "custom_tool_call", "tool_use")


def is_message(item: Any) -> bool:
    if not isinstance(item, dict) or "messages" in item:
        return False
    return "role" in item or bool(_RESPONSES_ITEM.fullmatch(str(item.get("type"))) or role_of(item))


def _holds_messages(value: Any) -> bool:
    return isinstance(value, list) and any(map(is_message, value))


def recognises(document: Any) -> bool:
    if not isinstance(document, dict):
        return _holds_messages(document)
    log = _flatten(document)
    return "messages" in log or any(_holds_messages(log.get(key)) for key in (*_MESSAGE_KEYS, "output"))


def _flatten(document: dict[str, Any]) -> dict[str, Any]:
    """A logged API call keeps the conversation in its `request`, and a batch in its `body`."""
    request = first_of(document, "request", "body")
    return {**request, **document} if isinstance(request, dict) else document


def from_rows(document: Any) -> list[Recording]:
    """A bare list may hold the messages of several conversations, each row with the id of its own."""
    rows = objects(document) if type(document) is list else []
    fields = [table(row.get("metadata")) | row for row in rows]
    asking = [each for each in fields if role_of(each) == "user"]
    key = next((key for key in _ROW_ID_KEYS if any(label(each.get(key)) for each in asking)), "")
    ids = [label(each.get(key)) for each in fields]
    logs: dict[str, list[Any]] = {name: [] for name in ids if name}
    if len(logs) < 2 or len(rows) < len(document):
        return [from_chat(document)]
    current = None
    for number, (name, row) in enumerate(zip(ids, rows, strict=True), 1):
        if not name and role_of(row) == "user":
            raise FormatError(f"message {number} has no {key}, though others have; mend the log")
        # A row with no id follows the one before, and an opening system prompt is everyone's.
        current = name or current
        for messages in [logs[current]] if current else logs.values():
            messages.append(row)
    recordings = [from_chat({"id": name, "messages": messages}) for name, messages in logs.items()]
    if None in ids[ids.index(next(iter(logs))) :]:
        recordings[0].warnings.append(f"each message with no {key} was put with the message before it")
    return recordings


def from_chat(document: Any, left_out: LeftOut | None = None, own_calls: Container[str] = ()) -> Recording:
    """A reader that made the log passes what it left out, and the calls that are its framework's own."""
    left_out = set() if left_out is None else left_out
    check_depth(document, allowance=OWN_DEPTH)
    log = dict(_flatten(document)) if isinstance(document, dict) else {"messages": document}
    items = _take_items(log, left_out)
    messages = _read_items(items, log.get("system") or log.get("instructions"), left_out)
    request = {key: log[key] for key in _REQUEST_KEYS if log.get(key) is not None}
    conversation = TurnReader(messages, label(log.get("model")), request or None, own_calls)
    if not conversation.turns:
        raise FormatError("the conversation has no user or assistant message; remove it")
    id_key = next((key for key in _ID_KEYS if type(log.get(key)) in (str, int)), None)
    recording = Recording(
        str(log.pop(id_key)) if id_key else "",
        metadata=log.pop("metadata") if isinstance(log.get("metadata"), dict) else {},
        warnings=conversation.warnings,
        tools=tool_infos(log.get("tools") or log.get("functions")),
        traces=conversation.turns,
    )
    recording.warnings += [
        f"{kind} is not a function call that Relive can stub; it stays in its message"
        for kind in dict.fromkeys(_unread_calls(messages))
    ]
    recording.warnings += left_out_warnings(left_out)
    if rest := {key: value for key, value in log.items() if key not in _READ_KEYS}:
        recording.extras["chat"] = rest
    return recording


def _read_items(items: list[dict[str, Any]], system: Any, left_out: LeftOut) -> list[ChatMessage]:
    """The reader skips what it cannot use, but in a log a broken message or call is worth an error."""
    for number, item in enumerate(items, 1):
        if "role" in item and role_of(item) is None:
            raise FormatError(
                f"message {number} has the role {str(item['role'])[:40]!r}; "
                "use system, developer, user, assistant or tool"
            )
        listed = item.get("tool_calls") or []
        if not isinstance(listed, list):
            raise FormatError(f"the tool_calls of message {number} are not a list; mend the log")
        is_call = item.get("type") in _READ_CALLS
        if not all(type(each) is dict and ToolCall.of(each).name for each in ([item] if is_call else listed)):
            raise FormatError(f"a tool call in message {number} has no name; mend the log")
    plain = vercel.as_model_messages(
        [*responses.with_approvals([*map(_respelled, _joined_chunks(items))])], left_out
    )
    return read_messages(plain, system, left_out)


def _joined_chunks(items: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Gemini's chat keeps each chunk of a streamed reply as a content of its own."""
    joined: list[dict[str, Any]] = []
    for is_chunk, run in groupby(items, _is_chunk):
        if is_chunk:
            joined.append({"role": "model", "parts": [part for it in run for part in it.get("parts") or ()]})
        else:
            joined += run
    return joined


def _is_chunk(item: dict[str, Any]) -> bool:
    is_bare = item.keys() <= {"role", "parts"} and isinstance(item.get("parts"), list | None)
    return is_bare and item.get("role") == "model"


def _respelled(item: dict[str, Any]) -> dict[str, Any]:
    """With its role, its type and the types of its parts in their usual case, where they are known words."""
    item = _with_known_word(_with_known_word(item, "role", CHAT_ROLES), "type", TYPED)
    if item.get("role") != "tool" and type(item.get("content")) is list:
        return item | {"content": [_with_known_word(part, "type", TYPED) for part in item["content"]]}
    return item


def _with_known_word(fields: dict[str, Any], key: str, words: Container[str]) -> dict[str, Any]:
    given = fields.get(key) if type(fields) is dict else None
    if type(given) is str and given not in words and (word := given.strip().lower()) in words:
        return fields | {key: word}
    return fields


def _take_items(log: dict[str, Any], left_out: LeftOut) -> list[dict[str, Any]]:
    """Remove the conversation from the log: what was sent, then the reply if it is kept apart."""
    key = next((key for key in _MESSAGE_KEYS if _holds_messages(log.get(key))), None)
    if key:
        items = log.pop(key)
    elif isinstance(log.get("input"), str):
        items = [{"role": "user", "content": log.pop("input")}]
    elif log.get("messages"):
        raise FormatError("messages is not a list of objects with a role; mend the log")
    else:
        items = []
    # Beside a conversation that ends on a reply, a text or a message is a copy of that reply, or a label.
    is_open = bool(items) and is_message(items[-1]) and role_of(items[-1]) != "assistant"
    if replied := _reply(log.get("response"), left_out):
        del log["response"]
    replied = [*replied, *_reply(log, left_out)]
    if _holds_messages(log.get("output")):
        del log["output"]
    for reply_key in _REPLY_KEYS if is_open else ():
        if not replied and (replied := _bare_reply(log.get(reply_key), left_out)):
            del log[reply_key]
    items = [*items, *replied]
    for number, item in enumerate(items, 1):
        if not (is_message(item) or (isinstance(item, dict) and "type" in item)):
            raise FormatError(f"message {number} is not an object with a role; mend the log")
    return items


def _reply(response: Any, left_out: LeftOut) -> list[Any]:
    match response:
        case {"choices": [{"message": message}, *others]}:
            left_out.update([OTHER_CHOICES] if others else ())
            return [message]
        case {"output": list(items)} if _holds_messages(items):
            return items
        case {"role": "assistant", "content": _}:
            return [response]
    return []


def _bare_reply(given: Any, left_out: LeftOut) -> list[Any]:
    """A reply as a text, a message or a list of messages, or as the `body` of a response."""
    if type(given) is str and given:
        return [{"role": "assistant", "content": given}]
    if is_message(given):
        return [given]
    if type(given) is dict:
        given = given.get("body", given)
    return given if _holds_messages(given) else _reply(given, left_out)


def _unread_calls(messages: list[ChatMessage]) -> Iterator[str]:
    for message in messages:
        if message.role == "assistant" and type(message.content) is list:
            for part in objects(message.content):
                if _CALL_KIND.search(kind := str(part.get("type") or next(iter(part), ""))):
                    yield kind
