"""`@relive.tool`."""

import inspect
import sys
from collections.abc import Callable
from functools import cache, partial, wraps
from types import FunctionType, MethodDescriptorType
from typing import Any, TypeVar, overload

from relive.capture.live_tool import DECLARED, LiveTool, decorated_tools
from relive.capture.scope import current
from relive.capture.streams import async_generator_function, generator_function
from relive.capture.tool_calls import acall_tool, call_tool, settled
from relive.data.recording import LOOSE_KEY, MODULE_KEY
from relive.values.binding import has_true_signature

F = TypeVar("F", bound=Callable[..., Any])

_LAZY_FLAGS = inspect.CO_COROUTINE | inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR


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
    if isinstance(function, staticmethod | classmethod):
        return type(function)(tool(writes=writes, name=name)(function.__func__))
    if _is_smolagents_tool(function):
        # Its agents take nothing but their own class.
        function.forward = tool(writes=writes, name=name or function.name)(function.forward)
        return function
    if not callable(function):
        cure = f"to name a tool, write @relive.tool(name={function!r})"
        cure = cure if isinstance(function, str) else "put it below the framework's decorator"
        raise TypeError(f"relive.tool takes a function; {cure}")
    return _decorated(function, name, writes, sys._getframe(1).f_locals.get("name"))


def _decorated(
    function: Callable[..., Any], name: str | None, writes: bool | None, name_in_class: Any
) -> Callable[..., Any]:
    declared = cache(partial(_declare, function, writes))
    own = declared(name or _name_of(function))
    takes_owners_name = name is None and own.name == "forward"
    if takes_owners_name and isinstance(name_in_class, str):
        # A replay asks whether a tool has a stub before its first call.
        declared(name_in_class)

    def named(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[LiveTool, dict[str, Any]]:
        live = declared(args[0].name) if takes_owners_name and args and _is_smolagents_tool(args[0]) else own
        try:
            return live, live.arguments(args, kwargs)
        except TypeError:
            if has_true_signature(function) or _fitted_when_recorded(live):
                raise
        live.info.metadata[LOOSE_KEY] = True
        return live, live.loose_arguments(args, kwargs)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        run = partial(function, *args, **kwargs)
        return call_tool(*named(args, kwargs), run, context=partial(own.context, args, kwargs))

    async def acall(*args: Any, **kwargs: Any) -> Any:
        run = partial(function, *args, **kwargs)
        return await acall_tool(*named(args, kwargs), run, context=partial(own.context, args, kwargs))

    def steps(*args: Any, **kwargs: Any) -> Any:
        return _as_steps(call(*args, **kwargs))

    def async_steps(*args: Any, **kwargs: Any) -> Any:
        answer = call(*args, **kwargs)
        return answer if inspect.isasyncgen(answer) else _as_async_steps(answer)

    bodies = (function, type(function).__call__)
    wrapper: Callable[..., Any] = call
    if any(map(inspect.iscoroutinefunction, bodies)):
        wrapper = acall
    elif any(map(inspect.isasyncgenfunction, bodies)):
        wrapper = async_generator_function(async_steps)
    elif any(map(inspect.isgeneratorfunction, bodies)) and not _is_old_coroutine(function):
        wrapper = generator_function(steps)
    if wrapper is not call:
        wrapper = wraps(function)(_checked_at_the_call(wraps(function)(wrapper), named))
    wrapper.__name__ = getattr(function, "__name__", own.name)
    # `wraps` leaves out the methods of a callable object, such as `cache_clear`.
    for method, _ in inspect.getmembers(type(function), _is_method):
        if not (method.startswith("_") or inspect.isclass(function)):
            vars(wrapper).setdefault(method, getattr(function, method))
    # How an adapter learns what was declared of a framework's tool.
    vars(wrapper)[DECLARED] = own
    return wrapper


def _checked_at_the_call(lazy: Callable[..., Any], check: Callable[..., object]) -> Callable[..., Any]:
    """A coroutine or a generator runs nothing until its first step, but wrong arguments raise at once."""

    def start(*args: Any, **kwargs: Any) -> Any:
        check(args, kwargs)
        return lazy(*args, **kwargs)

    # Frameworks tell such a function by these flags, and Python runs it by its instructions alone.
    code = start.__code__.replace(co_flags=start.__code__.co_flags | (lazy.__code__.co_flags & _LAZY_FLAGS))
    return FunctionType(code, globals(), closure=start.__closure__)


def _is_method(member: Any) -> bool:
    """Reading a property, cached or not, would run the user's code."""
    return isinstance(member, FunctionType | MethodDescriptorType)


def _is_old_coroutine(function: Any) -> bool:
    """`types.coroutine` makes a generator that is awaited."""
    return inspect.isfunction(function) and bool(function.__code__.co_flags & inspect.CO_ITERABLE_COROUTINE)


def _as_steps(answer: Any) -> Any:
    """A replay's answer that no generator gave, such as one from a log, is the only item."""
    return answer if inspect.isgenerator(answer) else (item for item in [answer])


async def _as_async_steps(answer: Any) -> Any:
    for item in _as_steps(await settled(answer)):
        yield item


def _declare(function: Callable[..., Any], writes: bool | None, name: str) -> LiveTool:
    live = LiveTool.of_function(function, name, writes)
    live.info.metadata[MODULE_KEY] = live.module
    decorated_tools.setdefault(name, {})[live.module] = live
    return live


def _name_of(function: Any) -> str:
    for name in (getattr(function, key, None) for key in ("__name__", "name")):
        if isinstance(name, str):
            return name
    return _name_of(function.func) if isinstance(function, partial) else type(function).__name__


def _is_smolagents_tool(value: Any) -> bool:
    has_forward = callable(value) and callable(getattr(value, "forward", None))
    name, inputs = (getattr(value, key, None) if has_forward else None for key in ("name", "inputs"))
    return isinstance(name, str) and isinstance(inputs, dict)


def _fitted_when_recorded(live: LiveTool) -> bool:
    """Then it is the tool or its caller that has changed, and a recorded answer would hide the error."""
    replay = current.get().replay
    recorded = replay.recording.tools.get(live.name) if replay else None
    return recorded is not None and recorded.function is not None and LOOSE_KEY not in recorded.metadata
