"""Codex's rollouts: Responses items, among lines about the session and events for its interface."""

import re
from collections.abc import Iterator
from typing import Any

from relive.data.errors import FormatError
from relive.data.recording import APPROVAL_KEY, REJECTED
from relive.data.text import text_of
from relive.formats.chats.chat_log import from_chat
from relive.formats.chats.items import UNKNOWN_LINES, Item, context, objects, without
from relive.formats.format import Omitted, joined_lines
from relive.formats.recording import Recording
from relive.values.decoding import first_of, label, table
from relive.values.display import count

_KINDS = ("session_meta", "response_item", "turn_context", "event_msg", "compacted")
# Codex wraps what it adds in the user's name in one tag, apart from the project's instructions.
_ADDED = re.compile(r"# AGENTS\.md instructions.*|<([\w ]{1,60})\b[^>]{0,500}>.*</\1>", re.DOTALL)
_WARNING = "Warning: "
_REJECTED = re.compile(
    r"(exec command |patch )?rejected by user|user rejected MCP tool call"
    r"|exec_command failed.{0,2000}Rejected\(\W{0,4}(exec command )?rejected by user",
    re.DOTALL,
)


def _recognises(line: Any) -> bool:
    if type(line) is not dict or type(line.get("payload")) is not dict:
        return False
    return line.get("type") in _KINDS or (type(line.get("type")) is str and "timestamp" in line)


def _read(lines: list[Item]) -> Iterator[Recording | Omitted]:
    def payloads(kind: str) -> list[Item]:
        return [line["payload"] for line in lines if line["type"] == kind]

    if not any(line["type"] in _KINDS for line in lines):
        raise FormatError(UNKNOWN_LINES)
    left_out = {f"{line['type']} lines" for line in lines if line["type"] not in _KINDS}
    typed = {
        label(each.get("message")) for each in payloads("event_msg") if each.get("type") == "user_message"
    }
    notices = _notices(payloads("response_item"), typed)
    items: list[Item] = []
    turn_starts: list[int] = []
    rewound: list[Item] = []
    for line in lines:
        kind, payload = line["type"], line["payload"]
        if id(payload) in notices:
            items.append(context(payload["content"]))
        elif kind == "response_item":
            for item in _items(payload, typed):
                if item.get("role") == "user" and (
                    not items or "call_id" not in items[-1] or _has_text(item)
                ):
                    turn_starts.append(len(items))
                items.append(item)
        elif kind == "compacted" and payload.get("message"):
            items.append(context(payload["message"]))
        elif payload.get("type") == "thread_rolled_back":
            rewound += _roll_back(items, turn_starts, payload.get("num_turns"))
    # The events and a compaction repeat the items.
    yield Omitted([*(line for line in lines if line["type"] != "response_item"), *rewound])
    if not any(item.get("role") in ("user", "assistant") for item in items):
        yield Omitted([line for line in lines if line["payload"].get("role") == "user"])
        return
    left_out.update(["turns that the user rewound"] if rewound else ())
    about = next(iter(payloads("session_meta")), {})
    log = {
        "id": about.get("id"),
        "model": next((each.get("model") for each in reversed(payloads("turn_context"))), None),
        "instructions": first_of(about, "base_instructions", "instructions"),
        "metadata": without(about, "id", "base_instructions", "instructions"),
        "messages": items,
    }
    recording = from_chat(without(log), left_out)
    if unknown := [text for text in notices.values() if not text.startswith(_WARNING)]:
        recording.warnings.append(
            f"no turn starts at {count(len(unknown), 'user message')} that Codex did not log as typed"
        )
    yield recording


def _notices(items: list[Item], typed: set[str | None]) -> dict[int, str]:
    """The texts of Codex's own messages in the user's role that have no tag, by their `id()`.

    It logs an event for each message that was typed, and takes none while a tool runs. What follows a
    reply is the user's even with no event, unless it is a warning.
    """
    known = {text.strip() for text in typed if text}
    answered = {label(item.get("call_id")) for item in items if "output" in item} - {None}
    running: set[str | None] = set()
    notices, has_events, has_replied = {}, False, False
    for item in items:
        if (call_id := label(item.get("call_id"))) in answered:
            (running.discard if "output" in item else running.add)(call_id)
        parts = objects(item.get("content")) if item.get("role") == "user" else []
        texts = [(text_of(part) or "").strip() for part in parts]
        said = "".join(text for text in texts if not _ADDED.fullmatch(text))
        if not known.isdisjoint((*texts, said)):
            has_events = True
        elif (
            said
            and all(texts)
            and (running or (has_events and (said.startswith(_WARNING) or not has_replied)))
        ):
            notices[id(item)] = said
        if said or call_id or item.get("role") == "assistant":
            has_replied = item.get("role") == "assistant"
    return notices


def _has_text(message: Item) -> bool:
    """A picture that a tool shows the model travels as the user's message, with no words."""
    return bool(text_of(message.get("content")))


def _roll_back(items: list[Item], turn_starts: list[int], turns: Any) -> list[Item]:
    if type(turns) is not int or turns < 1 or not turn_starts:
        return []
    undone = items[turn_starts[-turns:][0] :]
    del items[-len(undone) :], turn_starts[-turns:]
    return undone


def _items(item: Item, typed: set[str | None]) -> Iterator[Item]:
    kind = label(item.get("type")) or ""
    if item.get("role") == "user" and (parts := objects(item.get("content"))):
        said = []
        for part in parts:
            text = text_of(part) or ""
            if text not in typed and _ADDED.fullmatch(text.strip()):
                yield context(text)
            else:
                said.append(part)
        if said:
            yield item | {"content": said}
    elif kind == "local_shell_call":
        call = {"type": "function_call", "name": "local_shell", "arguments": item.get("action")}
        yield without(item, "action") | call
    elif kind.endswith("_call_output") and _REJECTED.match(text_of(item.get("output")) or ""):
        yield item | {APPROVAL_KEY: REJECTED}
    elif type(item.get("output")) is dict and "content" in (output := table(item["output"])):
        yield item | {"output": output["content"], "is_error": output.get("success") is False}
    else:
        yield item


FORMATS = [joined_lines(_recognises, _read)]
