"""A function that runs whichever tool the model names, such as `execute_tool(name, arguments)`."""

from collections.abc import Iterator
from typing import Any

from relive.data.recording import TOOL, Observation
from relive.formats.spans.guardrails import within
from relive.formats.spans.requests import Request, decoded_arguments
from relive.formats.spans.tools import set_arguments
from relive.values.keys import same
from relive.values.paths import walk


def unwrap_dispatchers(steps: list[Observation], requests: list[Request]) -> None:
    """A span of a tool that no model asked for is the call whose name and arguments it was given."""
    asked = {request.name for request in requests}
    strangers = [step for step in steps if step.type == TOOL and step.name not in asked]
    if not (asked and strangers):
        return
    inside = within(steps, (TOOL,))
    # Beside a tool's own span, another that is given its call only checks or logs it.
    untraced = asked - {step.name for step in steps if step.type == TOOL and step.parent_id not in inside}
    for span in strangers:
        for name, readings in _named_calls(span.input, untraced):
            exact = (it.arguments for it in requests if it.name == name)
            fitting = (each for each in exact if any(same(each, reading) for reading in readings))
            # It may have added an argument of its own.
            if (arguments := next(fitting, readings[1] if len(readings) == 2 else None)) is not None:
                span.name = name
                set_arguments(span, arguments)
                break


def _named_calls(given: Any, names: set[str]) -> Iterator[tuple[str, list[Any]]]:
    """Each of the names, with what may be its arguments: the fields beside it, then each table among them."""
    for _, node in walk(given):
        fields = node if type(node) is dict else dict(enumerate(node)) if type(node) is list else {}
        for key, name in fields.items():
            if type(name) is str and name in names:
                rest = {other: value for other, value in fields.items() if other != key}
                tables = [each for each in map(decoded_arguments, rest.values()) if type(each) is dict]
                yield name, [rest, *tables]
