"""The parts of the Vercel AI SDK's model messages."""

from relive.data.recording import APPROVAL_KEY, REJECTED
from relive.messages.content import plain_content
from relive.messages.message import ChatMessage
from relive.messages.shapes.shape import Part, Shape, read_answer, read_call

_OUTPUTS = ("text", "json", "content", "error-text", "error-json")


def _read_result(part: Part) -> ChatMessage:
    answer = read_answer(part)
    output = answer.content if type(answer.content) is dict else {}
    if output.get("type") == "execution-denied":
        answer.content, answer.is_error = output.get("reason") or "Tool call execution denied.", True
        answer.extra[APPROVAL_KEY] = REJECTED
    elif output.get("type") in _OUTPUTS and output.keys() - {"providerOptions"} == {"type", "value"}:
        answer.content, answer.is_error = output["value"], output["type"].startswith("error")
        if output["type"] == "content":
            answer.content = plain_content(answer.content)
    return answer


SHAPE = Shape(typed={"tool-call": read_call, "tool-result": _read_result})
