"""Gemini's parts, in the REST API's spelling and in the Python SDK's."""

from relive.messages.shapes.shape import Shape, read_answer, read_call

SHAPE = Shape(
    keyed={
        "functionCall": read_call,
        "function_call": read_call,
        "functionResponse": read_answer,
        "function_response": read_answer,
    },
    roles={"model": "assistant"},
    private_keys=("executableCode", "executable_code", "codeExecutionResult", "code_execution_result"),
)
