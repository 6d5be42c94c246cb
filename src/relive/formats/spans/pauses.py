"""How frameworks show that a call waited for a person, and what the person decided."""

import re
from collections.abc import Iterator
from typing import Any

from relive.data.recording import APPROVAL_KEY, GENERATION, REJECTED, TOOL, Observation
from relive.formats.spans.events import kept_events
from relive.formats.spans.span import TRACE, Span
from relive.values.approvals import approvals_in
from relive.values.decoding import structured

PAUSED = "relive.paused"
"""In a step's metadata: it stopped its run to wait, which is no failure."""
RESUMED = "relive.resumed"
"""In the metadata of a resumed run's first step: the value that it was resumed with."""

PAUSING_ERRORS = ("GraphInterrupt", "NodeInterrupt", "ApprovalRequired", "CallDeferred")
# As a class's name, or as LangGraph prints them.
_PAUSE = re.compile(rf"[(\[]?Interrupt\(|^(\w+\.)*({'|'.join(PAUSING_ERRORS)})\b", re.MULTILINE)
_DEFERRAL = "pydantic_ai.tool.deferral.name"
_ADK_PAUSE = "This tool call requires confirmation"
# What Pydantic AI, OpenAI Agents, LangChain and Google's ADK tell the model in place of an answer.
_REFUSALS = (
    "The tool call was denied",
    "Tool execution was not approved",
    "User rejected the tool call",
    "This tool call is rejected",
)
_OPENAI_REFUSAL = "was manually rejected by user"
_DECISION_EVENT, _DECISION = "pydantic_ai.approval.decision", "pydantic_ai.approval.approved"
_PRINTED_RESUME = re.compile(r"Command\(resume=(.*)\)", re.DOTALL)


def is_paused(step: Observation) -> bool:
    """The step stopped its run, to go on when someone has answered."""
    if _DEFERRAL in step.metadata or PAUSED in step.metadata:
        return True
    if (step.error or step.metadata) and any(map(_PAUSE.match, _signals(step))):
        return True
    return step.type == TOOL and _notice(step.output).startswith(_ADK_PAUSE)


def runs_elsewhere(step: Observation) -> bool:
    """It paused so that another program could make the call, and not for a decision."""
    return any("CallDeferred" in text for text in (str(step.metadata.get(_DEFERRAL)), *_signals(step)))


def _signals(step: Observation) -> Iterator[str]:
    """Tracers report a pause as a failure, as a status or as an exception that failed nothing."""
    texts = [step.error, step.raised and step.raised.type, step.metadata.get("statusMessage")]
    texts += [event.get("exception.type") for event in kept_events(step, "exception")]
    for text in texts:
        if type(text) is str:
            # JavaScript puts the class after the message.
            yield from text.split("\n\n", 2)[:2]


def is_refusal(call: Observation) -> bool:
    """Its answer is the framework's word that a person said no."""
    match call.output:
        # Vercel's answer could be any tool's, so it counts only for a call that has no span.
        case {"denied": True, **others} if others.keys() <= {"reason"} and call.start_time is None:
            return True
    if call.metadata.get(APPROVAL_KEY) == REJECTED:
        return True
    return _notice(call.output).startswith(_REFUSALS) or (
        call.error is not None and (call.error.startswith(_REFUSALS) or _OPENAI_REFUSAL in call.error)
    )


def _notice(answer: Any) -> str:
    text = answer.get("error") if type(answer) is dict else answer
    return text if type(text) is str else ""


def stated_decisions(steps: list[Observation]) -> dict[str, str]:
    """The decisions that the trace gives by call id."""
    return {
        str(event.get("gen_ai.tool.call.id")): decision
        for step in steps
        if step.metadata
        for event in kept_events(step, _DECISION_EVENT)
        for decision in approvals_in(event.get(_DECISION))
    }


def resumption(trace: list[Span]) -> Any:
    """The value that a LangGraph run was resumed with, if the trace begins with that."""
    known = {span.observation.id for span in trace}
    roots = [span.observation for span in trace if span.observation.parent_id not in known]
    given = [*(span.trace_input for span in trace), *(it.stored_input for it in roots if it.type != TOOL)]
    value = next((value for value in map(_resume_value, given) if value is not None), None)
    # A tracer may add the resumed run to the trace that paused.
    is_added = value is not None and sum(root.type != TRACE for root in roots) > 1
    return None if is_added and any(is_paused(span.observation) for span in trace) else value


def resumed_with(step: Observation) -> Any:
    """The same for a step of a turn. None unless a run was resumed there."""
    if RESUMED in step.metadata:
        return step.metadata[RESUMED]
    return None if step.type in (TOOL, GENERATION) else _resume_value(step.stored_input)


def _resume_value(given: Any) -> Any:
    """What `Command(resume=...)` holds."""
    if type(given) is dict and given.keys() == {"input"}:
        given = given["input"]
    if type(given) is str and (printed := _PRINTED_RESUME.fullmatch(given)):
        return structured(printed[1].strip("'"))
    is_command = type(given) is dict and given.keys() <= {"resume", "graph", "update", "goto", "lg_name"}
    return given.get("resume") if is_command else None
