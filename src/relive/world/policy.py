"""The user's say in a replay: what runs for real, and what a miss gets."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, get_args

from relive.capture.live_tool import LiveTool, decorated_tools
from relive.model.calls import Arguments, Call, RecordedCall
from relive.model.errors import SuiteError
from relive.model.settings import ToolSettings
from relive.verdict.nearest import nearest

MissPolicy = Literal["error", "reuse", "passthrough"]
Local = Mapping[str, Callable[..., Any]]
Fallback = Callable[[str, dict[str, Any]], Any]

_POLICIES = get_args(MissPolicy)


def check_options(miss_policy: str, local: Local | None, model: str) -> None:
    if model not in ("live", "recorded"):
        raise SuiteError(f"model is {model!r}; choose live or recorded")
    if miss_policy not in _POLICIES:
        raise SuiteError(f"miss_policy is {miss_policy!r}; choose one of {', '.join(_POLICIES)}")
    if local is not None and not (isinstance(local, Mapping) and all(map(callable, local.values()))):
        raise SuiteError('local must map tool names to functions, like {"calculate": calculate}')


def most_similar(call: Call, recorded: list[RecordedCall]) -> RecordedCall | None:
    """What `reuse` answers with: the latest of the nearest calls."""
    return nearest(call, [each for each in reversed(recorded) if each.observation.captured])


def confirmed_read(
    call: Call,
    settings: ToolSettings,
    name: str,
    arguments: Arguments,
    tool: LiveTool | None,
    run: Callable[[], Any] | None,
) -> Callable[[], Any] | None:
    """The real tool's call, if the user said that it only reads and nothing says otherwise."""
    if run is None and (tool := decorated_tools.get(name)) and tool.function:
        run = partial(tool.function, **arguments)
    declared = tool.info.writes if tool else None
    if declared or call.writes:
        return None
    return run if declared is False or (settings.writes is False and not settings.guessed) else None
