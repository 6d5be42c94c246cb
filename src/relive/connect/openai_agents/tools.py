"""Function tools that go through Relive, and the tools that cannot."""

from copy import copy
from typing import Any

from agents import (
    FunctionTool,
    ItemHelpers,
    ProgrammaticToolCallingTool,
    Tool,
    ToolSearchTool,
    ToolTimeoutError,
)
from agents.tool import (
    invoke_function_tool,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from relive.connect.approvals.ledger import approvals
from relive.connect.approvals.pause import Decision
from relive.connect.attached_run import log_steering, steers, withheld
from relive.connect.framework_call import FrameworkCall, parsed_arguments
from relive.connect.mcp.definitions import declared_writes
from relive.data.recording import ToolInfo

_INTERCEPTS = "__relive_intercepts__"
_ANY_CALL = ResponseFunctionToolCall(type="function_call", call_id="", name="", arguments="")


class _SdkCall(FrameworkCall):
    def shown(self, value: Any) -> Any:
        shown = ItemHelpers.tool_call_output_item(_ANY_CALL, value)["output"]
        return shown if isinstance(shown, str) else list(shown)


def out_of_reach(tool: Tool) -> bool:
    """Searching for tools and calling them from a program only lead to other tools."""
    return not isinstance(tool, FunctionTool | ToolSearchTool | ProgrammaticToolCallingTool)


def intercepted(tools: list[Tool]) -> list[Tool]:
    kept = [tool for tool in tools if not (out_of_reach(tool) and withheld(tool.name))]
    return [_intercepted(tool) if isinstance(tool, FunctionTool) else tool for tool in kept]


def _intercepted(tool: FunctionTool) -> FunctionTool:
    # An agent's subclass passes on the tools of its base class.
    if hasattr(tool.on_invoke_tool, _INTERCEPTS):
        return tool
    # The SDK's own tools turn an exception into text; this copy lets it out, so that it can be recorded.
    raising = set_function_tool_failure_error_function(copy(tool), None)
    words_its_errors = hasattr(tool.on_invoke_tool, "__agents_bind_function_tool__")

    async def invoke(context: ToolContext[Any], text: str) -> Any:
        arguments = parsed_arguments(text)
        if steers(tool.name):
            log_steering(tool.name, arguments)
            return await invoke_function_tool(function_tool=tool, context=context, arguments=text)
        hints = tool.mcp_annotations
        writes = declared_writes(hints.read_only_hint, hints.destructive_hint) if hints else None
        info = ToolInfo(writes, tool.description or None, tool.params_json_schema)
        function = getattr(tool, "__wrapped__", None)
        call = _SdkCall(tool.qualified_name, info, function, context.tool_call_id, context)
        if tool.needs_approval is True:
            approvals().found_decided(context.tool_call_id, tool.qualified_name, arguments, Decision(True))
        try:
            return await call.acall(
                arguments,
                lambda: invoke_function_tool(function_tool=raising, context=context, arguments=text),
            )
        except Exception as error:
            if not words_its_errors or isinstance(error, ToolTimeoutError):
                raise
            worded = await maybe_invoke_function_tool_failure_error_function(
                function_tool=tool, context=context, error=error
            )
            if worded is None:
                raise
            return worded

    vars(invoke)[_INTERCEPTS] = True
    twin = copy(tool)
    twin.on_invoke_tool = invoke
    # The tool keeps its own time, so that running out of it is recorded as well.
    twin.timeout_seconds = None
    return twin
