"""`@relive.tool`."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, overload

from relive.capture.live_tool import DECLARED, LiveTool, decorated_tools
from relive.capture.tool_calls import acall_tool, call_tool
from relive.data.recording import MODULE_KEY

F = TypeVar("F", bound=Callable[..., Any])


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
    live.info.metadata[MODULE_KEY] = live.module
    decorated_tools.setdefault(live.name, {})[live.module] = live

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return call_tool(live, live.arguments(args, kwargs), partial(function, *args, **kwargs))

    @wraps(function)
    async def acall(*args: Any, **kwargs: Any) -> Any:
        return await acall_tool(live, live.arguments(args, kwargs), partial(function, *args, **kwargs))

    wrapper = acall if inspect.iscoroutinefunction(function) else call
    # How an adapter learns what was declared of a framework's tool.
    vars(wrapper)[DECLARED] = live
    return wrapper
