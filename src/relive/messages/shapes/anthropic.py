"""Anthropic's content blocks."""

from relive.messages.message import ChatMessage
from relive.messages.shapes.shape import Part, Shape, read_answer, read_call


def _read_result(block: Part) -> ChatMessage:
    """A result with no content is an empty answer."""
    return read_answer(block if block.keys() & {"result", "output"} else {"content": "", **block})


SHAPE = Shape(
    typed={"tool_use": read_call, "tool_result": _read_result},
    private=("thinking", "_tool_use", "_tool_result"),
)
