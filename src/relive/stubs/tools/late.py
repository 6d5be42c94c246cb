"""What the agent did, or may still do, after its last reply."""

from collections.abc import Iterator

from relive.data.calls import Call
from relive.data.findings import Finding
from relive.data.recording import RecordingData

_FIX = "finish or cancel it before replying"


def late_findings(calls: list[Call], may_write: list[str], recording: RecordingData) -> Iterator[Finding]:
    for call in calls:
        if not _was_late_when_recorded(call, recording):
            message = f"{call.name} was called after the agent had replied"
            yield Finding("drift", "late_call", message, tool=call.name, fix=_FIX, cause=message)
    for name in may_write:
        message = f"the agent left a thread, task or timer running that may still call {name}"
        yield Finding("drift", "left_running", message, fix=_FIX, cause=message)


def _was_late_when_recorded(call: Call, recording: RecordingData) -> bool:
    if call.source is None or call.borrowed_from:
        return False
    replied, answered = recording.traces[call.source.turn].end_time, call.source.observation.end_time
    return bool(replied and answered and replied < answered)
