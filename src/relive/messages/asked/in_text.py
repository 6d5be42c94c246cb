"""Tool calls that a model writes as text, as in ReAct or in code. Relive cannot answer these at the model.

No format is known here. A reply is taken for a call if it names something from its instructions in the form
of one, and the agent then tells the model something new. A chain of prompts lacks one of these.
"""

import builtins
import re
from collections import Counter
from collections.abc import Container
from itertools import groupby

from msgspec import Struct

from relive.data.recording import GENERATION, TOOL, RecordingData
from relive.messages.asked.calls import Step, messages_of, outer_steps
from relive.messages.asked.new_facts import new_facts
from relive.messages.asked.roles import system_prompt
from relive.messages.message import ChatMessage, calls_in, reply_text
from relive.values.display import as_text

FIX = "mark it with @relive.tool and record the session again; if it is no tool, name it under steering"

# Calls of sub-agents and guardrails, before a conversation goes on.
_MOST_BETWEEN = 16
_DECLARED = re.compile(r"\bdef (\w+)\(")
_CALLED = re.compile(r"(?<![\w.])(?<!def )(\w+)\(")
_STATEMENT = re.compile(r"(?m)^[ \t]*(\w+)\(.*")
_NAME = r"(?<![\w.-])([A-Za-z][\w.-]*\w)"
# `refund(`, `Search[`, `<refund><amount>`, or a name with an object after it, perhaps under a label.
_ARGUMENTS = r"""[(\[]|>\s*<\w|["'`*>]*(?:[ \t]*|[,\s][^\w{]*(?:\w+[^\w{]+){1,2})\{"""
_WITH_ARGUMENTS = re.compile(f"{_NAME}(?={_ARGUMENTS})")
# `Action: refund`, `"tool": "refund"`, or a name alone on its line.
_AS_VALUE = re.compile(rf"""(?m)(?:[:=>][ \t"'`*]*(?=[a-z]|\w+\W*$)|^(?=\S+$)){_NAME}""")
_CODE_BLOCK = re.compile(r"(?m)^(?:```|<)(\w+)>?$")
_SENTENCE_END = re.compile(r"[.!?。](\s|$)")
_LABELLED = re.compile(r"[\w ]{1,20}:|[^A-Z]")
_STRUCTURE = re.compile(r"[{\[]\s*[\"'(\d]")


class TextCall(Struct):
    names: list[str]
    """What the tool may be called, the likeliest first."""
    turn: int
    in_code: bool
    """Code need not make every call that it holds."""

    def names_any(self, tools: Container[str]) -> bool:
        return any(name in tools for name in self.names)

    @property
    def problem(self) -> str:
        return f"the model seems to call {self.names[0]} in its text, where no stub can answer"


def recorded_text_calls(recording: RecordingData) -> list[TextCall]:
    return text_calls(outer_steps(recording.traces), recording)


def text_calls(steps: list[Step], recording: RecordingData) -> list[TextCall]:
    """Those that reached no stub, in the recording's own steps or in those of a replay."""
    turns = [list(turn) for _, turn in groupby(steps, lambda step: step.turn)]
    final_names = _final_names(recording)
    found = []
    for turn in turns:
        for at, step in enumerate(turn):
            if (reply := _reply(step)) and (names := _called(reply, step, turn[at + 1 :], final_names)):
                is_code = bool(_DECLARED.search(_instructions(step)))
                calls = [[name] for name in names] if is_code else [names]
                found += [TextCall(each, step.turn, is_code) for each in calls]
    return found


def _called(reply: str, step: Step, later: list[Step], final_names: set[str]) -> list[str]:
    model_calls = [each for each in later if each.observation.type == GENERATION]
    if not model_calls and not final_names:
        return []
    lines = set(_text(step).splitlines())
    going_on = next((each for each in model_calls[:_MOST_BETWEEN] if _has_all(_text(each), lines)), None)
    following = going_on or next(iter(model_calls), None)
    between = later[: later.index(following)] if following else later
    stubs = {each.observation.name for each in between if each.observation.type == TOOL}
    instructions = _instructions(step)
    if declared := _DECLARED.findall(instructions):
        # Any stub that the code did not name stands in for what it did.
        called = [name for name in dict.fromkeys(_CALLED.findall(reply)) if name in declared]
        was_run = (going_on or final_names) and stubs.issubset(called)
        return [name for name in called if name not in {*stubs, *final_names}] if was_run else []
    if following is None or stubs:
        return []
    known, others = f"{_text(step)}\n{reply}", "\n".join(map(_reply, between))
    known += "" if going_on else f"\n{system_prompt(messages_of(following.observation))}"
    told = _told(following, known, [line for line in others.splitlines() if " " in line.strip()])
    return _named(reply, instructions, told, known, bool(going_on)) if told else []


def _has_all(text: str, lines: set[str]) -> bool:
    """A template may have added to a line."""
    return all(line in text for line in lines.difference(text.splitlines()))


def _named(reply: str, instructions: str, told: str, known: str, goes_on: bool) -> list[str]:
    """The plainer the call, the less is asked of what the model was told next."""
    offered = set(re.findall(_NAME, instructions))
    with_arguments, as_values = (
        [name for name in form.findall(reply) if name in offered and not hasattr(builtins, name)]
        for form in (_WITH_ARGUMENTS, _AS_VALUE)
    )
    # Of a tool's name and a label such as `Action`, the name is a value too.
    names = sorted(dict.fromkeys([*with_arguments, *as_values]), key=lambda name: name not in as_values)
    names += _CODE_BLOCK.findall(reply)
    has_data = bool(_STRUCTURE.search(told) or new_facts(told, known, ids_only=True))
    if not goes_on:
        return names if with_arguments and has_data and new_facts(told, known) else []
    if with_arguments or (names and (has_data or _LABELLED.match(told))):
        return names
    return reply.split()[:1] if has_data and not _SENTENCE_END.search(reply) else []


def _final_names(recording: RecordingData) -> set[str]:
    """The declared functions with which code ends a turn. Code that the user is shown was not run."""
    names = set()
    for number, turn in enumerate(recording.traces):
        for last in (Step(each, number, 0) for each in turn.generations[-1:]):
            for statement in list(_STATEMENT.finditer(_reply(last)))[-1:]:
                if statement[0] not in as_text(turn.output) and f"def {statement[1]}(" in _instructions(last):
                    names.add(statement[1])
    return names


def _told(step: Step, known: str, quoted: list[str]) -> str:
    """The lines that a request adds, but for the replies of other models."""
    lines = Counter(map(str.strip, _text(step).splitlines())) - Counter(map(str.strip, known.splitlines()))
    return "\n".join(line for line in lines if line and not any(each in line for each in quoted))


def _reply(step: Step) -> str:
    output = step.observation.output
    is_text = step.observation.type == GENERATION and type(output) is dict and not calls_in(output)
    return reply_text(output) if is_text else ""


def _text(step: Step) -> str:
    return "\n".join(ChatMessage.of(each).text for each in messages_of(step.observation))


def _instructions(step: Step) -> str:
    """With no system prompt, the first message has them."""
    messages = messages_of(step.observation)
    return system_prompt(messages) or "".join(ChatMessage.of(each).text for each in messages[:1])
