"""What a recording shows of a call that no stub of its name saw.

A hand-off, a final answer and a call with a stand-in reach the agent's own code in a replay, so each needs
evidence. Any other call is a tool's.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any, Literal

from msgspec import Struct

from relive.data.recording import GENERATION, TOOL, Observation, RecordingData, ToolInfo
from relive.messages.asked.calls import AskedCall, Step, asked_calls, messages_of, outer_steps
from relive.messages.asked.offers import forced_tools, offered_tools
from relive.messages.message import ChatMessage, calls_in, reply_text
from relive.values.decoding import json_text, opened
from relive.values.paths import leaves

Role = Literal["hand-off", "final answer", "stand-in", "tool"]

# It is asked for in addition, where the traffic alone leaves a doubt.
_HAND_OFF_NAME = re.compile(r"(?i)transfer_?to|hand_?(off|over)|delegate|route_?to|switch_?to|agent")


class UnstubbedCall(Struct):
    asked: AskedCall
    role: Role
    within: list[Step]
    """The steps between the model's request and the answer to it."""


def unstubbed_calls(recording: RecordingData) -> list[UnstubbedCall]:
    steps = outer_steps(recording.traces)
    asked = asked_calls(steps)
    unstubbed = [each for each in asked if not each.stub]
    take_stand_ins(asked, steps, lambda each, call: stands_in(each, call, recording.tools))
    return [
        UnstubbedCall(each, _role(each, within, recording), within)
        for each in unstubbed
        for within in [steps_within(each, steps)]
    ]


def take_stand_ins(
    asked: list[AskedCall], steps: list[Step], fits: Callable[[AskedCall, Observation], bool]
) -> None:
    """Give a call that has no stub of its name one that no model asked for."""
    taken = {each.stub for each in asked}
    for each in asked:
        spare = (step for step in (() if each.stub else steps_within(each, steps)) if step not in taken)
        for step in spare:
            if step.observation.type == TOOL and fits(each, step.observation):
                each.stub = step
                taken.add(step)
                break


def steps_within(asked: AskedCall, steps: list[Step]) -> list[Step]:
    """Up to the end of the turn, if no model was shown an answer."""
    start = stop = asked.asker.place + 1
    if asked.shown_to:
        return steps[start : asked.shown_to.place]
    while stop < len(steps) and steps[stop].turn == asked.asker.turn:
        stop += 1
    return steps[start:stop]


def stands_in(asked: AskedCall, call: Observation, tools: Mapping[str, ToolInfo]) -> bool:
    """Whether a stub of another name did this call's work. A look-up may be only a part of that."""
    shown = asked.answer.content if asked.answer else None
    if shown is not None and json_text(shown) in (json_text(call.output), str(call.output)):
        return True
    if shown is not None and opened(shown) == call.output:
        return True
    if call.name in tools and tools[call.name].writes is False:
        return False
    new = _words(call.output) - _words(asked.arguments)
    return call.input == asked.arguments or not new.isdisjoint(_words(shown))


def _words(value: Any) -> set[str]:
    return {word for _, leaf in leaves(value) if leaf is not None for word in re.findall(r"\w+", str(leaf))}


def _role(asked: AskedCall, within: list[Step], recording: RecordingData) -> Role:
    later = [step for step in within if step.observation.type == GENERATION]
    is_answered = asked.shown_to is not None and asked.shown_to.turn == asked.asker.turn
    if asked.stub or _is_sub_agent(asked, later):
        return "stand-in"
    if not is_answered and _is_final(asked, recording.traces[asked.asker.turn].output):
        return "final answer"
    told = later[0] if later and _is_told(asked, later[0].observation) else asked.shown_to
    return "hand-off" if told and hands_off(asked, told.observation) else "tool"


def _is_sub_agent(asked: AskedCall, model_calls: list[Step]) -> bool:
    """The answer is the reply of another model call."""
    if not asked.answer:
        return False
    shown = [str(leaf).strip() for _, leaf in leaves(asked.answer.content, opening=True)]
    replies = (step.observation.output for step in model_calls)
    texts = [reply_text(each).strip() for each in replies if type(each) is dict and not calls_in(each)]
    return any(text and text in (*shown, json_text(asked.answer.content).strip()) for text in texts)


def _is_final(asked: AskedCall, reply: Any) -> bool:
    """The model had to reply in this form, the agent has no tools, or the reply is made of the call."""
    request = asked.asker.observation.request or {}
    forced, values = forced_tools(request), list(asked.arguments.values())
    if forced == [asked.call.name] or not (offered_tools(request) or "prompt" in request):
        return True
    if type(fields := opened(reply)) is dict and values and asked.arguments.items() <= fields.items():
        return True
    if len(values) == 1 and reply is not None and json_text(values[0]).strip() == json_text(reply).strip():
        return True
    sentences = [each for each in values if isinstance(each, str) and " " in each.strip()]
    return bool(forced) and any(each in json_text(reply) for each in sentences)


def _is_told(asked: AskedCall, generation: Observation) -> bool:
    """Some frameworks tell the next agent of a hand-off in words."""
    return any(asked.call.name in ChatMessage.of(each).text for each in messages_of(generation)[1:][-3:])


def hands_off(asked: AskedCall, successor: Observation) -> bool:
    """An agent with other instructions and other tools goes on, and the call says no more than which."""
    asker, instructions = asked.asker.observation, _instructions(successor)
    tools = offered_tools(successor.request)
    if instructions == _instructions(asker) or tools == offered_tools(asker.request):
        return False
    names_only = all(isinstance(each, str) and each in instructions for each in asked.arguments.values())
    return bool((tools and names_only) or _HAND_OFF_NAME.search(asked.call.name))


def _instructions(generation: Observation) -> str:
    messages = (each for each in messages_of(generation) if each.get("role") in ("system", "developer"))
    return "\n".join(ChatMessage.of(each).text for each in messages)
