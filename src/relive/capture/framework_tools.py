"""A framework's own tool object as a plain function, for the tools that the user names to run for real."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import ContextVar
from copy import copy
from functools import wraps
from typing import Any

from msgspec import Struct

from relive.capture.live_tool import DECLARED, LiveTool
from relive.capture.scope import current, narrowed
from relive.values.names import class_names

call_context: ContextVar[Any] = ContextVar("relive_call_context", default=None)
"""What an attached agent's framework would hand the tool that is being called."""


class _Parts(Struct):
    name: str
    function: Any
    """The user's own code, if it is known."""
    run: Callable[[Any, dict[str, Any]], Any]


def is_tool(value: Any) -> bool:
    return callable(value) or _parts(value) is not None


def own_name(tool: Any) -> str | None:
    """The name that a model calls a tool object by."""
    return parts.name if (parts := _parts(tool)) else None


def as_function(tool: Any) -> Callable[..., Any]:
    """It takes the arguments that a model sends. Anything but a tool object is given back as it is."""
    if (parts := _parts(tool)) is None:
        plain: Callable[..., Any] = tool
        return plain

    def call(**arguments: Any) -> Any:
        return parts.run(tool, arguments)

    if parts.function is not None:
        wraps(parts.function, updated=())(call)
    if declared := getattr(parts.function, DECLARED, None):
        vars(call)[DECLARED] = LiveTool.of_function(call, parts.name, declared.info.writes)
    return call


def _parts(tool: Any) -> _Parts | None:
    kinds = class_names(type(tool))
    if "agents.FunctionTool" in kinds:
        return _Parts(tool.qualified_name, getattr(tool, "__wrapped__", None), _run_openai_agents)
    if "pydantic_ai.Tool" in kinds:
        return _Parts(tool.name, tool.function, _run_pydantic_ai)
    if "langchain_core.BaseTool" in kinds:
        return _Parts(tool.name, langchain_function(tool), _run_langchain)
    return None


def langchain_function(tool: Any) -> Any:
    return getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run


def _run_openai_agents(tool: Any, arguments: dict[str, Any]) -> Any:
    from agents.tool import invoke_function_tool, set_function_tool_failure_error_function
    from agents.tool_context import ToolContext
    from pydantic_core import to_json

    text, context = to_json(arguments).decode(), call_context.get()
    if not isinstance(context, ToolContext):
        context = ToolContext(None, tool_name=tool.name, tool_call_id="", tool_arguments=text)
    # The SDK would turn an exception into text, and a failed call would look like one that worked.
    raising = set_function_tool_failure_error_function(copy(tool), None)
    return _finished(tool, invoke_function_tool(function_tool=raising, context=context, arguments=text))


def _run_pydantic_ai(tool: Any, arguments: dict[str, Any]) -> Any:
    from pydantic_ai import RunContext, RunUsage
    from pydantic_ai.models.test import TestModel

    if not isinstance(context := call_context.get(), RunContext):
        context = RunContext(deps=None, model=TestModel(), usage=RunUsage())
    schema = tool.function_schema
    validated = schema.validator.validate_python(arguments, context=context.validation_context)
    return _finished(tool, schema.call(validated, context))


def _run_langchain(tool: Any, arguments: dict[str, Any]) -> Any:
    injected = call_context.get()
    given = arguments | injected if isinstance(injected, dict) else arguments
    # Results and errors as the tool's own code gives them, which is how they are recorded.
    raw = tool.model_copy(update={"response_format": "content", "handle_tool_error": False})
    if getattr(tool, "coroutine", None) and not tool.func:
        return _finished(tool, raw.ainvoke(given))
    with _as_running(tool):
        return raw.invoke(given)


def _as_running(tool: Any) -> Any:
    """A stand-in may have another name than the tool that it answers for, and so may its decorator."""
    parts = _parts(tool)
    assert parts is not None
    declared = getattr(parts.function, DECLARED, None)
    # Inside a graph, LangChain's adapter is the first to see the call.
    is_hooked = parts.run is _run_langchain and current.get().attached is not None
    return narrowed(running=declared.name if declared and not is_hooked else parts.name)


def _finished(tool: Any, pending: Coroutine[Any, Any, Any]) -> Any:
    """These frameworks await every tool. A caller outside any event loop cannot."""
    import asyncio

    async def run() -> Any:
        with _as_running(tool):
            return await pending

    with suppress(RuntimeError):
        asyncio.get_running_loop()
        return run()
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(run())
