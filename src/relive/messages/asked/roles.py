"""What a recording shows of a call that no stub of its name saw.

A hand-off, a final answer and a call with a stand-in reach the agent's own code in a replay, so each needs
evidence. Any other call is a tool's.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from msgspec import Struct

from relive.data.history import Message
from relive.data.recording import GENERATION, TOOL, Observation, RecordingData, ToolInfo
from relive.messages.asked.calls import AskedCall, Step, asked_calls, messages_of, outer_steps
from relive.messages.asked.new_facts import new_facts
from relive.messages.asked.offers import Request, forced_tools, offered_tools, thread_setup_id
from relive.messages.message import ChatMessage, calls_in, reply_text
from relive.values.decoding import items, json_text, opened, table
from relive.values.paths import leaves

Role = Literal["hand-off", "final answer", "stand-in", "tool"]
OUTPUT_TOOLS_KEY = "output_tools"
"""In a traced model call's request: the names of the tools that take its reply."""

# A tool may move an agent on to other instructions too, so a hand-off must also say that it is one.
_HAND_OFF_NAME = re.compile(
    r"(?i:transfer_?to|hand_?(off|over)|delegate|route_?to|switch_?to|agent|^to_)|^To[A-Z]"
)
_AGENT_WORD = re.compile(r"(?i)agent|assistant|specialist|hand\w*.?(off|over)")
_HAND_OFF_WORD = re.compile(rf"{_AGENT_WORD.pattern}|transfer|route|escalat|switch")
# The tools through which frameworks take a structured reply. Pydantic AI has one for each type of a union.
_OUTPUT_TOOL = re.compile(
    r"(?i)final_?(answer|result|output|response)|final_result_\w+|set_model_response|structured_?output"
)
# A weaker sign, which counts only where the model could not reply in words.
_REPLY_WORD = re.compile(
    r"(?i)respon|reply|answer|final|finish|done|result|output|json|extract|classif|schema|struct"
)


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
    found = [
        UnstubbedCall(each, _role(each, within, recording), within)
        for each in unstubbed
        for within in [steps_within(each, steps)]
    ]
    # The agent may turn a final answer down, and ask for it again.
    finals = {(each.asked.name, each.asked.asker.turn) for each in found if each.role == "final answer"}
    for each in found:
        if (
            each.role == "tool"
            and (each.asked.name, each.asked.asker.turn) in finals
            and not _has_news(each.asked)
        ):
            each.role = "final answer"
    return found


def _has_news(asked: AskedCall, *more: Any, within: Iterable[Step] = ()) -> bool:
    """Whether its answer has an id that neither the model nor a stub had."""
    asker = asked.asker.observation
    known = [messages_of(asker), asker.request, asked.arguments, *map(_values_of, within)]
    return bool(new_facts([asked.shown, *more], *known, ids_only=True))


def take_stand_ins(
    asked: list[AskedCall], steps: list[Step], fits: Callable[[AskedCall, Observation], bool]
) -> None:
    """Give a call that has no stub of its name one that no model asked for."""
    taken = {each.stub for each in asked}
    for each in asked:
        stubs = [
            step for step in (() if each.stub else steps_within(each, steps)) if step.observation.type == TOOL
        ]
        found = next((step for step in stubs if step not in taken and fits(each, step.observation)), None)
        # An id that no stub gave shows that the tool did work of its own.
        if found and not new_facts(each.shown, each.arguments, *map(_values_of, stubs), ids_only=True):
            each.stub = found
            taken.add(found)


def _values_of(step: Step) -> list[Any]:
    return [step.observation.input, step.observation.output]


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
    shown = asked.shown
    if shown is not None and json_text(shown) in (json_text(call.output), str(call.output)):
        return True
    if shown is not None and opened(shown) == call.output:
        return True
    if call.name in tools and tools[call.name].writes is False:
        return False
    new = words_in(call.output) - words_in(asked.arguments)
    return call.input == asked.arguments or not new.isdisjoint(words_in(shown))


def words_in(value: Any) -> set[str]:
    return {word for _, leaf in leaves(value) if leaf is not None for word in re.findall(r"\w+", str(leaf))}


def _role(asked: AskedCall, within: list[Step], recording: RecordingData) -> Role:
    later = [step for step in within if step.observation.type == GENERATION]
    if asked.stub or _is_sub_agent(asked, later):
        return "stand-in"
    if not asked.was_answered_in_turn and _is_final(asked, within, recording.traces[asked.asker.turn].output):
        return "final answer"
    is_next = later and (not asked.was_answered_in_turn or _is_told(asked, later[0].observation))
    told = later[0] if is_next else asked.shown_to
    return "hand-off" if told and hands_off(asked, told) else "tool"


def _is_sub_agent(asked: AskedCall, model_calls: list[Step]) -> bool:
    """A model with tools worked on the call. One with none may draft a text that the tool sends."""
    if not asked.answer:
        return False
    parts = (leaf for path, leaf in leaves(asked.shown, opening=True) if path[-1:] != ("type",))
    shown = {str(leaf).strip() for leaf in parts if leaf is not None}
    for call in (step.observation for step in model_calls if offered_tools(step.setup.request)):
        text = (
            reply_text(call.output).strip() if type(call.output) is dict and not calls_in(call.output) else ""
        )
        if text and (shown == {text} or opened(text) == opened(asked.shown)):
            return True
        if text and text in shown:
            return not new_facts(asked.shown, text, asked.arguments, ids_only=True)
    # With two calls in one reply, nothing tells which of them ran the loop.
    is_alone = len(calls_in(asked.asker.observation.output)) == 1
    has_loop = any(step.previous in model_calls for step in model_calls)
    return is_alone and has_loop and not _has_news(asked, within=model_calls)


def is_output_tool(name: str, request: Request, *, was_run: bool = False) -> bool:
    """Whether a tool only gives the reply its form, as the framework said or as its name says.

    `was_run` says that the model went on from its answer, so a name alone does not count.
    """
    is_declared = name in items((request or {}).get(OUTPUT_TOOLS_KEY))
    return is_declared or (not was_run and bool(_OUTPUT_TOOL.fullmatch(name)))


def names_a_form(name: str) -> bool:
    """Frameworks name the form of a reply after a class, or after its purpose."""
    return name[:1].isupper() or bool(_REPLY_WORD.search(name))


def _is_final(asked: AskedCall, within: list[Step], reply: Any) -> bool:
    """The reply is made of the call, the model had to reply in this form, or the agent has no tools."""
    request, arguments = asked.asker.observation.request or {}, asked.arguments
    offered, forced = offered_tools(asked.asker.setup.request), forced_tools(request)
    # The fields that the model left out have their defaults.
    form = {*arguments, *table(table(offered.get(asked.call.name, {}).get("parameters")).get("properties"))}
    if (
        type(fields := opened(reply)) is dict
        and arguments
        and arguments.items() <= fields.items()
        and form >= fields.keys()
    ):
        return True
    is_last = all(step.observation.type == TOOL for step in within)
    if _has_news(asked, reply if is_last else None, within=within):
        return False
    # An application may also force a call and then run it.
    is_only_form = forced == [asked.call.name]
    if (is_only_form and names_a_form(asked.call.name)) or not (
        offered or "prompt" in request or thread_setup_id(request)
    ):
        return True
    # The same agent went on, so it was told the answer in words.
    if any(asked.call.name in offered_tools(step.setup.request) for step in within):
        return False
    said = json_text(reply).strip()
    is_a_field = reply is not None and said in (json_text(each).strip() for each in arguments.values())
    if is_a_field and (is_only_form or len(arguments) == 1):
        return True
    sentences = [each.strip() for each in arguments.values() if isinstance(each, str) and " " in each.strip()]
    return any(each in said if forced else each == said for each in sentences)


def _is_told(asked: AskedCall, generation: Observation) -> bool:
    """Some frameworks tell the next agent of a hand-off in words."""
    return any(asked.call.name in ChatMessage.of(each).text for each in messages_of(generation)[1:][-3:])


def hands_off(asked: AskedCall, successor: Step) -> bool:
    """An agent with other instructions and other tools goes on, and the call says no more than which."""
    asker, instructions = asked.asker, system_prompt(messages_of(successor.setup))
    tools, offered = offered_tools(successor.setup.request), offered_tools(asker.setup.request)
    is_no_agent = not (instructions or tools)
    if is_no_agent or instructions == system_prompt(messages_of(asker.setup)) or tools == offered:
        return False
    answer = asked.shown or [ChatMessage.of(each).text for each in messages_of(successor.observation)[-1:]]
    if new_facts(answer, asked.arguments, instructions, offered, messages_of(asker.observation)):
        return False
    is_named = bool(_HAND_OFF_NAME.search(asked.call.name))
    if not tools:
        return is_named and not new_facts(asked.arguments, offered)
    names_only = all(isinstance(each, str) and each in instructions for each in asked.arguments.values())
    about = str([asked.call.name, offered.get(asked.call.name), asked.shown])
    if not (is_named or (names_only and _HAND_OFF_WORD.search(about))):
        return False
    # Money is transferred too, and an agent may withdraw a tool once it has been used.
    signs = [tools.keys() - offered.keys(), _AGENT_WORD.search(about)]
    values = [leaf for _, leaf in leaves(asked.arguments) if not _is_sentence(leaf)]
    return all(signs) if new_facts(values, offered) else any(signs)


def _is_sentence(value: Any) -> bool:
    """A reason or a summary may quote an amount, where "40 EUR" is one."""
    return isinstance(value, str) and len(value.split()) > 2


def system_prompt(messages: list[Message]) -> str:
    return "\n".join(
        ChatMessage.of(each).text for each in messages if each.get("role") in ("system", "developer")
    )
