"""Gemini's parts, in the REST API's spelling and in the Python SDK's."""

from relive.messages.message import ChatMessage, ToolCall
from relive.messages.shapes.shape import Part, Shape, read_answer, read_call


def _read_call(part: Part) -> ToolCall | None:
    """A call with no arguments has no `args`."""
    call = read_call(part)
    if call and call.arguments is None:
        call.arguments = "{}"
    return call


def _read_response(part: Part) -> ChatMessage:
    """The API asks for a failure to be given under the key `error`."""
    answer = read_answer(part)
    if type(answer.content) is dict and answer.content.keys() == {"error"} and answer.content["error"]:
        answer.is_error = True
    return answer


SHAPE = Shape(
    keyed={
        "functionCall": _read_call,
        "function_call": _read_call,
        "functionResponse": _read_response,
        "function_response": _read_response,
    },
    roles={"model": "assistant"},
    private_keys=("executableCode", "executable_code", "codeExecutionResult", "code_execution_result"),
)
