"""The parts of the Vercel AI SDK's model messages."""

from relive.messages.message import ChatMessage
from relive.messages.shapes.shape import Part, Shape, read_answer, read_call


def _read_result(part: Part) -> ChatMessage:
    answer = read_answer(part)
    if type(output := answer.content) is dict and output.keys() == {"type", "value"}:
        answer.content, answer.is_error = output["value"], str(output["type"]).startswith("error")
    return answer


SHAPE = Shape(typed={"tool-call": read_call, "tool-result": _read_result})
