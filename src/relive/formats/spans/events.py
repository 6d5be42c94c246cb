"""The older GenAI conventions, which send each message as an event."""

from typing import Any

from relive.data.history import Message
from relive.data.recording import Observation
from relive.formats.spans import dialects
from relive.messages.envelopes import to_messages
from relive.messages.left_out import LeftOut
from relive.values.decoding import first_of, from_json_text, items, table

Events = list[tuple[str, dict[str, Any]]]

EVENTS_KEY = "relive.events"

_READ = frozenset({*dialects.MESSAGE_EVENTS, dialects.REPLY_EVENT, *dialects.DETAIL_EVENTS})
_BODY = "gen_ai.event.content"


def event_messages(events: Events, left_out: LeftOut | None = None) -> tuple[list[Message], list[Message]]:
    """The messages that were sent, and the replies."""
    asked: list[Message] = []
    replied: list[Message] = []
    for name, fields in events:
        body = table(first_of(fields, _BODY, "body")) or fields
        if role := dialects.MESSAGE_EVENTS.get(name):
            message = {**body, "role": role, "content": _content(body.get("content"))}
            asked += to_messages(
                message | ({"tool_call_id": body.get("id")} if role == "tool" else {}), left_out
            )
        elif name == dialects.REPLY_EVENT:
            message = _content(body.get("message", body))
            fields = message if type(message) is dict else {"content": message}
            replied += to_messages(
                {"tool_calls": body.get("tool_calls"), **fields, "role": "assistant"}, left_out
            )
    return asked, replied


def unread_events(events: Events, *, failed: bool) -> list[dict[str, Any]]:
    """The events that hold neither messages nor the span's failure, as its metadata keeps them."""
    return [
        {"name": name, **fields}
        for name, fields in events
        if name not in _READ and not (failed and name == "exception")
    ]


def kept_events(step: Observation, name: str) -> list[dict[str, Any]]:
    kept = step.metadata.get(EVENTS_KEY)
    return [it for it in kept if type(it) is dict and it.get("name") == name] if type(kept) is list else []


def listed_events(value: Any) -> Events:
    """Logfire keeps them in one attribute."""
    return [(str(event.get("event.name")), event) for event in map(table, items(value))]


def transcript(value: Any) -> list[Message]:
    asked, replied = event_messages(listed_events(value))
    return asked + replied or to_messages(items(value))


def events_in_payloads(sent: Any, received: Any) -> Events:
    """Langfuse stores a span's events as its input and output. Empty where those are anything else."""
    messages, choice = items(sent), table(received)
    names = [f"gen_ai.{each.get('role')}.message" if type(each) is dict else "" for each in messages]
    if not names or not dialects.MESSAGE_EVENTS.keys() >= set(names):
        return []
    is_call = len(messages) == 1 and messages[0].keys() == {"role", "content", "id"} and "tool" in names[0]
    is_choice = type(choice.get("message")) is str and (is_call or "finish_reason" in choice)
    if not (is_choice or _BODY in messages[0]):
        return []
    return [*zip(names, messages, strict=True), *([(dialects.REPLY_EVENT, choice)] if choice else [])]


def _content(content: Any) -> Any:
    """Event attributes cannot nest, so a list of parts or a whole message comes as JSON."""
    decoded = from_json_text(content)
    if type(decoded) is dict and decoded.keys() & {"role", "content", "tool_calls"}:
        return decoded
    return decoded if type(decoded) is list and all(type(part) is dict for part in decoded) else content
