"""A call that paused for a person and its resumption are one call, with the person's decision."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable

from relive.data.recording import APPROVAL_KEY, APPROVED, GENERATION, REJECTED, TOOL, Observation
from relive.formats.spans.pauses import (
    PAUSED,
    is_paused,
    is_refusal,
    resumed_with,
    runs_elsewhere,
    stated_decisions,
)
from relive.formats.spans.requests import requests_in
from relive.formats.spans.tools import marks, request_signature, signature
from relive.values.approvals import approvals_in
from relive.values.decoding import json_text

RAN_THOUGH_REJECTED = "relive.ran"
"""In a call's metadata: the tool's own code asked and was told no, so no trace shows what it then did."""

_Waiting = dict[Hashable, deque[Observation]]


def join_paused(steps: list[Observation]) -> None:
    """Of a call's spans, only the one that resumed it stays a tool call."""
    # Calls with no answer, under each of their marks. Those that surely paused wait through model calls.
    paused: _Waiting = defaultdict(deque)
    unanswered: _Waiting = defaultdict(deque)
    generation: Observation | None = None
    asked: Counter[Hashable] | None = None
    for step in steps:
        if step.type == GENERATION:
            generation, asked = step, None
            unanswered.clear()
        elif is_paused(step):
            _clear(step)
        if step.type != TOOL:
            continue
        if paused or unanswered:
            asked = _asked_by(generation) if asked is None else asked
            for mark in marks(step):
                if earlier := _take(paused, mark, step, asked) or _take(unanswered, mark, step, asked):
                    _take_over(step, earlier)
                    break
        if not step.captured and (generation or PAUSED in step.metadata):
            for mark in marks(step):
                (paused if PAUSED in step.metadata else unanswered)[mark].append(step)


def _asked_by(generation: Observation | None) -> Counter[Hashable]:
    requests = requests_in(generation.output, generation) if generation else []
    return Counter(request_signature(each.name, each.arguments) for each in requests)


def _take(
    waiting: _Waiting, mark: Hashable, call: Observation, asked: Counter[Hashable]
) -> Observation | None:
    """The oldest of the calls that wait under a mark, if `call` resumes it."""
    queue = waiting.get(mark)
    while queue and queue[0].type != TOOL:
        queue.popleft()
    return queue.popleft() if queue and _resumes(call, queue[0], asked) else None


def _clear(step: Observation) -> None:
    if step.error is not None:
        step.metadata.setdefault("statusMessage", step.raised.type if step.raised else step.error)
    step.metadata[PAUSED] = True
    step.level, step.error, step.raised = "DEFAULT", None, None
    if step.type == TOOL:
        step.output, step.captured = None, False


def _resumes(call: Observation, earlier: Observation, asked: Counter[Hashable]) -> bool:
    if call.name != earlier.name or (call.start_time or "~") < (earlier.end_time or ""):
        return False
    surely_paused = PAUSED in earlier.metadata
    if call.call_id and earlier.call_id:
        # Some models give all the calls of one reply the same id.
        return call.call_id == earlier.call_id and (surely_paused or signature(call) == signature(earlier))
    own = signature(call)
    return own == signature(earlier) and (surely_paused or (asked[own] == 1 and call.captured))


def _take_over(call: Observation, earlier: Observation) -> None:
    call.call_id = call.call_id or earlier.call_id
    call.input = earlier.input if call.input is None else call.input
    if PAUSED not in call.metadata and (PAUSED in earlier.metadata or call.captured):
        call.metadata[APPROVAL_KEY] = APPROVED
    earlier.type, earlier.captured = "SPAN", True


def decide(steps: list[Observation]) -> None:
    """Give each call its decision. It needs the calls' answers, so it comes after they are paired."""
    stated = stated_decisions(steps)
    resumed: set[str] = set()
    untraced: list[Observation] = []
    for step in steps:
        if (value := resumed_with(step)) is not None:
            resumed = approvals_in(value)
            # These have an answer and no span of their own, so the resumed run did not make them.
            for call in untraced if REJECTED in resumed else ():
                _reject(call)
        if step.type == GENERATION:
            untraced, resumed = [], set()
        elif step.type != TOOL:
            continue
        elif (decision := _decision(step, stated, resumed)) == REJECTED:
            _reject(step)
        elif decision:
            step.metadata[APPROVAL_KEY] = decision
        elif step.start_time is None and step.captured:
            untraced.append(step)


def _decision(call: Observation, stated: dict[str, str], resumed: set[str]) -> str | None:
    ran_again = call.metadata.get(APPROVAL_KEY) == APPROVED
    if is_refusal(call) or (ran_again and resumed == {REJECTED}):
        return REJECTED
    if call.call_id in stated:
        return stated[call.call_id]
    # It never ran again, and yet the model was given an answer.
    if PAUSED in call.metadata and call.captured and not runs_elsewhere(call):
        return REJECTED
    return APPROVED if ran_again or APPROVED in resumed else None


def _reject(call: Observation) -> None:
    shown = call.output if call.output is not None else call.error
    if call.metadata.get(APPROVAL_KEY) == APPROVED and not is_refusal(call):
        call.metadata[RAN_THOUGH_REJECTED] = True
    call.metadata[APPROVAL_KEY] = REJECTED
    call.level, call.raised, call.captured = "WARNING", None, True
    call.output = "The call was rejected." if shown is None else shown
    call.error = json_text(call.output)
