"""The spellings of agent frameworks and of OpenTelemetry's GenAI conventions."""

from relive.messages.shapes.shape import Shape, read_answer, read_call

SHAPE = Shape(
    typed={
        "tool_call": read_call,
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
