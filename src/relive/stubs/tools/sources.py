"""Where the answer to a tool call comes from. The first source in the chain that takes a call answers it.

A source runs under the stubs' lock, so it only chooses: a recorded answer to deliver, or a function to run.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, Literal, Protocol, get_args

from msgspec import Struct

from relive.capture.live_tool import LiveTool, decorated_tools
from relive.data.calls import Arguments, Call
from relive.data.errors import SuiteError
from relive.data.recording import Observation
from relive.redaction.bindings import placeholder_kinds
from relive.stubs.tools.answers import real_tool
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.rules import ToolRules
from relive.verdict.nearest import nearest

MissPolicy = Literal["error", "reuse", "passthrough"]
Local = Mapping[str, Callable[..., Any]]
Fallback = Callable[[str, dict[str, Any]], Any]

_POLICIES = get_args(MissPolicy)


class StubOptions(Struct):
    """The user's say in a replay: what runs for real, and what a miss gets."""

    miss_policy: MissPolicy = "error"
    local: Local | None = None
    fallback: Fallback | None = None
    model: str = "live"

    def __post_init__(self) -> None:
        if self.model not in ("live", "recorded"):
            raise SuiteError(f"model is {self.model!r}; choose live or recorded")
        if self.miss_policy not in _POLICIES:
            raise SuiteError(f"miss_policy is {self.miss_policy!r}; choose one of {', '.join(_POLICIES)}")
        local = self.local
        if local is not None and not (isinstance(local, Mapping) and all(map(callable, local.values()))):
            raise SuiteError('local must map tool names to functions, like {"calculate": calculate}')


class ToolRequest(Struct):
    """A call as the agent made it. `call` is its entry in the log, already matched against the recordings."""

    name: str
    arguments: Arguments
    call: Call
    rules: ToolRules
    tool: LiveTool | None
    run: Callable[[], Any] | None
    """Runs the real tool, if the call came through one."""


Answer = Observation | Callable[[], Any]
AnswerSource = Callable[[ToolRequest], Answer | None]


class SandboxTools(Protocol):
    """The tools of an open sandbox, which come first in the chain."""

    @property
    def names(self) -> Collection[str]: ...

    def answer(self, request: ToolRequest) -> Answer | None: ...

    def as_recorded(self, arguments: Arguments) -> Arguments:
        """With each id that the sandbox generated spelled as in the recording."""


def answer_sources(
    world: RecordedWorld,
    options: StubOptions,
    may_pass_through: Callable[[Call], bool],
    may_run_live: Callable[[Call], bool],
) -> list[AnswerSource]:
    sources: list[AnswerSource] = [_fixed_or_recorded]
    if world.has_live:
        sources.append(partial(_live, world, may_run_live))
    if options.local:
        sources.insert(0, partial(_local, options.local))
    if options.miss_policy == "reuse":
        sources.append(partial(_most_similar, world))
    if options.fallback is not None:
        sources.append(partial(_fallback, options.fallback))
    if options.miss_policy == "passthrough":
        sources.append(partial(_passed_through, world, may_pass_through))
    return sources


def _local(functions: Local, request: ToolRequest) -> Answer | None:
    if (function := functions.get(request.name)) is None:
        return None
    request.call.served, tool = "local", request.tool
    # The tool itself is run its framework's way, which builds typed arguments and adds the context.
    own = tool and tool.function and inspect.unwrap(tool.function) == inspect.unwrap(function)
    return request.run if own and request.run else partial(function, **request.arguments)


def _fixed_or_recorded(request: ToolRequest) -> Answer | None:
    call, fixed = request.call, request.rules.fixed
    if fixed:
        call.served, call.failed = "fixed", fixed.error is not None or request.rules.is_error(fixed.output)
        return fixed
    if call.source is None:
        return None
    call.served = "recording"
    return call.source.observation


def _most_similar(world: RecordedWorld, request: ToolRequest) -> Answer | None:
    """The latest of the nearest calls."""
    answered = [each for each in reversed(world.calls_of(request.call.name)) if each.observation.captured]
    if (similar := nearest(request.call, answered)) is None:
        return None
    request.call.answered_by = "reuse"
    return similar.observation


def _fallback(fallback: Fallback, request: ToolRequest) -> Answer:
    request.call.answered_by = "fallback"
    return partial(fallback, request.name, dict(request.arguments))


def _live(world: RecordedWorld, allowed: Callable[[Call], bool], request: ToolRequest) -> Answer | None:
    call = request.call
    if not request.rules.settings.live or call.miss is None:
        return None
    run = _confirmed_read(world, request)
    if isinstance(run, str):
        call.miss.not_live = run
    elif placeholder_kinds(call.arguments):
        call.miss.not_live = "its arguments hold a masked value, which the real tool would not know"
    elif allowed(call):
        call.served = "live"
        return run
    return None


def _passed_through(
    world: RecordedWorld, allowed: Callable[[Call], bool], request: ToolRequest
) -> Answer | None:
    run = _confirmed_read(world, request)
    if isinstance(run, str) or not allowed(request.call):
        return None
    request.call.answered_by = "the real tool"
    return run


def _confirmed_read(world: RecordedWorld, request: ToolRequest) -> Callable[[], Any] | str:
    """The real tool, if the user said that it only reads and nothing says otherwise. Or else, why not."""
    tool, run, settings = request.tool, request.run, request.rules.settings
    if run is None and (tool := real_tool(world.recording, request.name)) and tool.function:
        recorded = world.recording.tools.get(request.name)
        named_by_user = decorated_tools[request.name].get(None) is tool
        if recorded and not named_by_user and recorded.function not in (None, tool.info.function):
            return f"the name stands for {tool.info.function}, and the recording was of {recorded.function}"
        run = partial(tool.function, **request.arguments)
    declared = tool.info.writes if tool else None
    if declared or request.call.writes:
        return "it is a write"
    if declared is None and settings.writes is None:
        return "it is not a confirmed read; set writes = false for it"
    if declared is None and (settings.writes or settings.guessed):
        return "that it only reads is a guess; delete its guessed line to confirm it"
    return run or "its real function is unknown; decorate it with @relive.tool"
