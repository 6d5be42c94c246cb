"""The one path that every intercepted tool call takes."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from types import GeneratorType
from typing import TYPE_CHECKING, Any

from relive.capture.leases import replay_of
from relive.capture.live_tool import LiveTool
from relive.capture.open_sessions import warn_if_from_worker
from relive.capture.scope import RunningReplay, ToolCapture, current, narrowed
from relive.data.recording import Observation
from relive.values.descriptions import may_load
from relive.values.plain import has_unloaded

if TYPE_CHECKING:
    from relive.capture.context.live import LiveContext


def call_tool(
    tool: LiveTool,
    arguments: dict[str, Any],
    run: Callable[[], Any],
    call_id: str | None = None,
    on_recorded: Callable[[Observation], None] | None = None,
    context: Callable[[], Sequence[Any]] = tuple,
) -> Any:
    """Answer from the stubs in a replay; otherwise `run` the real tool, captured if a session records.

    `on_recorded` is given the call's observation before the tool runs. `context` gives the objects that hold
    the call's context.
    """
    answer, capture = _prepared(tool, arguments, run, call_id, on_recorded, context, is_async=False)
    return capture.run(answer) if capture else answer()


async def acall_tool(
    tool: LiveTool,
    arguments: dict[str, Any],
    run: Callable[[], Awaitable[Any]],
    call_id: str | None = None,
    on_recorded: Callable[[Observation], None] | None = None,
    context: Callable[[], Sequence[Any]] = tuple,
) -> Any:
    answer, capture = _prepared(tool, arguments, run, call_id, on_recorded, context, is_async=True)
    return await (capture.arun(lambda: settled(answer())) if capture else settled(answer()))


def _prepared(
    tool: LiveTool,
    arguments: dict[str, Any],
    run: Callable[[], Any],
    call_id: str | None,
    on_recorded: Callable[[Observation], None] | None,
    context: Callable[[], Sequence[Any]],
    *,
    is_async: bool,
) -> tuple[Callable[[], Any], ToolCapture | None]:
    """What answers the call, and what records it."""
    scope = current.get()
    if scope.unseen:
        scope.unseen.discard(tool.name)
    replay = replay_of(scope, tool.name, arguments)
    if scope.running == tool.name:
        return run, None
    if (session := replay or scope.recorder) is None:
        warn_if_from_worker()
        return run, None
    live = None
    if given := context():
        from relive.capture.context.live import LiveContext

        live = LiveContext(given, session, tool.module)
    capture = scope.recorder.tool_call(scope, tool, arguments, call_id) if scope.recorder else None
    if capture and live:
        capture.watch(live)
    if capture and on_recorded:
        on_recorded(capture.observation)
    return _stub(replay, tool, arguments, run, live, is_async) if replay else run, capture


async def settled(value: Any) -> Any:
    # By its type, since `isinstance` would wake a lazy proxy.
    kind = type(value)
    awaitable = inspect.isawaitable(value) if kind is GeneratorType else issubclass(kind, Awaitable)
    return await value if awaitable else value


async def let_other_tasks_run() -> None:
    import asyncio

    # Under another library's loop, or none, there is no way to do so.
    with suppress(RuntimeError):
        asyncio.get_running_loop()
        await asyncio.sleep(0)


def _stub(
    replay: RunningReplay,
    tool: LiveTool,
    arguments: dict[str, Any],
    run: Callable[[], Any],
    context: "LiveContext | None",
    is_async: bool,
) -> Callable[[], Any]:
    def replayed(is_async: bool = is_async) -> Any:
        token = may_load.set(lambda: _was_recorded_whole(replay))
        try:
            with narrowed(running=None, online=False):
                return replay.call(tool.name, arguments, tool, run, awaited=is_async, context=context)
        finally:
            may_load.reset(token)

    async def awaited() -> Any:
        return await settled(replayed(is_async=True))

    recorded = replay.recording.tools.get(tool.name)
    return awaited if recorded and recorded.awaited else replayed


def _was_recorded_whole(replay: RunningReplay) -> bool:
    """Whether no recorded argument lacks a lazy part. Then today's must be loaded too, or it cannot match."""
    if _was_recorded_whole not in replay.derived:
        calls = replay.recording.tool_calls()
        replay.derived[_was_recorded_whole] = not any(has_unloaded(call.input) for call in calls)
    return bool(replay.derived[_was_recorded_whole])
