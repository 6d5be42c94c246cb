"""The capability that takes every tool call of a run through Relive."""

from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from msgspec import UNSET
from pydantic import TypeAdapter
from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ToolCallPart, ToolReturnPart
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from relive.connect.approvals.ledger import approvals
from relive.connect.approvals.pause import Decision
from relive.connect.attached_run import log_steering, steers
from relive.connect.framework_call import KIND, FrameworkCall, kind_of
from relive.connect.mcp.definitions import declared_writes
from relive.data.recording import ToolInfo

# These only reveal other tools.
_STEERING_KINDS = ("tool-search", "capability-load")

# A toolset is given validated arguments; what the model sent is seen one hook earlier.
_sent: ContextVar[ToolCallPart | None] = ContextVar("relive_sent_call", default=None)


@cache
def _tool_returns() -> TypeAdapter[ToolReturn[Any]]:
    return TypeAdapter(ToolReturn)


class _PydanticAiCall(FrameworkCall):
    own_classes = ("ToolReturn",)
    is_approved = False

    def question_in(self, error: Exception) -> Any:
        return error.metadata if isinstance(error, ApprovalRequired) else UNSET

    def ask(self, questions: list[Any]) -> None:
        if questions and not self.is_approved:
            raise ApprovalRequired(questions[0])

    def shown(self, value: Any) -> Any:
        return ToolReturnPart(self.tool.name, value).model_response_str()

    def stored(self, value: Any) -> Any:
        if not isinstance(value, ToolReturn):
            if not ToolReturnPart(self.tool.name, value).files:
                return super().stored(value)
            value = ToolReturn(value)
        return {KIND: "ToolReturn", **_tool_returns().dump_python(value, mode="json")}

    def loaded(self, answer: Any) -> Any:
        return _tool_returns().validate_python(answer) if kind_of(answer) else answer


@dataclass
class _Toolset(WrapperToolset[Any]):
    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        run = partial(self.wrapped.call_tool, name, tool_args, ctx, tool)
        sent, definition = _sent.get(), tool.tool_def
        arguments = sent.args_as_dict() if sent and sent.tool_name == name else tool_args
        if steers(name) or definition.tool_kind in _STEERING_KINDS:
            log_steering(name, arguments, "hand-off" if steers(name) else None)
            return await run()
        hints = definition.annotations
        writes = declared_writes(hints.read_only, hints.destructive) if hints else None
        info = ToolInfo(writes, definition.description, parameters=definition.parameters_json_schema)
        call = _PydanticAiCall(name, info, _function_of(tool), ctx.tool_call_id, ctx)
        if ctx.tool_call_approved:
            call.is_approved = True
            approvals().found_decided(call.pause_id(arguments), name, arguments, Decision(True))
        return await call.acall(arguments, run)


def _function_of(tool: Any) -> Any:
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return getattr(schema, "function", None)


@dataclass
class InterceptTools(AbstractCapability[Any]):
    def get_ordering(self) -> CapabilityOrdering:
        # Around all others, since a capability's wrapper may add tools of its own.
        return CapabilityOrdering(position="outermost", wraps=[AbstractCapability])

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Toolset(toolset)

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        token = _sent.set(call)
        try:
            return await handler(args)
        finally:
            _sent.reset(token)
