"""Tool calls from Prompty's events, up to six of which tell of the same call."""

from typing import Any

from msgspec import Struct

from relive.data.recording import TOOL, Observation
from relive.formats.json_text import read_arguments
from relive.formats.prompty_events.fields import table
from relive.values.decoding import label

_REQUESTS = ("tool_call_start", "permission_requested", "tool_execution_start")
_RESULTS = ("tool_execution_complete", "tool_result", "tool_call_complete")


class _Call(Struct, eq=False):
    observation: Observation
    marks: dict[str, str]
    """Its name and ids, as far as its events gave them."""
    seen: set[str] = set()
    ambiguous: bool = False

    def fits(self, marks: dict[str, str]) -> bool:
        return all(self.marks.get(key, mark) == mark for key, mark in marks.items())


class CallLog:
    """Adds each call to `observations` at its first event."""

    def __init__(self, observations: list[Observation]) -> None:
        self._observations = observations
        self._calls: list[_Call] = []
        self._open: list[_Call] = []

    def read(self, kind: str, payload: dict[str, Any], moment: str | None, parent_id: str | None) -> None:
        if kind == "permission_requested":
            payload = table(payload.get("details"))
        given = {
            "name": payload.get("toolName", payload.get("name")),
            "call": payload.get("toolCallId", payload.get("id")),
            "request": payload.get("requestId"),
        }
        marks = {key: mark for key, value in given.items() if (mark := label(value))}
        if kind in _REQUESTS and "name" in marks:
            arguments = read_arguments({} if payload.get("arguments") is None else payload["arguments"])
            call = self._requested(kind, marks, arguments, parent_id) or self._add(marks, moment, parent_id)
            call.observation.input = arguments
        elif kind in _RESULTS and marks:
            call = self._answered(kind, marks) or self._add(marks, moment, parent_id)
            if call in self._open:
                self._open.remove(call)
                call.observation.end_time = moment
            _note_result(call.observation, payload)
        else:
            return
        call.marks |= marks
        call.seen.add(kind)

    def _requested(
        self, kind: str, marks: dict[str, str], arguments: Any, parent_id: str | None
    ) -> _Call | None:
        # A call that an earlier reply left open will not be answered once its id is used again.
        self._open = [c for c in self._open if c.observation.parent_id == parent_id or not c.fits(marks)]
        fitting = [call for call in self._open if kind not in call.seen and call.fits(marks)]
        return min(fitting, key=lambda call: call.observation.input != arguments, default=None)

    def _answered(self, kind: str, marks: dict[str, str]) -> _Call | None:
        waiting = [call for call in self._open if call.fits(marks)]
        if not waiting:
            return next((c for c in reversed(self._calls) if kind not in c.seen and c.fits(marks)), None)
        if any(call.observation.input != waiting[0].observation.input for call in waiting):
            for call in waiting:
                call.ambiguous = True
        return waiting[0]

    def _add(self, marks: dict[str, str], moment: str | None, parent_id: str | None) -> _Call:
        observation = Observation(
            f"c{len(self._observations) + 1}", TOOL, parent_id=parent_id, captured=False, start_time=moment
        )
        call = _Call(observation, marks)
        self._observations.append(observation)
        self._calls.append(call)
        self._open.append(call)
        return call

    def finish(self) -> list[str]:
        """Complete the observations, and say which of them cannot answer a call."""
        warnings = []
        for call in self._calls:
            observation = call.observation
            observation.name, observation.call_id = call.marks.get("name", ""), call.marks.get("call")
            if call.ambiguous:
                observation.output, observation.captured = None, False
                lack = "overlaps another call, and no id tells their results apart"
            elif observation.input is None:
                lack = "has no arguments"
            elif not observation.captured:
                lack = "has no result"
            else:
                continue
            warnings.append(f"{observation.name or 'a tool call'} {lack}; its stub is a miss")
        return warnings


def _note_result(call: Observation, payload: dict[str, Any]) -> None:
    result, failed = payload.get("result"), payload.get("success") is False
    kind, message = label(payload.get("errorKind")), label(table(result).get("message"))
    if "toolName" not in payload and (words := _words(result)) is not None:
        failed = failed or table(result).get("status", "success") != "success"
        result = words
    if not call.captured:
        # Prompty leaves out a result that is None.
        call.output, call.captured = result, "result" in payload or "success" in payload
    if failed and call.error is None:
        call.level, call.error = "ERROR", kind or message or "the tool failed"
        if kind == "exception" and message:
            call.error, call.output = message, None


def _words(result: Any) -> str | None:
    """The text in Prompty's `ToolResult`, if that is all it holds."""
    parts = table(result).get("parts")
    if isinstance(parts, list) and parts and all(table(part).get("kind") == "text" for part in parts):
        return "".join(str(part.get("value", "")) for part in parts)
    return None
