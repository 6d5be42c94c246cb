"""A tool call as the agent made it, without what its tracer wrapped around it."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

from relive.data.recording import Observation
from relive.formats.spans.markers import lacks_a_part
from relive.values.decoding import first_of, json_text, label, structured, table
from relive.values.keys import value_key

POSITIONAL = "relive.positional"
"""In a call's metadata: its `args` lists values whose names the trace does not show."""
ENVELOPE = "relive.envelope"
"""In a call's metadata: the key that was taken off its arguments."""
UNREADABLE = "unreadableArguments"
"""In a call's metadata: text that began like arguments and could not be parsed, or that lack a part."""
CUT_ANSWER = "cutAnswer"
"""In a call's metadata: what the trace has of an answer that is not whole."""

_DECORATED_NAME = re.compile(
    r"(?:execute_tool|running tool|calling tool|tools?/call|tool[ _-]?call|tool|function|ai\.toolCall)"
    r"(?:: ?| |\.)(\S.*)|(.+)\.tool",
    re.IGNORECASE | re.DOTALL,
)
# Keys that tracers put beside a function's own arguments.
_CALL_KEYS = frozenset({"args", "kwargs", "sanitize_inputs_outputs"})
_LANGCHAIN_KEYS = frozenset({"input_str", "inputs", "tags", "metadata", "kwargs"})
_GEMINI_KEYS = frozenset({"id", "name", "response", "will_continue", "scheduling", "parts"})
_ENVELOPES = ("input", "inputs", "arguments", "tool_input", "kwargs")


def unwrap_call(call: Observation, *, enveloped: bool = False) -> None:
    """Give a tool observation its plain name, its dict of arguments and its bare answer.

    `enveloped` says that the source is one that writes `{"input": {...}}` around arguments.
    """
    call.name = plain_name(call.name)
    call.input = _arguments(structured(call.input), call)
    if (
        enveloped
        and call.input
        and len(call.input) == 1
        and type(inside := envelope_content(call.input)) is dict
    ):
        call.metadata[ENVELOPE], call.input = next(iter(call.input)), inside
    _unwrap_answer(call)


def set_arguments(call: Observation, arguments: dict[str, Any]) -> None:
    """For when another source shows them as the agent gave them."""
    call.input = arguments
    for mark in (POSITIONAL, ENVELOPE):
        call.metadata.pop(mark, None)


def drop_markers(call: Observation) -> None:
    """No stub may serve a tracer's marker, and no replay be held to one."""
    if lacks_a_part(call.input):
        call.metadata[UNREADABLE], call.input = call.input, None
    if lacks_a_part(call.output):
        call.metadata[CUT_ANSWER], call.output = call.output, None
        call.captured = call.error is not None


def plain_name(name: str) -> str:
    match = _DECORATED_NAME.fullmatch(name)
    return match[1] or match[2] if match else name


def envelope_content(arguments: dict[str, Any]) -> Any:
    """What is inside `{"input": ...}`, though a tool may really have such a parameter.

    BeeAI puts its own `options` beside it.
    """
    return first_of(arguments, *_ENVELOPES) if len(arguments.keys() - {"options"}) == 1 else None


def bag(values: Iterable[Any]) -> Hashable:
    """Values in any order."""
    return frozenset(Counter(map(value_key, values)).items())


def bare_values(call: Observation) -> Hashable:
    """A call's values without their names."""
    named = dict(call.input or {})
    listed = named.pop("args") if POSITIONAL in call.metadata and type(named.get("args")) is list else []
    return bag([*listed, *named.values()])


def signature(call: Observation) -> Hashable:
    """What a call's spans and its request share, however its arguments and its namespace were traced."""
    return call.name.rpartition(".")[2], bare_values(call)


def marks(call: Observation) -> list[Hashable]:
    """What another span of the same call would have in common with it, the surest first."""
    by_id: list[Hashable] = [(call.name, call.call_id)] if call.call_id else []
    return by_id if call.input is None else [*by_id, signature(call)]


def request_signature(name: str, arguments: Any) -> Hashable:
    return name.rpartition(".")[2], bag(table(arguments).values())


def _unwrap_answer(call: Observation) -> None:
    answer = call.output
    keys = answer.keys() if type(answer) is dict else None
    if keys == {"output", "kwargs"} or (keys == {"output"} and _tool_message(answer["output"])):
        answer = call.output = answer["output"]
    if type(answer) is not dict:
        return
    if message := _tool_message(answer):
        call.output = message["content"]
        call.call_id = call.call_id or label(message["tool_call_id"])
        if message.get("status") == "error" and call.error is None:
            call.level, call.error = "ERROR", json_text(call.output)
    elif answer.get("name") == call.name and {"response"} <= answer.keys() <= _GEMINI_KEYS:
        call.output = answer["response"]
    elif answer.get("type") == "function_result" and {"call_id", "result"} <= answer.keys():
        call.output = answer["result"]
    elif {"tool_name", "raw_input", "raw_output"} <= answer.keys():
        call.output = answer["raw_output"]


def _arguments(value: Any, call: Observation) -> dict[str, Any] | None:
    match value:
        case [{"role": _, "parts": [{"type": "tool_call", "arguments": arguments}]}]:
            value = structured(arguments)
    if type(value) is not dict:
        if type(value) is str and value.lstrip().startswith("{"):
            call.metadata[UNREADABLE] = value
            return None
        return None if value is None else _positional([value], {}, call)
    keys = value.keys()
    if "input_str" in keys and keys <= _LANGCHAIN_KEYS:
        given = structured(first_of(value, "inputs", "input_str"))
        return given if type(given) is dict else _arguments(given, call)
    if value.get("type") == "tool_call" and "name" in keys and type(given := value.get("args")) is dict:
        call.call_id = call.call_id or label(value.get("id"))
        return given
    if {"args", "kwargs"} <= keys <= _CALL_KEYS:
        values, named = value["args"], value["kwargs"]
        if type(values) in (list, tuple) and type(named) is dict and "args" not in named:
            return _positional(list(values), named, call)
    return value


def _positional(values: list[Any], named: dict[str, Any], call: Observation) -> dict[str, Any]:
    if not values:
        return named
    call.metadata[POSITIONAL] = True
    return {"args": values, **named}


def _tool_message(value: Any) -> dict[str, Any] | None:
    """The fields of a LangChain `ToolMessage`, in any of the ways that it is serialised."""
    if type(value) is not dict:
        return None
    if value.get("lc") or value.keys() == {"type", "data"}:
        value = {"type": "tool", **table(first_of(value, "kwargs", "data"))}
    is_tool = "tool" in (value.get("type"), value.get("role"))
    return value if is_tool and {"content", "tool_call_id"} <= value.keys() else None
