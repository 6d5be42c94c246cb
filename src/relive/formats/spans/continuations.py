"""Which traces carry on the turn before them.

A run that paused goes on in a new trace. With no span around the agent's loop, so does each of its steps.
"""

from collections.abc import Hashable

from relive.data.history import Message
from relive.data.recording import GENERATION, TOOL, Observation
from relive.formats.spans.guardrails import screening
from relive.formats.spans.pauses import is_paused, resumption
from relive.formats.spans.requests import Request, last_message, requests_in
from relive.formats.spans.span import TRACE, Span
from relive.formats.spans.tools import marks, request_signature

Trace = list[Span]


def group_into_turns(traces: list[Trace]) -> list[list[Trace]]:
    """`traces` are one session's, in time order."""
    turns: list[list[Trace]] = []
    left = _Unfinished()
    for trace in traces:
        # Nothing is inferred from the spans that Relive wrote.
        steps = [span.observation for span in trace if span.position is None]
        steps = sorted((step for step in steps if step.type != TRACE), key=lambda it: it.start_time or "~")
        screens = screening(steps)
        steps = [step for step in steps if step.type != GENERATION or step.id not in screens]
        if steps and left.is_taken_up_by(trace, steps):
            turns[-1].append(trace)
        else:
            turns.append([trace])
            left = _Unfinished()
        left.follow(steps)
    return turns


class _Unfinished:
    """What the traces of a turn have left open so far."""

    def __init__(self) -> None:
        self._asked: list[Request] = []
        self._unanswered: list[Observation] = []
        self._answered: list[Observation] = []
        self._is_paused = False
        self._is_bare = False

    def follow(self, steps: list[Observation]) -> None:
        self._is_paused, self._unanswered = False, []
        for step in steps:
            if step.type == GENERATION:
                self._asked, self._answered = requests_in(step.output, step), []
                self._unanswered = [call for call in self._unanswered if is_paused(call)]
                self._is_bare = _bare_step(steps) is step
                continue
            paused = is_paused(step)
            self._is_paused |= paused
            if step.type == TOOL:
                is_open = paused or (self._asked and not step.captured)
                (self._unanswered if is_open else self._answered).append(step)

    def is_taken_up_by(self, trace: Trace, steps: list[Observation]) -> bool:
        if not (self._asked or self._is_paused):
            return False
        generation = next((step for step in steps if step.type == GENERATION), None)
        last = last_message(generation) if generation else {}
        if last.get("role") == "tool" and self._was_asked(last):
            return True
        if self._is_paused and (value := resumption(trace)) is not None:
            # Text that answers a question of the graph's own is the user's next message.
            return bool(self._asked or self._unanswered) or type(value) is not str
        first = next((step for step in steps if step.type in (TOOL, GENERATION)), None)
        if first is None or first.type != TOOL or last.get("role") == "user":
            return False
        return (self._is_bare and first is _bare_step(steps)) or not self._open().isdisjoint(marks(first))

    def _was_asked(self, answer: Message) -> bool:
        call_id = answer.get("tool_call_id")
        return any(not (call_id and request.id) or request.id == call_id for request in self._asked)

    def _open(self) -> set[Hashable]:
        found = {mark for call in self._unanswered for mark in marks(call)}
        answered = {mark for call in self._answered for mark in marks(call)}
        for request in self._asked:
            own = {(request.name, request.id or ""), request_signature(request.name, request.arguments)}
            found |= own if own.isdisjoint(answered) else set()
        return found


def _bare_step(steps: list[Observation]) -> Observation | None:
    """The one step that the whole trace stands for."""
    known = {step.id for step in steps}
    roots = [step for step in steps if step.parent_id not in known]
    return roots[0] if len(roots) == 1 else None
