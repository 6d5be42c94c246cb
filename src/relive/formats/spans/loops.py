"""Traces with no session that belong together: the steps of a loop, or a pause and its resumption."""

from collections.abc import Set

from relive.data.recording import GENERATION
from relive.formats.spans.requests import last_message, last_said, newest_first, requests_in
from relive.formats.spans.span import Span

_SEVERAL = ""


class Loops:
    """Links a model call to the one whose tool call it answers."""

    def __init__(self) -> None:
        # The trace that made, and that answered, each call. A large file has many, so keys are hashes.
        self._askers: dict[int, str] = {}
        self._answerers: dict[int, str] = {}

    def note(self, span: Span) -> None:
        call = span.observation
        if call.type != GENERATION or span.position is not None:
            return
        last = last_message(call)
        # Some models number their calls, so an id counts only with the user's words.
        said = last_said(newest_first(call))
        if last.get("role") == "tool" and type(call_id := last.get("tool_call_id")) is str:
            _claim(self._answerers, hash((call_id, said)), span.trace_id)
        for request in requests_in(call.output, call):
            if request.id:
                _claim(self._askers, hash((request.id, said)), span.trace_id)

    def first_traces(self, free: Set[str]) -> dict[str, str]:
        """The trace that began its loop, for each of the `free` traces that is surely in one."""
        following = {
            self._askers[key]: answerer
            for key, answerer in self._answerers.items()
            if answerer in free and self._askers.get(key) in free and self._askers[key] != answerer
        }
        firsts: dict[str, str] = {}
        for first in sorted(following.keys() - following.values()):
            trace_id: str | None = first
            while trace_id and trace_id not in firsts:
                firsts[trace_id], trace_id = first, following.get(trace_id)
        return firsts


def _claim(traces: dict[int, str], key: int, trace_id: str) -> None:
    if traces.setdefault(key, trace_id) != trace_id:
        traces[key] = _SEVERAL
