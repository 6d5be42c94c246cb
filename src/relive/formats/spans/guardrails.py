"""What a guardrail's span says of it: its name, what it screens, and whether it tripped."""

import re

from relive.data.marks import Mark, Stage, mark_of
from relive.data.recording import GENERATION, TOOL, Observation
from relive.values.decoding import from_json_text, label

GUARDRAIL = "GUARDRAIL"
# The OpenAI Agents SDK names a tool's guardrail so, and reports a trip as the error of a span around it.
_OF_A_TOOL = re.compile(r"Tool (?:input|output) \((.+)\)")
_TRIPWIRE = "Guardrail tripwire triggered"
# No convention says how other tracers give the result.
_TRIPPED = ("triggered", "tripwire_triggered", "tripped", "blocked", "flagged")
_PASSED = ("passed", "allowed", "valid", "validation_passed")


def mark_guardrails(steps: list[Observation]) -> None:
    guardrails = [each for each in steps if each.type == GUARDRAIL]
    by_id = {each.id: each for each in steps} if guardrails else {}
    for step in guardrails:
        around = _ancestors(step, by_id)
        of_a_tool = _OF_A_TOOL.fullmatch(step.name)
        name = of_a_tool[1] if of_a_tool else label(step.metadata.get("name")) or step.name
        mark = Mark("guardrail", name, _stated_result(step))
        is_named = any(
            _TRIPWIRE in (each.error or "") and repr(name) in (each.error or "") for each in around
        )
        if of_a_tool:
            mark.stage, mark.tool = "tool", next((each.name for each in around if each.type == TOOL), None)
        elif is_named or "triggered" in step.metadata or any(each.type == "AGENT" for each in around):
            mark.stage = _stage(step, steps, by_id)
            mark.tripped = is_named or mark.tripped
            # The SDK's span says nothing if all went well, and has no output.
            if mark.tripped is None and step.output is None and step.error is None:
                mark.tripped = False
        step.metadata |= mark.stored()


def _stated_result(step: Observation) -> bool | None:
    output = step.output
    said = {output.strip().lower(): True} if type(output) is str else output if type(output) is dict else {}
    for key, value in (step.metadata | said).items():
        word = str(key).rpartition(".")[2]
        if word in (*_TRIPPED, *_PASSED) and type(flag := from_json_text(value)) is bool:
            return flag == (word in _TRIPPED)
    return True if step.error is not None else None


def _stage(guardrail: Observation, steps: list[Observation], by_id: dict[str, Observation]) -> Stage:
    """One that screens the input begins before the agent's model has replied."""
    replies = (each for each in steps if each.type == GENERATION and not _is_screening(each, by_id))
    has_reply = any((each.end_time or "~") <= (guardrail.start_time or "") for each in replies)
    return "output" if has_reply else "input"


def spoken_by_agent(generations: list[Observation], steps: list[Observation]) -> list[Observation]:
    """The model calls whose words may be the reply: no guardrail's, and none if a guardrail ended the run."""
    marks = [mark for each in steps if each.type == GUARDRAIL and (mark := mark_of(each))]
    if not marks:
        return generations
    if any(mark.tripped and mark.stage in ("input", "output") for mark in marks):
        return []
    by_id = {each.id: each for each in steps}
    return [each for each in generations if not _is_screening(each, by_id)]


def _is_screening(step: Observation, by_id: dict[str, Observation]) -> bool:
    return any(each.type == GUARDRAIL for each in _ancestors(step, by_id))


def _ancestors(step: Observation, by_id: dict[str, Observation]) -> list[Observation]:
    found: dict[str, Observation] = {}
    while (parent := by_id.get(step.parent_id or "")) and parent.id not in found:
        found[parent.id] = step = parent
    return list(found.values())
