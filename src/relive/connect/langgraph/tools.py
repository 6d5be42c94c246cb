"""Taking every LangChain tool that runs inside an attached graph through Relive."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any

from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.tools import BaseTool, InjectedToolCallId
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_core.utils.pydantic import get_fields
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import InjectedState, InjectedStore, ToolNode, ToolRuntime
from langgraph.runtime import get_runtime
from langgraph.types import interrupt
from msgspec import UNSET
from pydantic import PydanticUserError

from relive.capture.context.roots import Root, graph_state
from relive.capture.framework_tools import langchain_function
from relive.capture.leases import replay_of
from relive.capture.patches import patch
from relive.capture.scope import current
from relive.connect.attached_run import attached_run, log_steering, steers
from relive.connect.framework_call import FrameworkCall, kind_of
from relive.connect.langgraph.approvals import asking_call
from relive.connect.langgraph.commands import Commands, conversation_in
from relive.connect.mcp.definitions import declared_writes
from relive.connect.mcp.wire import table
from relive.data.findings import Finding
from relive.data.recording import ToolInfo
from relive.values.context import VALUE

# langgraph-supervisor and langgraph-swarm mark their hand-off tools with it.
_HANDOFF = "__handoff_destination"


@contextmanager
def _asking(call_id: str) -> Iterator[None]:
    # Of tools inside tools, a replay reaches only the outermost.
    token = asking_call.set(asking_call.get() or call_id)
    try:
        yield
    finally:
        asking_call.reset(token)


class _LangChainCall(FrameworkCall):
    own_classes = ("Command", "ToolMessage")

    def __init__(self, tool: BaseTool, injected: dict[str, Any], call_id: str | None) -> None:
        schema = None
        # A tool that only a node calls may take types that have no JSON Schema.
        with suppress(PydanticUserError, ValueError):
            schema = convert_to_openai_tool(tool)["function"].get("parameters")
        info = ToolInfo(_declared_writes(tool.metadata or {}), tool.description or None, schema)
        super().__init__(tool.name, info, langchain_function(tool), call_id, injected)
        self._commands = Commands(conversation_in(injected), call_id)
        self._tool = tool
        self._has_artifact = tool.response_format == "content_and_artifact"

    def roots(self) -> list[Any]:
        roots: list[Any] = []
        # A tool can ask for the runtime without declaring it.
        with suppress(RuntimeError, KeyError, AttributeError):
            roots.append(Root(VALUE, get_runtime().context))
        fields = get_fields(self._tool.get_input_schema()) if self._context else {}
        for name, value in self._context.items():
            marks = getattr(fields.get(name), "metadata", ())
            kinds = {each if isinstance(each, type) else type(each) for each in marks}
            part = next((each.field for each in marks if isinstance(each, InjectedState)), None)
            if isinstance(value, ToolRuntime):
                roots.append(value)
            elif kinds.isdisjoint((InjectedToolCallId, InjectedStore)):
                roots.append(
                    graph_state(value if InjectedState in kinds and not part else {part or name: value})
                )
        return roots

    def question_in(self, error: Exception) -> Any:
        return error.args[0][0].value if isinstance(error, GraphInterrupt) and error.args[0] else UNSET

    def ask(self, questions: list[Any]) -> None:
        for question in questions:
            interrupt(question)

    def shown(self, value: Any) -> Any:
        if isinstance(value, str):
            return value
        with suppress(TypeError, ValueError):
            return json.dumps(value, ensure_ascii=False)
        return str(value)

    def stored(self, value: Any) -> Any:
        if any(isinstance(each, ToolOutputMixin) for each in _listed(value)):
            return self._commands.store(value)
        # With no call id the result goes to the node's own code, and not to a model.
        return value if self._has_artifact or self.call_id is None else super().stored(value)

    def loaded(self, answer: Any) -> Any:
        if any(map(kind_of, _listed(answer))):
            return self._commands.load(answer)
        name = self.tool.name
        if self.annotation.removeprefix("<class '").startswith("langgraph.types.Command") and (
            replay := replay_of(current.get(), name)
        ):
            message = f"{name} returns a Command, and the recording holds only what the model was told"
            fix = f'if it only steers the graph, pass steering=["{name}"] to relive.attach; else pin it anew'
            replay.note(Finding("drift", "return_type", message, tool=name, fix=fix, cause=message))
        return (answer, None) if self._has_artifact and not isinstance(answer, tuple) else answer


def _declared_writes(metadata: dict[str, Any]) -> bool | None:
    """`langchain.mcp` and `langchain-mcp-adapters` keep a server's annotations in different places."""
    if hints := table(table(metadata.get("mcp")).get("tool")).get("annotations"):
        return declared_writes(hints.get("read_only_hint"), hints.get("destructive_hint"))
    return declared_writes(metadata.get("readOnlyHint"), metadata.get("destructiveHint"))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _split(tool: BaseTool, given: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments that the model sent, and those that the graph injected."""
    if not isinstance(given, dict):
        return {next(iter(tool.args), "input"): given}, {}
    whole, offered = tool.get_input_schema(), tool.tool_call_schema
    hidden = set(get_fields(whole)) - set(get_fields(offered)) if isinstance(offered, type) else ()
    injected = {key: value for key, value in given.items() if key in hidden or isinstance(value, ToolRuntime)}
    return {key: value for key, value in given.items() if key not in injected}, injected


def _twin(tool: BaseTool, arguments: dict[str, Any], call: _LangChainCall) -> BaseTool:
    """A copy with another body, so that validation, callbacks and error handling stay the tool's own."""

    @wraps(tool._run)
    def body(*args: Any, **kwargs: Any) -> Any:
        with _asking(call.pause_id(arguments)):
            return call.call(arguments, lambda: tool._run(*args, **kwargs))

    @wraps(tool._arun)
    async def abody(*args: Any, **kwargs: Any) -> Any:
        with _asking(call.pause_id(arguments)):
            return await call.acall(arguments, lambda: tool._arun(*args, **kwargs))

    twin = tool.model_copy()
    vars(twin).update(_run=body, _arun=abody)
    return twin


def _run(start: Callable[..., Any], tool: BaseTool, tool_input: Any, *args: Any, **options: Any) -> Any:
    if (run := attached_run()) is not None and not steers(tool.name):
        run.unseen.discard(tool.name)
        run.asked.pop(options.get("tool_call_id"), None)
        arguments, injected = _split(tool, tool_input)
        if _HANDOFF in (tool.metadata or ()):
            log_steering(tool.name, arguments)
        else:
            tool = _twin(tool, arguments, _LangChainCall(tool, injected, options.get("tool_call_id")))
    return start(tool, tool_input, *args, **options)


def _enter_node(start: Callable[..., Any], node: ToolNode, *args: Any, **options: Any) -> Any:
    """Its tools are within reach, also where middleware answers a call in their place."""
    if (run := attached_run()) is not None:
        for name, tool in node.tools_by_name.items():
            if type(tool).invoke is BaseTool.invoke and type(tool).run is BaseTool.run:
                run.unseen.discard(name)
    return start(node, *args, **options)


def intercept_tools() -> None:
    """A compiled graph takes no more middleware, and its own nodes may call tools without a `ToolNode`."""
    patch(BaseTool, "run", _run)
    patch(BaseTool, "arun", _run)
    patch(ToolNode, "invoke", _enter_node)
    patch(ToolNode, "ainvoke", _enter_node)
