"""Steps that are traced or logged as tool calls, though the framework makes them itself, also in a replay."""

import re

from relive.data.marks import Mark, mark_of
from relive.data.recording import TOOL, Observation
from relive.values.decoding import json_text
from relive.values.names import name_words

_HANDOFF_SPAN = "handoff to "
# The control tools of Google's ADK and of Strands, each with the parameters that it may have. A tool of the
# same name with others is the user's own.
_CONTROL_TOOLS = {
    "transfer_to_agent": {"agent_name", "transfer_reason"},
    "handoff_to_agent": {"agent_name", "message", "context"},
    "exit_loop": set(),
}
_ADK_STEPS = ("adk_request_confirmation", "adk_request_credential", "adk_request_input", "set_model_response")
_ADK_ENDINGS = ("exit_loop", "finish_task")
ADK_OWN_CALLS = ("transfer_to_agent", *_ADK_STEPS, *_ADK_ENDINGS)
"""ADK's model asks for these as tools, but they only direct the run."""
_TRANSFER = re.compile(r"transfer_(?:back_)?to_(.+)")
# The answers of hand-offs in OpenAI Agents, AutoGen and LangGraph. The last is a command to the outer graph.
_ANSWER = re.compile(r'\{"assistant": ?"[^"]*"\}$|Transferred to \S+, adopting the role|.{0,30}__parent__')
_CONFIRMED = re.compile(r"^Successfully transferred (?:back )?to (.+)")


def retype_handoffs(steps: list[Observation]) -> None:
    """A hand-off stays in the turn as a plain span, so it is no write and no replay owes it."""
    spans = [step for step in steps if step.type == TOOL and step.name.startswith(_HANDOFF_SPAN)]
    targets = [span.name.removeprefix(_HANDOFF_SPAN) for span in spans]
    agents = [step.name.removeprefix("invoke_agent ") for step in steps if step.type == "AGENT"]
    for step in steps:
        if step.type == TOOL and _is_handoff(step, targets, agents):
            step.type, step.captured = "SPAN", True
            if not step.name.startswith(_HANDOFF_SPAN):
                _mark_own_step(step)
        elif spans and step.type == TOOL and _ANSWER.match(json_text(step.output)):
            # It has a name of the user's own.
            _mark_own_step(step)
    for span, target in () if any(map(mark_of, steps)) else zip(spans, targets, strict=True):
        # The name that the OpenAI Agents SDK gives the call.
        span.metadata |= Mark("hand-off", "transfer_to_" + re.sub(r"\W", "_", target).lower()).stored()


def _mark_own_step(call: Observation) -> None:
    """For a call that the framework answers itself."""
    if call.name == "set_model_response":
        call.metadata |= Mark("output", call.name).stored()
    elif call.name not in (*_ADK_STEPS, *_ADK_ENDINGS):
        call.metadata |= Mark("hand-off", call.name).stored()


def mark_logged_handoffs(steps: list[Observation]) -> None:
    """A chat log's stays a tool call, since the log may not show that another agent took over."""
    for step in steps:
        if step.type == "SPAN" or (step.type == TOOL and _is_handoff(step, [], [])):
            _mark_own_step(step)


def _is_handoff(call: Observation, targets: list[str], agents: list[str]) -> bool:
    if (
        call.name.startswith(_HANDOFF_SPAN)
        or call.name in _ADK_STEPS
        or "__handoff_destination" in call.metadata
    ):
        return True
    if call.name in _CONTROL_TOOLS:
        if call.input is None:
            return any(key.startswith("gcp.vertex.agent.") for key in call.metadata)
        parameters = _CONTROL_TOOLS[call.name]
        return call.input.keys() <= parameters and ("agent_name" in call.input or not parameters)
    # A name alone proves nothing: transfer_to_savings moves money.
    if not (transfer := _TRANSFER.fullmatch(call.name)):
        return False
    answer = json_text(call.output)
    if call.input == {}:
        targets = [*targets, *agents, *_CONFIRMED.findall(answer)]
    return bool(_ANSWER.match(answer)) or _letters(transfer[1]) in map(_letters, targets)


def _letters(name: str) -> str:
    return "".join(name_words(name))
