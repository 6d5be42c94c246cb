"""The spellings of agent frameworks and of OpenTelemetry's GenAI conventions."""

from relive.messages.message import ToolCall
from relive.messages.shapes.shape import Part, Shape, read_answer, read_call
from relive.values.decoding import table


def _read_call(part: Part) -> ToolCall | None:
    """LLaMA-Factory holds the call as JSON text under `value`."""
    return read_call(part) or read_call(table(part.get("value")))


SHAPE = Shape(
    typed={
        "tool_call": _read_call,
        "tool_call_response": read_answer,
        "tool-return": read_answer,
        "function_result": read_answer,
    },
    roles={
        **dict.fromkeys(("human", "humanmessage", "usermessage"), "user"),
        **dict.fromkeys(("ai", "chatbot", "aimessage", "aimessagechunk", "assistantmessage"), "assistant"),
        **dict.fromkeys(("tool-call", "tool_call"), "assistant"),
        **dict.fromkeys(("toolmessage", "functionmessage", "tool-response", "tool_response"), "tool"),
        "systemmessage": "system",
    },
    private=("ReasoningContent",),
)
