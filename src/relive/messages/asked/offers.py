"""The tools that a model request offers, and those that it demands."""

from collections.abc import Mapping
from typing import Any

from relive.data.recording import IN_TRAFFIC_KEY, RecordingData
from relive.values.decoding import items, label, table

Request = Mapping[str, Any] | None


def offered_tools(request: Request) -> dict[str, dict[str, Any]]:
    """The definitions by name."""
    listed = [*items((request or {}).get("tools")), *items((request or {}).get("functions"))]
    functions = (table(table(each).get("function")) or table(each) for each in listed)
    return {name: each for each in functions if (name := label(each.get("name")))}


def forced_tools(request: Request) -> list[str]:
    """The model must call one of these. Empty if it may also reply in words."""
    choice = (request or {}).get("tool_choice") or (request or {}).get("function_call")
    offered, fields = offered_tools(request), table(choice)
    name = label((table(fields.get("function")) or fields).get("name")) or label(choice)
    if name in offered:
        return [name]
    return list(offered) if (fields.get("type") or choice) in ("required", "any") else []


def thread_setup_id(request: Request) -> str | None:
    """A request in a thread of Anthropic's may leave its instructions and tools to this earlier reply."""
    if not request or request.get("tools"):
        return None
    return label(table(request.get("thread")).get("previous_message_id"))


def may_have_tools(request: Mapping[str, Any]) -> bool:
    """A stored prompt or a thread may bring tools that the request does not show."""
    return bool(
        request.get("tools") or request.get("functions") or "prompt" in request or thread_setup_id(request)
    )


def is_in_traffic(recording: RecordingData, name: str) -> bool:
    """Whether only the model's traffic showed the recorded calls of this tool."""
    return name in recording.tools and IN_TRAFFIC_KEY in recording.tools[name].metadata
