"""Where the answer to a tool call comes from. The first source that takes a call answers it.

A source runs under the stubs' lock, so it only chooses: a recorded answer to deliver, or a function to run.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, Literal, Protocol, get_args

from msgspec import Struct

from relive.capture.framework_tools import as_function, is_tool
from relive.capture.hosts import read_hosts
from relive.capture.live_tool import LiveTool, named_tools
from relive.data.calls import Arguments, Call, RecordedCall
from relive.data.errors import SuiteError
from relive.data.recording import Observation
from relive.redaction.bindings import placeholder_kinds
from relive.stubs.tools.answers import real_tool
from relive.stubs.tools.recorded import RecordedWorld
from relive.stubs.tools.rules import ToolRules
from relive.stubs.tools.state import WorldState
from relive.stubs.tools.touching import Values, has_number, mentions
from relive.values.failures import looks_failed
from relive.values.paths import field_of, leaves, parse, spell, without
from relive.verdict.nearest import nearest
from relive.verdict.wording import setting_fix

MissPolicy = Literal["error", "reuse", "passthrough"]
Local = Mapping[str, Any]
"""Functions, or the tool objects of a framework."""
Fallback = Callable[[str, dict[str, Any]], Any]

_POLICIES = get_args(MissPolicy)


class StubOptions(Struct):
    """The user's say in a replay: what runs for real, and what a miss gets."""

    miss_policy: MissPolicy = "error"
    local: Local | None = None
    fallback: Fallback | None = None
    model: str = "live"
    allow_hosts: Collection[str] = ()

    def __post_init__(self) -> None:
        self.allow_hosts = read_hosts(self.allow_hosts)
        if self.model not in ("live", "recorded"):
            raise SuiteError(f"model is {self.model!r}; choose live or recorded")
        if self.miss_policy not in _POLICIES:
            raise SuiteError(f"miss_policy is {self.miss_policy!r}; choose one of {', '.join(_POLICIES)}")
        local = self.local
        if local is not None and not (isinstance(local, Mapping) and all(map(is_tool, local.values()))):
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


class SandboxTools(Protocol):
    """The tools of an open sandbox, which are asked before any other source."""

    @property
    def names(self) -> Collection[str]: ...

    def answer(self, request: ToolRequest) -> Answer | None: ...

    def as_recorded(self, arguments: Arguments) -> Arguments:
        """With each id that the sandbox generated spelled as in the recording."""


def choose_answer(request: ToolRequest, state: WorldState, options: StubOptions) -> Answer | None:
    """It also notes the choice on the call: in `served`, or in `answered_by` if it stays a miss."""
    call, world, fixed = request.call, state.world, request.rules.fixed
    if options.local and request.name in options.local:
        call.served = "local"
        return _local(as_function(options.local[request.name]), request)
    if fixed:
        call.served, call.failed = "fixed", fixed.error is not None or request.rules.is_error(fixed.output)
        return fixed
    if call.source:
        call.served = "recording"
        return call.source.observation
    run, is_live = None, request.rules.settings.live
    if call.miss and (is_live or options.miss_policy == "passthrough"):
        real = confirmed_read(world, request)
        if not isinstance(real, str):
            run, call.miss.not_live = real, why_untrue(call, state)
        elif is_live:
            call.miss.not_live = real
        if run and is_live and not call.miss.not_live:
            call.served = "live"
            return run
    if options.miss_policy == "reuse" and (similar := _most_similar(world, call)):
        call.answered_by = "reuse"
        return similar.observation
    if options.fallback is not None:
        call.answered_by = "fallback"
        return partial(options.fallback, request.name, dict(request.arguments))
    if run and not why_withheld(call, state):
        call.answered_by = "the real tool"
        return run
    return None


def why_withheld(read: Call, state: WorldState) -> str | None:
    """Why the agent may not have the real tool's answer to a read.

    After an unrelated write it may have that of a `live` read, so that it goes on and its violations show.
    The call is a miss all the same.
    """
    is_live_miss = read.served == "miss" and state.world.rules(read.name).settings.live
    return why_untrue(read, state, strict=False if is_live_miss else None)


def why_untrue(read: Call, state: WorldState, *, strict: bool | None = None) -> str | None:
    """Why the real tool's answer to a read would not be true of this replay."""
    if placeholder_kinds(read.arguments):
        return "its arguments hold a masked value, which the real tool would not know"
    stubbed = (each for each in state.writes_before(read, strict=strict) if not each.ran_locally)
    if (write := next(stubbed, None)) is None:
        return None
    reason = f"the stubbed write {write.name} may have changed its answer"
    exempt = state.world.rules(read.name).settings.unchanged_by
    if not state.world.strict or strict is False or write.name in exempt:
        return reason
    return f"{reason} (if it cannot, set {setting_fix(read.name, {'unchanged_by': [*exempt, write.name]})})"


def plainly_writes(call: Call, rules: ToolRules) -> str | None:
    """Why a call may not run although its tool is taken for a read."""
    from relive.values.statements.recognising import plain_write

    arguments, judged = {**(call.defaults or {}), **(call.arguments or {})}, rules.settings.statement
    if not (found := plain_write(without(arguments, parse(judged)) if judged else arguments)):
        return None
    path, language = spell(field_of(found[0])), found[1]
    reason = f"{path} holds {'SQL' if language == 'sql' else 'a command'} that may write"
    return (
        reason
        if judged
        else f"{reason} (if the tool runs it, set {setting_fix(call.name, {language: path})})"
    )


def acknowledgement(request: ToolRequest) -> Observation | None:
    """The answer to a write that is out of turn, if it says no more than that the write was made.

    It lets an agent that dropped a write go on to the end, so that the verdict can hold it to that write.
    """
    call = request.call
    owed = call.miss.out_of_turn if call.miss else None
    if owed is None or not owed.observation.captured or looks_failed(answer := owed.observation.output):
        return None
    new = mentions(answer) - mentions(call.arguments)
    has_list = any(
        int in map(type, path) and mentions(each) & new for path, each in leaves(answer, opening=True)
    )
    if has_number(new) or has_list or new & Values(request.rules, owed.fields, None).own:
        return None
    call.answered_by = "its acknowledgement"
    return owed.observation


def _local(function: Callable[..., Any], request: ToolRequest) -> Answer:
    tool = request.tool
    # The tool itself is run its framework's way, which builds typed arguments and adds the context.
    own = tool and tool.function and inspect.unwrap(tool.function) == inspect.unwrap(function)
    return request.run if own and request.run else partial(function, **request.arguments)


def _most_similar(world: RecordedWorld, call: Call) -> RecordedCall | None:
    """The latest of the nearest calls."""
    return nearest(call, [each for each in reversed(world.calls_of(call.name)) if each.observation.captured])


def confirmed_read(world: RecordedWorld, request: ToolRequest) -> Callable[[], Any] | str:
    """The real tool, if the user said that it only reads and nothing says otherwise. Or else, why not."""
    tool, run, settings = request.tool, request.run, request.rules.settings
    if run is None and (tool := real_tool(world.recording, request.name)) and tool.function:
        recorded = world.recording.tools.get(request.name)
        named_by_user = named_tools.get(request.name) is tool
        if recorded and not named_by_user and recorded.function not in (None, tool.info.function):
            return f"the name stands for {tool.info.function}, and the recording was of {recorded.function}"
        run = partial(tool.function, **request.arguments)
    declared = tool.info.writes if tool else None
    if request.call.writes or (declared and not settings.statement):
        return "it is a write"
    if reason := plainly_writes(request.call, request.rules):
        return reason
    if declared is None and request.call.writes is None:
        return "it is not a confirmed read; set writes = false for it"
    # To set `live` beside `sql` or `shell` is to confirm them.
    if declared is not False and settings.guessed and not (settings.statement and settings.live):
        return "that it only reads is a guess; delete its guessed line to confirm it"
    return run or "its real function is unknown; decorate it with @relive.tool"
