"""A recorded session with one decision made otherwise."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from msgspec import structs

from relive.authoring.checking.changes import changed_fact, changes
from relive.data.marks import mark_of
from relive.data.recording import APPROVAL_KEY, GENERATION, PAUSE_KEY, Observation
from relive.formats.recording import Recording
from relive.messages.message import ChatMessage
from relive.rules.decisions.decision import Decision
from relive.values.decoding import json_text
from relive.values.display import as_text
from relive.values.paths import Path, field_of, spell, walk
from relive.values.text.kinds import reads_as_prose

_Edit = Callable[[Observation], Observation | None]


class Broken(NamedTuple):
    how: str
    session: Recording
    field: str = ""


def broken(decision: Decision, recording: Recording) -> Iterator[Broken]:
    def edited(edit: _Edit) -> Recording:
        steps = filter(None, map(edit, recording.traces[decision.turn].observations))
        return _with_turn(recording, decision.turn, observations=list(steps))

    name = decision.name
    if decision.kind == "reply":
        silent = edited(lambda step: None if step.type == GENERATION else step)
        yield Broken("is mere words", _with_turn(silent, decision.turn, output="Done."))
        for how, field, value in _other_values(decision.value):
            # An imported reply stands for its model's output too.
            session = edited(_saying(decision, value)) if decision.is_imported else recording
            yield Broken(how, _with_turn(session, decision.turn, output=value), field)
    elif decision.is_in_reply:
        said = f"{as_text(recording.traces[decision.turn].output)}\n{name}: another label"
        yield Broken("is another", _with_turn(recording, decision.turn, output=said))
    elif decision.kind in ("output", "label"):
        yield Broken("is dropped", edited(lambda step: None if step is decision.source else step))
        for how, field, value in _other_values(decision.value):
            yield Broken(how, edited(_saying(decision, value)), field)
    elif decision.kind == "hand-off":
        yield Broken("is dropped", edited(lambda step: _without_call(step, name)))
    elif decision.kind == "route" and (source := decision.source):
        other = structs.replace(source, input={**source.input, "to": ["another node"]})
        yield Broken(
            "leads elsewhere",
            _everywhere(recording, lambda s: other if (s.name, s.input) == (name, source.input) else s),
        )
    elif decision.kind == "guardrail":
        yield Broken("is removed", _without_guardrail(recording, name))
        if (tripped := decision.value.tripped) is not None:
            mark = structs.replace(decision.value, tripped=not tripped).stored()
            flipped = edited(
                lambda step: structs.replace(step, metadata=mark) if step is decision.source else step
            )
            yield Broken("passes" if tripped else "trips", flipped)
    else:
        yield Broken("is removed", _everywhere(recording, lambda step: _without_pause(step, name)))


def _other_values(value: Any) -> Iterator[tuple[str, str, Any]]:
    if isinstance(value, str):
        yield "is another", "", changed_fact(value)
        return
    prose: set[Path] = {at for at, each in walk(value) if isinstance(each, str) and reads_as_prose(each)}
    for change in changes(value, prose.__contains__):
        where = f" in {spell(change.path)}" if change.path else ""
        yield f"gets {change.how}{where}", spell(field_of(change.path)), change.value


def _saying(decision: Decision, value: Any) -> _Edit:
    def edit(step: Observation) -> Observation:
        if step is not decision.source:
            return step
        message = ChatMessage.of(step.output) if isinstance(step.output, dict) else ChatMessage("assistant")
        calls = (each for each in message.tool_calls if each.input == decision.value)
        if call := next(calls, None):
            call.arguments = json_text(value)
        else:
            message.content = json_text(value)
        return structs.replace(step, output=message.stored())

    return edit


def _without_call(step: Observation, name: str) -> Observation | None:
    if step.type != GENERATION:
        return None if (mark_of(step) or step).name == name else step
    if not isinstance(step.output, dict):
        return step
    message = ChatMessage.of(step.output)
    message.tool_calls = [call for call in message.tool_calls if call.qualified_name != name]
    return structs.replace(step, output=message.stored())


def _without_guardrail(recording: Recording, name: str) -> Recording:
    return _everywhere(
        recording, lambda step: None if (mark := mark_of(step)) and mark.name == name else step
    )


def _without_pause(step: Observation, name: str) -> Observation:
    kept = {key: value for key, value in step.metadata.items() if key not in (PAUSE_KEY, APPROVAL_KEY)}
    return structs.replace(step, metadata=kept) if step.name == name else step


def _everywhere(recording: Recording, edit: _Edit) -> Recording:
    turns = [
        structs.replace(turn, observations=list(filter(None, map(edit, turn.observations))))
        for turn in recording.traces
    ]
    return structs.replace(recording, traces=turns)


def _with_turn(recording: Recording, number: int, **fields: Any) -> Recording:
    turns = list(recording.traces)
    turns[number] = structs.replace(turns[number], **fields)
    return structs.replace(recording, traces=turns)
