"""A session as text."""

from collections.abc import Iterator
from typing import Any

from relive.formats.recording import Recording
from relive.model.recording import GENERATION, TOOL, Observation, total_usage
from relive.values.display import as_text, count, show, show_call


def render(recording: Recording, *, full: bool = False) -> str:
    return "\n".join(_lines(recording, 10**9 if full else 200))


def _lines(recording: Recording, width: int) -> Iterator[str]:
    generations = recording.generations()
    facts = [count(len(recording.traces), "turn"), count(len(recording.tool_calls()), "tool call")]
    if generations:
        facts.append(count(len(generations), "model call"))
    if usage := total_usage(generations):
        facts.append(count(usage["total"], "token"))
    environment = f" ({recording.environment})" if recording.environment else ""
    yield f"session {recording.session_id}{environment}: {', '.join(facts)}"
    if recording.metadata:
        yield f"metadata: {show(recording.metadata, width)}"
    for number, turn in enumerate(recording.traces, 1):
        yield f"\nturn {number}"
        if turn.input is not None:
            yield _labelled("user", turn.user_message() or turn.input, width)
        for observation in turn.observations:
            if observation.type == TOOL:
                arguments = observation.input if isinstance(observation.input, dict) else None
                yield f"  tool   {show_call(observation.name, arguments, width)}"
                yield f"         {_answer(observation, width)}"
            elif observation.type == GENERATION and observation.error:
                yield _labelled("model", f"failed: {observation.error}", width)
        for checkpoint in recording.checkpoints:
            if checkpoint.get("turnId") == turn.id:
                yield f"  saved  checkpoint {checkpoint.get('id') or checkpoint.get('title')}"
        if turn.output is not None:
            yield _labelled("agent", turn.output, width)
        if turn.error:
            yield _labelled("error", turn.error, width)
        if not turn.answered:
            yield "  (never answered)"
    if recording.files:
        yield "\nfiles: " + ", ".join(str(each.get("path")) for each in recording.files)
    if recording.refs:
        yield "\nrefs: " + ", ".join(
            f"{each.get('refType')} {each.get('refValue')}" for each in recording.refs
        )
    for warning in recording.warnings:
        yield f"\nWARN  {warning}"


def _answer(call: Observation, width: int) -> str:
    if not call.captured:
        return "-> (not captured)"
    if call.error is not None and call.output is None:
        return _cut(f"raised {call.raised.type if call.raised else 'an error'}: {call.error}", width)
    return "-> " + (
        _cut(call.output, width) if call.output and type(call.output) is str else show(call.output, width)
    )


def _labelled(label: str, value: Any, width: int) -> str:
    return f"  {label:<6} {_cut(as_text(value), 3 * width)}"


def _cut(text: str, width: int) -> str:
    cut = text if len(text) <= width else f"{text[:width]}... ({len(text) - width} more characters)"
    return cut.replace("\r\n", "\n").replace("\n", "\n         ")
