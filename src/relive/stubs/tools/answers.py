"""A recorded answer in the form that the agent expects."""

import inspect
from collections.abc import AsyncIterable, Callable, Iterable
from types import GenericAlias
from typing import Any, get_args, get_origin

from msgspec import UNSET

from relive.capture.live_tool import LiveTool, decorated_tools, named_tools
from relive.data.findings import Finding
from relive.data.recording import CLASS_KEY, MODULE_KEY, STREAM_KEY, Observation, Raised, RecordingData
from relive.data.settings import ToolSettings
from relive.values import exceptions
from relive.values.plain import first_opaque, fresh
from relive.values.restore import restore


def answer_copy(
    name: str, observation: Observation, tool: LiveTool | None, note: Callable[[Finding], None]
) -> Any:
    """A fresh copy in the tool's return type. Whatever could not be brought back is noted."""
    answer = fresh(observation.output)
    if opaque := first_opaque(answer):
        message = f"{name}'s answer could not be stored whole; the agent got {opaque!r}"
        note(Finding("warning", "opaque_answer", message, tool=name))
    try:
        answer = restore(answer, _answer_type(tool, observation)) if tool else answer
    except (ValueError, TypeError):
        message = f"{name}'s recorded answer no longer fits its return type"
        fix = "run relive accept with --sandbox, or pin a new session"
        note(Finding("drift", "return_type", message, tool=name, fix=fix))
        return answer
    if type(answer) is dict and (kind := observation.metadata.get(CLASS_KEY)):
        message = f"{name} answered with a {kind} when it was recorded; the agent got its fields as a dict"
        note(Finding("warning", "plain_answer", message, tool=name, fix=f"annotate the tool with -> {kind}"))
    return answer


def _answer_type(tool: LiveTool, observation: Observation) -> Any:
    """A generator's annotation gives the type of its items."""
    is_list = stream_mark(observation) is not None
    origin, parameters = get_origin(tool.returns), get_args(tool.returns)
    has_items = isinstance(origin, type) and issubclass(origin, Iterable | AsyncIterable) and parameters
    if not has_items or not (is_list or _is_async_generator(tool) is not None):
        return tool.returns
    return GenericAlias(list, parameters[:1]) if is_list else parameters[0]


def _is_async_generator(tool: LiveTool | None) -> bool | None:
    """None if its function is no generator."""
    function = tool.function if tool else None
    return inspect.isasyncgenfunction(function) or (False if inspect.isgeneratorfunction(function) else None)


def yielding(items: list[Any], observation: Observation, tool: LiveTool | None) -> Any:
    """A generator that does as the recorded one did, and is of the kind that today's tool gives."""
    mark, is_async = observation.metadata[STREAM_KEY], _is_async_generator(tool)

    def steps() -> Any:
        for item in items:  # noqa: UP028 (`yield from` would pass what is sent on to the list)
            yield item
        if observation.error is not None:
            raise exceptions.rebuild(observation.error, observation.raised)
        return fresh(mark.get("returned"))

    async def async_steps() -> Any:
        for item in steps():
            yield item

    return async_steps() if (mark.get("async") if is_async is None else is_async) else steps()


def stream_mark(observation: Observation) -> dict[str, Any] | None:
    """None also for a stream whose items were edited into something else."""
    mark = observation.metadata.get(STREAM_KEY)
    return mark if type(mark) is dict and type(observation.output) is list else None


def unfinished_stream(name: str) -> Finding:
    message = f"{name} is a generator that was not simply read to its end, so what it would do is unknown"
    fix = "read all of it, and send or throw nothing into it"
    return Finding("drift", "unfinished_stream", message, tool=name, fix=fix)


def recorded_tool(recording: RecordingData, name: str) -> LiveTool | None:
    """The decorated function that the recording was made with, if this process has it."""
    tool, info = real_tool(recording, name), recording.tools.get(name)
    return tool if tool and info and info.function == tool.info.function else None


def real_tool(recording: RecordingData, name: str) -> LiveTool | None:
    """The function that a name stands for. Of decorated namesakes it is the recorded one, or none."""
    candidates, named = decorated_tools.get(name), named_tools.get(name)
    if not candidates:
        return named
    info = recording.tools.get(name)
    module = info.metadata.get(MODULE_KEY) if info else None
    # A script is `__main__` when it records, and has a module name when it is replayed.
    if isinstance(module, str) and module != "__main__":
        return candidates.get(module) or candidates.get("__main__") or named or candidates.get(None)
    return named or (next(iter(candidates.values())) if len(candidates) == 1 else None)


def fixed_answer(settings: ToolSettings) -> Observation | None:
    if (raises := settings.raises) is None:
        return None if settings.returns is UNSET else Observation("", "", output=settings.returns)
    kind, _, message = raises.partition(":")
    if exceptions.find_class(kind.strip()):
        return Observation("", "", error=message.strip(), raised=Raised(kind.strip()))
    return Observation("", "", error=raises)
