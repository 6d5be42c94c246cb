"""A session as text."""

from collections.abc import Iterator
from typing import Any

from relive.data.recording import ACCEPTED_KEY, GENERATION, TOOL, Observation, own_steps, total_usage
from relive.formats.recording import Recording
from relive.reports.session_steps import MARKS, TurnStep, is_failure, marks_of, steps_of
from relive.values.context import (
    CONTEXT,
    FieldChange,
    Fields,
    as_shown,
    changes_of,
    context_of,
    unmarked,
    with_changes,
)
from relive.values.diff import ABSENT
from relive.values.display import as_text, count, show, show_call
from relive.values.keys import same
from relive.values.paths import spell


def render(recording: Recording, *, full: bool = False) -> str:
    return "\n".join(_lines(recording, 10**9 if full else 200))


def _lines(recording: Recording, width: int) -> Iterator[str]:
    generations = recording.generations()
    calls = sum(each.type == TOOL for turn in recording.traces for each in own_steps(turn))
    facts = [count(len(recording.traces), "turn"), count(calls, "tool call")]
    if generations:
        facts.append(count(len(generations), "model call"))
    if usage := total_usage(generations):
        facts.append(count(usage["total"], "token"))
    environment = f" ({recording.environment})" if recording.environment else ""
    yield f"session {recording.session_id}{environment}: {', '.join(facts)}"
    metadata = dict(recording.metadata)
    if metadata.pop(ACCEPTED_KEY, None):
        yield "This is a replay that was accepted, and no real session."
    if metadata:
        yield f"metadata: {show(metadata, width)}"
    known: Fields = {}
    for number, turn in enumerate(recording.traces, 1):
        yield f"\nturn {number}"
        marks = marks_of(turn)
        for step in steps_of(turn):
            yield from _step_lines(step, width)
            if mark := marks.get(step.number or 0):
                yield f"  {'':<6} {mark}: {MARKS[mark]}"
            if step.observation and (fields := context_of(step.observation)) is not None:
                changes = changes_of(step.observation) or []
                yield from _context_lines(fields, known, changes, width)
                known = with_changes(fields, changes)
        for checkpoint in recording.checkpoints:
            if checkpoint.get("turnId") == turn.id:
                yield f"  saved  checkpoint {checkpoint.get('id') or checkpoint.get('title')}"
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


def _step_lines(step: TurnStep, width: int) -> Iterator[str]:
    each = step.observation
    if each and step.kind == "tool":
        yield f"  tool   {show_call(each.name, each.input if isinstance(each.input, dict) else None, width)}"
        yield f"  {'failed' if is_failure(each) else '':<6} {_answer(each, width)}"
    elif each and step.kind == "failure":
        cause = f"failed: {step.content}" if step.content else "failed"
        is_model = each.type == GENERATION
        yield _labelled("model" if is_model else "span", cause if is_model else f"{each.name} {cause}", width)
    else:
        yield _labelled(step.kind, step.content, width)


def _context_lines(fields: Fields, known: Fields, changes: list[FieldChange], width: int) -> Iterator[str]:
    """The fields that are new since the last call ended, and what this one did to them."""
    if new := {
        name: each for name, each in unmarked(fields).items() if not same(each, known.get(name, ABSENT))
    }:
        yield f"  {'':<6} context: {show(as_shown(new), width)}"
    for change in changes:
        how = "removes" if change.value is ABSENT else "adds to" if change.is_appended else "sets"
        value = "" if change.value is ABSENT else f": {show(as_shown(change.value), width)}"
        yield f"  {'':<6} {how} {spell((CONTEXT, *change.field))}{value}"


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
