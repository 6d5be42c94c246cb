"""With only the model's client traced, each step of an agent's loop is a trace with no session."""

from collections import defaultdict
from collections.abc import Set

from relive.formats.spans.requests import newest_first, requests_in
from relive.formats.spans.span import Span
from relive.model.history import Message
from relive.model.messages import text_of
from relive.model.recording import GENERATION


class Loops:
    """Links a model call to the one whose tool call it answers."""

    def __init__(self) -> None:
        self._askers: dict[tuple[str, int], set[str]] = defaultdict(set)
        self._answerers: dict[tuple[str, int], set[str]] = defaultdict(set)

    def note(self, span: Span) -> None:
        call = span.observation
        if call.type != GENERATION or call.parent_id or span.position is not None:
            return
        last: Message = next(newest_first(call), {})
        # Some models number their calls, so an id counts only with the user's words.
        said = hash(next((text_of(each) for each in newest_first(call) if each["role"] == "user"), None))
        if last.get("role") == "tool" and type(call_id := last.get("tool_call_id")) is str:
            self._answerers[call_id, said].add(span.trace_id)
        for request in requests_in(call.output, call):
            if request.id:
                self._askers[request.id, said].add(span.trace_id)

    def first_traces(self, free: Set[str]) -> dict[str, str]:
        """The trace that began its loop, for each of the `free` traces that is surely in one."""
        following: dict[str, str] = {}
        for key, answerers in self._answerers.items():
            askers = self._askers.get(key, set())
            if len(askers) == len(answerers) == 1 and askers | answerers <= free:
                following[min(askers)] = min(answerers)
        firsts: dict[str, str] = {}
        for first in sorted(following.keys() - following.values()):
            trace_id: str | None = first
            while trace_id and trace_id not in firsts:
                firsts[trace_id], trace_id = first, following.get(trace_id)
        return firsts
