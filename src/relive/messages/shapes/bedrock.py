"""The content blocks of Bedrock's Converse API, which Strands uses and adds to."""

from relive.messages.content import text_in_parts
from relive.messages.message import ChatMessage
from relive.messages.shapes.shape import Part, Shape, read_answer, read_call
from relive.values.decoding import table


def _read_result(block: Part) -> ChatMessage:
    answer = read_answer(block)
    if (text := text_in_parts(answer.content)) is not None:
        answer.content = text
    elif type(blocks := answer.content) is list and len(blocks) == 1 and table(blocks[0]).keys() == {"json"}:
        answer.content = table(blocks[0])["json"]
    return answer


SHAPE = Shape(
    keyed={"toolUse": read_call, "toolResult": _read_result},
    texts=("guardContent", "citationsContent"),
    private_keys=("reasoningContent", "cachePoint", "injected"),
)
