"""What a guardrail's span says of it: its name, what it screens, and whether it tripped.

A guardrail or an evaluator only looks at the conversation, so what its model says is no part of it.
"""

import re
from collections import defaultdict

from relive.data.marks import Mark, Stage, mark_of
from relive.data.recording import GENERATION, TOOL, Observation
from relive.formats.spans.span import TRACE
from relive.values.decoding import from_json_text, label

GUARDRAIL, EVALUATOR = "GUARDRAIL", "EVALUATOR"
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
            mark.stage = _stage(step, steps)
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


def _stage(guardrail: Observation, steps: list[Observation]) -> Stage:
    """One that screens the input begins before the agent's model has replied."""
    screens = screening(steps)
    replies = (each for each in steps if each.type == GENERATION and each.id not in screens)
    has_reply = any((each.end_time or "~") <= (guardrail.start_time or "") for each in replies)
    return "output" if has_reply else "input"


def was_stopped(steps: list[Observation]) -> bool:
    """Whether a guardrail ended the run, so that what the model said is no reply."""
    marks = (mark for each in steps if each.type == GUARDRAIL and (mark := mark_of(each)))
    return any(mark.tripped and mark.stage in ("input", "output") for mark in marks)


def only_looks(step: Observation) -> bool:
    """An evaluator, or a guardrail that is not known to have stepped in."""
    return step.type == EVALUATOR or (step.type == GUARDRAIL and not _stated_result(step))


def is_evaluation(steps: list[Observation]) -> bool:
    """Whether a trace holds nothing but an evaluator's work."""
    inside = within(steps, (EVALUATOR,))
    return bool(inside) and all(step.id in inside or step.type == TRACE for step in steps)


def screening(steps: list[Observation]) -> set[str]:
    """The ids of the guardrails and evaluators, and of all that is inside them."""
    return within(steps, (GUARDRAIL, EVALUATOR))


def within(steps: list[Observation], types: tuple[str, ...]) -> set[str]:
    """The ids of the steps that have one of the types, or are inside one that has."""
    stack = [each.id for each in steps if each.type in types]
    children: dict[str | None, list[str]] = defaultdict(list)
    for each in steps if stack else ():
        children[each.parent_id].append(each.id)
    found = set()
    while stack:
        found.add(step_id := stack.pop())
        stack += children.pop(step_id, ())
    return found


def _ancestors(step: Observation, by_id: dict[str, Observation]) -> list[Observation]:
    found: dict[str, Observation] = {}
    while (parent := by_id.get(step.parent_id or "")) and parent.id not in found:
        found[parent.id] = step = parent
    return list(found.values())
