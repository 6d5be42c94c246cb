"""Recording a tool call that only the model's traffic shows."""

from collections import defaultdict
from collections.abc import Container
from typing import TypeVar

from msgspec import UNSET, structs

from relive.data.recording import IN_TRAFFIC_KEY, TOOL, Observation, RecordingData, ToolInfo
from relive.messages.asked.calls import AskedCall, Step, messages_of
from relive.messages.asked.in_text import FIX, recorded_text_calls
from relive.messages.asked.new_facts import new_facts
from relive.messages.asked.offers import forced_tools, offered_tools
from relive.messages.asked.roles import UnstubbedCall, is_output_tool, unstubbed_calls
from relive.messages.message import calls_in
from relive.values.decoding import json_text, label, table

R = TypeVar("R", bound=RecordingData)


def with_traffic_calls(recording: R) -> R:
    """A copy that has those calls too, each with the answer that the model was shown."""
    found = [each for each in unstubbed_calls(recording) if _is_a_tools(each, recording)]
    bare = [each for each in recorded_text_calls(recording) if not each.names_any(recording.tools)]
    in_text = [f"turn {each.turn + 1}: {each.problem}; {FIX}" for each in bare[:1]]
    return _with_calls(recording, found, in_text) if found or in_text else recording


def with_calls_of(recording: R, tools: Container[str]) -> R:
    """A copy in which these are tools, where they were taken for hand-offs or final answers."""
    guessed = (each for each in unstubbed_calls(recording) if each.role in ("hand-off", "final answer"))
    found = [each for each in guessed if each.asked.name in tools and not each.asked.is_attached]
    return _with_calls(recording, found, []) if found else recording


def guessed_final_answers(recording: RecordingData) -> set[str]:
    """Those that no framework is known to name so. Each may as well be a tool that the agent runs."""
    asked = {call.qualified_name for each in recording.generations() for call in calls_in(each.output)}
    if asked <= {call.name for call in recording.tool_calls()}:
        return set()
    finals = (each for each in unstubbed_calls(recording) if each.role == "final answer")
    return {
        each.asked.name
        for each in finals
        if not (
            each.asked.is_attached or is_output_tool(each.asked.name, each.asked.asker.observation.request)
        )
    }


def _with_calls(recording: R, found: list[UnstubbedCall], in_text: list[str]) -> R:
    tools, warnings = dict(recording.tools), list(dict.fromkeys([*recording.warnings, *in_text]))
    added: defaultdict[int, list[Observation]] = defaultdict(list)
    parents: dict[int, str] = {}
    for each in found:
        asked, asker = each.asked, each.asked.asker.observation
        call = _observation(asked, f"{asker.id}-call-{len(added[id(asker)]) + 1}")
        if not call.captured and is_the_reply(asked, recording):
            call.output, call.captured = recording.traces[asked.asker.turn].output, True
        added[id(asker)].append(call)
        tools.setdefault(asked.name, _definition(asked))
        for step in _made_by(each):
            parents.setdefault(id(step.observation), call.id)
        if not call.captured:
            warnings.append(
                f"turn {asked.asker.turn + 1}: no model was shown an answer of {asked.name}, so its stub "
                "is a miss; mark it with @relive.tool, or if it is a final answer, let it run under steering"
            )
    turns = [
        structs.replace(turn, observations=_joined(turn.observations, added, parents))
        for turn in recording.traces
    ]
    return structs.replace(recording, traces=turns, tools=tools, warnings=warnings)


def has_stub(recording: RecordingData, name: str) -> bool:
    """Whether the recorded agent's tool of this name was decorated or attached."""
    info = recording.tools.get(name)
    return info is not None and info.function is not None and IN_TRAFFIC_KEY not in info.metadata


def is_the_reply(asked: AskedCall, recording: RecordingData) -> bool:
    """Whether the agent made its reply of this tool's answer, and asked no model in between."""
    asker, turn = asked.asker.observation, recording.traces[asked.asker.turn]
    if (reply := turn.output) is None or turn.generations[-1] is not asker:
        return False
    if asked.shown is not None:
        return json_text(asked.shown) in json_text(reply)
    # Where the model had to call something, this may still be a final answer.
    is_alone = len(calls_in(asker.output)) == 1 and not forced_tools(asker.request)
    return is_alone and bool(new_facts(reply, messages_of(asker), asker.output, asker.request))


def _is_a_tools(each: UnstubbedCall, recording: RecordingData) -> bool:
    """A call of a tool that has a stub was turned down by the agent itself, as for invalid arguments."""
    known = recording.tools.get(each.asked.name)
    is_bare = known is None or IN_TRAFFIC_KEY in known.metadata
    return each.role == "tool" and is_bare and not each.asked.is_attached


def _observation(asked: AskedCall, id: str) -> Observation:
    asker, answer = asked.asker.observation, asked.answer
    call = Observation(id, TOOL, asked.name, asker.parent_id, asked.call.id, input=asked.arguments)
    call.start_time, call.captured = asker.end_time, False
    if answer is not None and asked.shown_to is not None and answer.content is not UNSET:
        call.output, call.captured = answer.content, True
        call.end_time = asked.shown_to.observation.start_time
        if answer.is_error:
            call.level, call.error = "ERROR", json_text(answer.content)
    return call


def _definition(asked: AskedCall) -> ToolInfo:
    offered = offered_tools(asked.asker.setup.request).get(asked.call.name, {})
    return ToolInfo(
        description=label(offered.get("description")),
        parameters=table(offered.get("parameters")) or None,
        metadata={IN_TRAFFIC_KEY: True},
    )


def _made_by(each: UnstubbedCall) -> list[Step]:
    """The steps inside the tool, which a replay does not make again.

    The stubs of the calls that were asked for beside it, and conversations that began earlier, are not.
    """
    beside = {call.qualified_name for call in calls_in(each.asked.asker.observation.output)}
    inside: list[Step] = []
    for step in each.within if each.asked.shown_to else ():
        if step.previous is not None and step.previous not in inside:
            beside |= {call.qualified_name for call in calls_in(step.observation.output)}
        elif step.observation.name not in beside:
            inside.append(step)
    return inside


def _joined(
    steps: list[Observation], added: dict[int, list[Observation]], parents: dict[int, str]
) -> list[Observation]:
    joined = []
    for step in steps:
        own = [step, *added.get(id(step), ())]
        parent = parents.get(id(step))
        joined += [structs.replace(each, parent_id=parent) for each in own] if parent else own
    return joined
