"""Tools that a graph has, but that never pass through `BaseTool.run`."""

from collections.abc import Callable, Iterator
from typing import Any

from langchain_core.messages import ToolMessage

from relive.connect.attached_run import (
    AttachedRun,
    attached_run,
    log_steering,
    report_unintercepted,
    stop_before,
    was_unintercepted,
)
from relive.data.history import Message
from relive.messages.message import reply_calls

# How create_agent answers a call of its structured-output tool.
_OUTPUT_TOOL_ANSWERS = ("Returning structured response", "Error: ")
# From a streamed step down to its messages: the mode, the node, the state.
_STEP_DEPTH = 4


def provider_tool(tool: Any) -> str | None:
    """The name of a bound tool that the model's provider defines, such as its web search."""
    if not isinstance(tool, dict) or tool.get("type") in ("function", "custom", "object"):
        return None
    if "type" in tool:
        return None if str(tool["type"]).startswith("tool_search") else str(tool.get("name") or tool["type"])
    is_function = tool.keys() & {"name", "title", "function_declarations", "toolSpec"}
    return None if is_function else next(iter(tool), None)


def note_asked(run: AttachedRun, reply: Message, is_output: bool) -> None:
    """Raises before a node runs a tool that got past Relive when the session was recorded."""
    calls = reply_calls(reply)
    run.calls = calls or run.calls
    for call in calls:
        if is_output:
            log_steering(call.name, call.logged_input, "output")
        elif call.name in run.steering:
            # Here, because a router or a structured output answers it without any tool.
            log_steering(call.name, call.logged_input)
        elif was_unintercepted(call.name):
            stop_before(call.name)
        else:
            run.unseen.add(call.name)
            run.asked[call.id] = call.name


def parse_output(parse: Callable[..., Any], binding: Any, tool_args: dict[str, Any]) -> Any:
    """`ToolStrategy` offers its output among the tools. Only this shows which call it is."""
    if (run := attached_run()) is not None and binding.tool.name not in run.steering:
        run.unseen.discard(binding.tool.name)
        log_steering(binding.tool.name, tool_args, "output")
    return parse(binding, tool_args)


def report_answered(run: AttachedRun, messages: list[Any]) -> None:
    """A node that answers a call by itself shows only afterwards, in the messages."""
    for message in reversed(messages):
        if getattr(message, "tool_calls", None):
            return
        if (
            isinstance(message, ToolMessage)
            and (name := run.asked.pop(message.tool_call_id, "")) in run.unseen
            and message.status != "error"
            and not message.text.startswith(_OUTPUT_TOOL_ANSWERS)
        ):
            report_unintercepted(name, "and a node of the graph answered it by itself")


def report_answered_in(step: Any) -> None:
    """For a graph that ends without going back to its model."""
    if (run := attached_run()) is not None and run.asked:
        for messages in _lists_in(step, _STEP_DEPTH):
            report_answered(run, messages)


def _lists_in(value: Any, depth: int) -> Iterator[list[Any]]:
    if isinstance(value, list):
        yield value
    elif depth and (
        isinstance(value, tuple) or (isinstance(value, dict) and "structured_response" not in value)
    ):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _lists_in(each, depth - 1)
