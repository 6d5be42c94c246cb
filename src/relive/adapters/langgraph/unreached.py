"""Tools that a graph has, but that never pass through `BaseTool.run`."""

from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage

from relive.adapters.attached_run import (
    AttachedRun,
    log_steering,
    report_unintercepted,
    stop_before,
    was_unintercepted,
)
from relive.adapters.chat_request import reply_calls
from relive.adapters.framework_call import parsed_arguments
from relive.model.history import Message

# How create_agent answers a call of its structured-output tool.
_OUTPUT_TOOL_ANSWERS = ("Returning structured response", "Error: ")


def provider_tool(tool: Any) -> str | None:
    """The name of a bound tool that the model's provider defines, such as its web search."""
    if not isinstance(tool, dict) or tool.get("type") in ("function", "custom", "object"):
        return None
    if "type" in tool:
        return None if str(tool["type"]).startswith("tool_search") else str(tool.get("name") or tool["type"])
    is_function = tool.keys() & {"name", "title", "function_declarations", "toolSpec"}
    return None if is_function else next(iter(tool), None)


def note_asked(run: AttachedRun, reply: Message) -> None:
    """Raises before a node runs a tool that got past Relive when the session was recorded."""
    for _, name, arguments in reply_calls(reply):
        if name in run.steering:
            # Here, because a router or a structured output answers it without any tool.
            log_steering(name, parsed_arguments(arguments))
        elif was_unintercepted(name):
            stop_before(name)
        else:
            run.unseen.add(name)


def report_answered(run: AttachedRun, messages: list[BaseMessage]) -> None:
    """A node that answers a call by itself shows only afterwards, in what the model is sent."""
    names = {call["id"]: call["name"] for each in messages for call in getattr(each, "tool_calls", ())}
    for message in reversed(messages):
        if not isinstance(message, ToolMessage):
            return
        name = names.get(message.tool_call_id)
        if (
            name in run.unseen
            and message.status != "error"
            and not message.text.startswith(_OUTPUT_TOOL_ANSWERS)
        ):
            report_unintercepted(name, "and a node of the graph answered it by itself")
