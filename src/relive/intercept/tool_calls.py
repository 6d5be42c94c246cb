"""The one path that every intercepted tool call takes."""

import inspect
from collections.abc import Awaitable, Callable
from types import GeneratorType
from typing import Any

from relive.intercept.leases import replay_of
from relive.intercept.live_tool import LiveTool
from relive.intercept.scope import Scope, current, narrowed


def call_tool(
    tool: LiveTool, arguments: dict[str, Any], run: Callable[[], Any], call_id: str | None = None
) -> Any:
    """Answer from the stubs in a replay; otherwise `run` the real tool, captured if a session records."""
    scope = current.get()
    answer = _answerer(scope, tool, arguments, run)
    if scope.recorder is None or scope.running == tool.name:
        return answer()
    return scope.recorder.tool_call(scope, tool, arguments, call_id).run(answer)


async def acall_tool(
    tool: LiveTool, arguments: dict[str, Any], run: Callable[[], Awaitable[Any]], call_id: str | None = None
) -> Any:
    scope = current.get()
    answer = _answerer(scope, tool, arguments, run)
    if scope.recorder is None or scope.running == tool.name:
        return await settled(answer())
    return await scope.recorder.tool_call(scope, tool, arguments, call_id).arun(lambda: settled(answer()))


async def settled(value: Any) -> Any:
    # By its type, since `isinstance` would wake a lazy proxy.
    kind = type(value)
    awaitable = inspect.isawaitable(value) if kind is GeneratorType else issubclass(kind, Awaitable)
    return await value if awaitable else value


def _answerer(
    scope: Scope, tool: LiveTool, arguments: dict[str, Any], run: Callable[[], Any]
) -> Callable[[], Any]:
    if scope.unseen:
        scope.unseen.discard(tool.name)
    replay = replay_of(scope, tool.name, arguments)
    if replay is None or scope.running == tool.name:
        return run

    def replayed() -> Any:
        with narrowed(running=None):
            return replay.call(tool.name, arguments, tool, run)

    async def awaited() -> Any:
        return await settled(replayed())

    recorded = replay.recording.tools.get(tool.name)
    return awaited if recorded and recorded.awaited else replayed
