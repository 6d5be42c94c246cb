"""ATIF, the Agent Trajectory Interchange Format that Harbor writes: steps with their calls and results."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from relive.data.errors import FormatError
from relive.data.text import text_of
from relive.formats.chats.chat_log import from_chat
from relive.formats.chats.items import Item, context, model_call, objects, without
from relive.formats.format import Format
from relive.formats.recording import Recording
from relive.messages.left_out import LeftOut
from relive.values.decoding import first_of, label, table

_ROLES = {"system": "system", "user": "user", "agent": "assistant"}


def _recognises(document: Any) -> bool:
    if type(document) is not dict or type(document.get("steps")) is not list:
        return False
    is_named = str(document.get("schema_version")).strip().upper().startswith("ATIF")
    return is_named or any(
        step.keys() >= {"step_id", "source", "message"} for step in objects(document["steps"])
    )


def _read(
    trajectory: Item, report: Callable[[FormatError], None], parent_id: str | None = None
) -> Iterator[Recording]:
    """A subagent's trajectory is a session of its own. It may share the id of its parent's run."""
    names = label(trajectory.get("session_id")) or parent_id, label(trajectory.get("trajectory_id"))
    session_id = "-".join(dict.fromkeys(filter(None, names))) or None
    try:
        yield _recording(trajectory, session_id)
    except FormatError as error:
        report(FormatError(f"trajectory {session_id}: {error}") if session_id else error)
    for subagent in objects(trajectory.get("subagent_trajectories")):
        yield from _read(subagent, report, names[0])


def _recording(trajectory: Item, session_id: str | None) -> Recording:
    agent, steps, left_out = table(trajectory.get("agent")), objects(trajectory.get("steps")), LeftOut()
    warnings: list[str] = []
    log = {
        "id": session_id,
        "model": agent.get("model_name"),
        "tools": agent.get("tool_definitions"),
        "metadata": without(trajectory, "session_id", "steps", "subagent_trajectories")
        | {"agent": without(agent, "tool_definitions")},
        "messages": [message for step in steps for message in _messages(step, left_out, warnings)],
    }
    recording = from_chat(without(log), left_out)
    if following := label(trajectory.get("continued_trajectory_ref")):
        warnings.append(f"the run goes on in {following}, which is a session of its own")
    recording.warnings += dict.fromkeys(warnings)
    return recording


def _messages(step: Item, left_out: LeftOut, warnings: list[str]) -> Iterator[Item]:
    role = _ROLES.get(str(step.get("source")).strip().lower())
    if role is None:
        raise FormatError(f"the source of step {step.get('step_id')} is not system, user or agent; mend it")
    if step.keys().isdisjoint(("message", "tool_calls", "observation")):
        raise FormatError(f"step {step.get('step_id')} has no message; mend it")
    calls = [
        {
            "id": call.get("tool_call_id"),
            "name": call.get("function_name"),
            "arguments": call.get("arguments", {}),
        }
        for call in objects(step.get("tool_calls"))
    ]
    message = {"role": role, "content": step.get("message")}
    if role == "assistant":
        left_out.update(["reasoning"] if step.get("reasoning_content") else ())
        used = table(step.get("metrics"))
        message |= model_call(
            step.get("model_name"), [used.get("prompt_tokens")], [used.get("completion_tokens")]
        )
    yield message | {"tool_calls": calls}
    results = objects(table(step.get("observation")).get("results"))
    for reference in (each for result in results for each in objects(result.get("subagent_trajectory_ref"))):
        place = first_of(reference, "trajectory_path", "trajectory_id", "session_id")
        warnings.append(f"the steps of the subagent {place} are a session of their own")
    yield from _answers([each for each in results if each.get("content") is not None], calls, warnings)


def _answers(results: list[Item], calls: list[Item], warnings: list[str]) -> Iterator[Item]:
    """A result with no id is a call's answer only where it cannot be that of another."""
    by_id: dict[str | None, list[Item]] = defaultdict(list)
    for result in results:
        by_id[label(result.get("source_call_id"))].append(result)
    loose = by_id.pop(None, [])
    waiting = [call_id for call in calls if (call_id := label(call["id"])) not in by_id]
    answers = [*by_id.items()]
    if loose and len(waiting) == 1:
        answers, loose = [*answers, (waiting[0], loose)], []
    elif loose and len(waiting) == len(loose):
        warnings.append("results with no source_call_id were paired with their step's calls in order")
        answers, loose = answers + [(each, [result]) for each, result in zip(waiting, loose, strict=True)], []
    for call_id, own in answers:
        notes = table(own[0].get("extra"))
        failed = first_of(notes, "is_error", "tool_result_is_error") is True
        yield {"role": "tool", "tool_call_id": call_id, "content": _content(own), "is_error": failed}
    if loose:
        warnings.append("results that belong to no single call are kept as system messages, and get no stub")
        yield context(_content(loose))


def _content(results: list[Item]) -> Any:
    contents = [result["content"] for result in results]
    if len(contents) == 1:
        return contents[0]
    if all(type(each) is str for each in contents):
        return "\n".join(contents)
    return [part for each in contents for part in objects(each) or [{"type": "text", "text": text_of(each)}]]


FORMATS = [Format(_recognises, _read)]
