"""The content blocks of Bedrock's Converse API."""

from relive.messages.content import text_in_parts
from relive.messages.message import ChatMessage
from relive.messages.shapes.shape import Part, Shape, read_answer, read_call


def _read_result(block: Part) -> ChatMessage:
    answer = read_answer(block)
    if (text := text_in_parts(answer.content)) is not None:
        answer.content = text
    return answer


SHAPE = Shape(
    keyed={"toolUse": read_call, "toolResult": _read_result}, private_keys=("reasoningContent", "cachePoint")
)
