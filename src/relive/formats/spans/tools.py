"""A tool call as the agent made it, without what its tracer wrapped around it."""

import re
from typing import Any

from relive.formats.spans.decoding import first_of, label, structured, table
from relive.formats.spans.messages import as_text
from relive.model.recording import Observation

_DECORATED_NAME = re.compile(
    r"(?:execute_tool|running tool|calling tool|tools?/call|tool[ _-]?call|tool|function|ai\.toolCall)"
    r"(?:: ?| |\.)(\S.*)|(.+)\.tool",
    re.IGNORECASE | re.DOTALL,
)
# Keys that tracers put beside `args` and `kwargs`.
_CALL_KEYS = frozenset({"args", "kwargs", "sanitize_inputs_outputs"})
_LANGCHAIN_KEYS = frozenset({"input_str", "inputs", "tags", "metadata", "kwargs"})
_ARGUMENT_ENVELOPES = ("input", "inputs", "arguments", "tool_input", "kwargs")


def unwrap_call(call: Observation) -> None:
    """Give a tool observation its plain name, its dict of arguments and its bare answer.

    Arguments that have no names cannot be matched: they move to `metadata["arguments"]`.
    """
    call.name = plain_name(call.name)
    given = call.input
    arguments = _arguments(structured(given), call)
    call.input = arguments if type(arguments) is dict else None
    if call.input is None and given is not None:
        call.metadata["arguments"] = arguments
    _unwrap_answer(call)


def plain_name(name: str) -> str:
    match = _DECORATED_NAME.fullmatch(name)
    return match[1] or match[2] if match else name


def without_envelope(arguments: dict[str, Any]) -> dict[str, Any] | None:
    """What is inside `{"input": {...}}`. A tool may really have such a parameter, so this needs a witness."""
    if len(arguments) == 1 and (key := next(iter(arguments))) in _ARGUMENT_ENVELOPES:
        inside = structured(arguments[key])
        return inside if type(inside) is dict else None
    return None


def positional_values(unnamed: Any) -> tuple[list[Any], dict[str, Any]]:
    """What `unwrap_call` set aside, as the values given by position and those given by name."""
    if type(unnamed) is tuple and len(unnamed) == 2 and type(unnamed[0]) is list and type(unnamed[1]) is dict:
        return unnamed[0], unnamed[1]
    return [unnamed], {}


def _arguments(value: Any, call: Observation) -> Any:
    if type(value) is not dict:
        return value
    keys = value.keys()
    if "input_str" in keys and keys <= _LANGCHAIN_KEYS:
        return structured(first_of(value, "inputs", "input_str"))
    if value.get("type") == "tool_call" and type(value.get("args")) is dict and "name" in keys:
        call.call_id = call.call_id or label(value.get("id"))
        return value["args"]
    if {"args", "kwargs"} <= keys <= _CALL_KEYS:
        positional, named = value["args"], value["kwargs"]
        if type(positional) in (list, tuple) and type(named) is dict:
            return (list(positional), named) if positional else named
    return value


def _unwrap_answer(call: Observation) -> None:
    answer = call.output
    if type(answer) is not dict:
        return
    if answer.keys() == {"output", "kwargs"} or (len(answer) == 1 and _tool_message(answer.get("output"))):
        answer = call.output = answer["output"]
    if message := _tool_message(answer):
        call.output = message["content"]
        call.call_id = call.call_id or label(message.get("tool_call_id"))
        if message.get("status") == "error" and call.error is None:
            call.error = as_text(call.output)
    elif type(answer) is not dict:
        return
    elif answer.get("name") == call.name and {"response"} <= answer.keys() <= _GEMINI_KEYS:
        call.output = answer["response"]
    elif {"tool_name", "raw_input", "raw_output"} <= answer.keys():
        call.output = answer["raw_output"]


_GEMINI_KEYS = frozenset({"id", "name", "response", "will_continue", "scheduling", "parts"})


def _tool_message(value: Any) -> dict[str, Any] | None:
    """The fields of a LangChain `ToolMessage`, in any of the ways that it is serialised."""
    if type(value) is not dict:
        return None
    if value.get("lc") or value.keys() == {"type", "data"}:
        value = {"type": "tool", **table(first_of(value, "kwargs", "data"))}
    is_message = (
        "tool" in (value.get("type"), value.get("role")) and {"content", "tool_call_id"} <= value.keys()
    )
    return value if is_message else None
