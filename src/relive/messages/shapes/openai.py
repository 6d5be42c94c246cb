"""OpenAI's chat messages, and the items of its Responses API."""

from relive.messages.message import ToolCall
from relive.messages.shapes.shape import Part, Shape, read_answer, read_call


def read_custom_call(part: Part) -> ToolCall | None:
    """A custom tool takes one text, which becomes the argument `input`."""
    body = part["custom"] if type(part.get("custom")) is dict else part
    return read_call({**part, "name": body.get("name"), "arguments": {"input": body.get("input")}})


SHAPE = Shape(
    typed={
        "function": read_call,
        "function_call": read_call,
        "custom": read_custom_call,
        "custom_tool_call": read_custom_call,
        "function_call_output": read_answer,
        "custom_tool_call_output": read_answer,
    },
    roles={"function": "tool"},
    private=("reasoning",),
)
