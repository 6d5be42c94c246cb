"""`@relive.tool`, and the one path that every intercepted tool call takes."""

import inspect
from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import Any, TypeVar, overload

from relive.capture.live_tool import LiveTool, decorated_tools
from relive.capture.scope import Scope, current, narrowed, replay_of

F = TypeVar("F", bound=Callable[..., Any])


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
    return await value if inspect.isawaitable(value) else value


def _answerer(
    scope: Scope, tool: LiveTool, arguments: dict[str, Any], run: Callable[[], Any]
) -> Callable[[], Any]:
    if scope.unseen:
        scope.unseen.discard(tool.name)
    replay = replay_of(scope, tool.name)
    if replay is None or scope.running == tool.name:
        return run

    def replayed() -> Any:
        with narrowed(running=None):
            return replay.call(tool.name, arguments, tool, run)

    async def awaited() -> Any:
        return await settled(replayed())

    recorded = replay.recording.tools.get(tool.name)
    return awaited if recorded and recorded.awaited else replayed


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, writes: bool | None = None, name: str | None = None) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, writes: bool | None = None, name: str | None = None) -> Any:
    """Mark a function as a tool: it runs normally, is captured in `record`, and is stubbed in a replay.

    `writes=True` says that it changes the world, and `writes=False` that it only reads.
    """
    if function is None:
        return partial(tool, writes=writes, name=name)
    if not callable(function):
        raise TypeError(
            f"relive.tool takes a function; to name a tool, write @relive.tool(name={function!r})"
        )
    live = LiveTool.of_function(function, name or function.__name__, writes)
    decorated_tools[live.name] = live

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return call_tool(live, live.arguments(args, kwargs), partial(function, *args, **kwargs))

    @wraps(function)
    async def acall(*args: Any, **kwargs: Any) -> Any:
        return await acall_tool(live, live.arguments(args, kwargs), partial(function, *args, **kwargs))

    wrapper = acall if inspect.iscoroutinefunction(function) else call
    # How an adapter learns what was declared of a framework's tool.
    vars(wrapper)["_relive_tool"] = live
    return wrapper
