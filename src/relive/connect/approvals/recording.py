"""Writing pauses and decisions into the session that is being recorded."""

from typing import Any

from msgspec import structs

from relive.capture.live_tool import decorated_tools
from relive.capture.scope import current
from relive.connect.approvals.pause import EVENT, Pause
from relive.connect.attached_run import observed, running_replay
from relive.data.recording import APPROVAL_KEY, APPROVED, PAUSE_KEY, REJECTED, TOOL, Observation
from relive.values.plain import freeze

_NO_REASON = "a person rejected the call"


def observe(type: str, pause: Pause, call_id: str | None) -> Observation | None:
    return observed(type, pause.name, call_id=call_id, input=freeze(pause.arguments))


def stand_in(name: str, arguments: dict[str, Any], call_id: str | None) -> Observation | None:
    """The call that a recorder would begin, in a replay that has none. It may turn out to be a pause."""
    if current.get().recorder is not None or running_replay() is None:
        return None
    return Observation("", TOOL, name, call_id=call_id, input=freeze(arguments))


def kept(observation: Observation | None) -> Observation | None:
    """Hand a call to the replay. It may still be filled in."""
    if observation and (replay := running_replay()):
        replay.keep(observation)
    return observation


def save(pause: Pause) -> None:
    if pause.observation is not None:
        decisions = [structs.asdict(each) for each in pause.asked.decisions]
        pause.observation.metadata[PAUSE_KEY] = structs.asdict(pause.asked) | {"decisions": decisions}


def unmake_call(call: Observation) -> None:
    """A tool that paused runs again when it is resumed, and only that is its call."""
    call.type, call.level, call.error, call.raised = EVENT, "DEFAULT", None, None


def mark_call(call: Observation, approved: bool) -> None:
    call.metadata[APPROVAL_KEY] = APPROVED if approved else REJECTED
    if not approved and call.output is not None:
        call.level, call.error = "WARNING", call.output if isinstance(call.output, str) else _NO_REASON


def rejected_call(pause: Pause, call_id: str) -> Observation | None:
    """The call that never ran. What the model is told of it comes later."""
    scope, declared = current.get(), list(decorated_tools.get(pause.name, {}).values())
    capture = None
    if scope.recorder is not None and len(declared) == 1:
        # This way the recording learns whether the tool writes.
        capture = scope.recorder.tool_call(scope, declared[0], pause.arguments, call_id)
    if call := kept(capture.observation) if capture else observe(TOOL, pause, call_id):
        call.captured, call.end_time = True, call.start_time
        call.output = _NO_REASON
        mark_call(call, approved=False)
    return call
