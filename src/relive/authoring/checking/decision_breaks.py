"""A recorded session with one decision made otherwise."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import structs

from relive.authoring.checking.changes import changed_fact, changes
from relive.authoring.checking.editing import with_replies, with_steps
from relive.data.marks import mark_of
from relive.data.recording import APPROVAL_KEY, GENERATION, PAUSE_KEY, Observation
from relive.formats.recording import Recording
from relive.messages.message import ChatMessage
from relive.rules.decisions.decision import Decision
from relive.values.decoding import json_text
from relive.values.display import as_text
from relive.values.paths import Path, field_of, spell, walk
from relive.values.text.kinds import reads_as_prose


class Broken(NamedTuple):
    how: str
    session: Recording
    field: str = ""


def broken(decision: Decision, recording: Recording) -> Iterator[Broken]:
    def instead(*steps: Observation) -> Recording:
        return with_steps(recording, lambda step: [*steps] if step is source else [step], turn)

    def replying(session: Recording, reply: Any) -> Recording:
        return with_replies(session, lambda _: reply, turn)

    name, source, turn = decision.name, decision.source, [decision.turn]
    if decision.kind == "reply":
        silent = with_steps(recording, lambda step: [] if step.type == GENERATION else [step], turn)
        yield Broken("is mere words", replying(silent, "Done."))
        for how, field, value in _other_values(decision.value):
            # An imported reply stands for its model's output too.
            session = (
                instead(_saying(source, decision, value)) if decision.is_imported and source else recording
            )
            yield Broken(how, replying(session, value), field)
    elif source is None:
        said = f"{as_text(recording.traces[decision.turn].output)}\n{name}: another label"
        yield Broken("is another", replying(recording, said))
    elif decision.kind in ("output", "label"):
        yield Broken("is dropped", instead())
        for how, field, value in _other_values(decision.value):
            yield Broken(how, instead(_saying(source, decision, value)), field)
    elif decision.kind == "hand-off":
        yield Broken("is dropped", with_steps(recording, lambda step: _without_call(step, name), turn))
    elif decision.kind == "route":
        route, other = (
            (name, source.input),
            structs.replace(source, input={**source.input, "to": ["another node"]}),
        )
        rerouted = with_steps(recording, lambda step: [other if (step.name, step.input) == route else step])
        yield Broken("leads elsewhere", rerouted)
    elif decision.kind == "guardrail":
        yield Broken("is removed", with_steps(recording, lambda step: _without_mark(step, name)))
        if (tripped := decision.value.tripped) is not None:
            mark = structs.replace(decision.value, tripped=not tripped).stored()
            yield Broken("passes" if tripped else "trips", instead(structs.replace(source, metadata=mark)))
    else:
        yield Broken("is removed", with_steps(recording, lambda step: _without_pause(step, name)))


def _other_values(value: Any) -> Iterator[tuple[str, str, Any]]:
    if isinstance(value, str):
        yield "is another", "", changed_fact(value)
        return
    prose: set[Path] = {at for at, each in walk(value) if isinstance(each, str) and reads_as_prose(each)}
    for change in changes(value, prose.__contains__):
        where = f" in {spell(change.path)}" if change.path else ""
        yield f"gets {change.how}{where}", spell(field_of(change.path)), change.value


def _saying(step: Observation, decision: Decision, value: Any) -> Observation:
    message = ChatMessage.of(step.output) if isinstance(step.output, dict) else ChatMessage("assistant")
    if call := next((each for each in message.tool_calls if each.input == decision.value), None):
        call.arguments = json_text(value)
    else:
        message.content = json_text(value)
    return structs.replace(step, output=message.stored())


def _without_call(step: Observation, name: str) -> list[Observation]:
    if step.type != GENERATION:
        return [] if (mark_of(step) or step).name == name else [step]
    if not isinstance(step.output, dict):
        return [step]
    message = ChatMessage.of(step.output)
    message.tool_calls = [call for call in message.tool_calls if call.qualified_name != name]
    return [structs.replace(step, output=message.stored())]


def _without_mark(step: Observation, name: str) -> list[Observation]:
    return [] if (mark := mark_of(step)) and mark.name == name else [step]


def _without_pause(step: Observation, name: str) -> list[Observation]:
    kept = {key: value for key, value in step.metadata.items() if key not in (PAUSE_KEY, APPROVAL_KEY)}
    return [structs.replace(step, metadata=kept) if step.name == name else step]
