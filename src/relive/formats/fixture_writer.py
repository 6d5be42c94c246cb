"""Writing Relive's own format, `NAME.recording.json`."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from relive.data.recording import CONTEXT_KEY, GENERATION, Observation, RecordingData, Turn
from relive.formats.files import write_atomically
from relive.formats.fixture_links import Linker
from relive.values.tagged import to_json

FORMAT_VERSION = 1

_LINE_WIDTH = 110


def to_document(recording: RecordingData) -> dict[str, Any]:
    """Strict JSON data, not redacted."""
    linker = Linker(recording)
    document = {"formatVersion": FORMAT_VERSION, **_fields(recording)}
    document["turns"] = [_turn(turn, number, linker) for number, turn in enumerate(recording.traces)]
    if recording.tools:
        document["tools"] = {name: _fields(info) for name, info in recording.tools.items()}
    if messages := linker.messages():
        document["messages"] = messages
    strict: dict[str, Any] = to_json(document)
    return strict


def _turn(turn: Turn, number: int, linker: Linker) -> dict[str, Any]:
    fields = _fields(turn)
    if type(turn.input) is list:
        fields["input"] = linker.chat(turn.input)
    elif turn.input is not None:
        fields["input"] = linker.original(turn.input, f"{number}/input")
    output = linker.original(fields.pop("output", None), f"{number}/output")
    if turn.observations:
        fields["observations"] = [_observation(item, number, linker) for item in turn.observations]
    # Last, so that a turn reads in the order it happened.
    return fields if output is None else {**fields, "output": output}


def _observation(observation: Observation, turn: int, linker: Linker) -> dict[str, Any]:
    fields = _fields(observation)
    if "input" in fields:
        fields["input"] = linker.chat(fields["input"])
    if "output" in fields:
        write = linker.repeat if observation.type == GENERATION else linker.original
        fields["output"] = write(observation.output, linker.place(turn, observation.id, "output"))
    if observation.request is not None:
        fields["request"] = linker.repeat(observation.request, linker.place(turn, observation.id, "request"))
    if type(context := observation.metadata.get(CONTEXT_KEY)) is dict:
        linked = linker.context(context, linker.place(turn, observation.id, "context"))
        fields["metadata"] = observation.metadata | {CONTEXT_KEY: linked}
    if observation.raised:
        fields["raised"] = _fields(observation.raised)
    return fields


@cache
def field_defaults(kind: type[Struct]) -> list[tuple[str, Any]]:
    return [
        (field.encode_name, field.default_factory() if callable(field.default_factory) else field.default)
        for field in structs.fields(kind)
    ]


def _fields(struct: Struct) -> dict[str, Any]:
    return {
        name: value
        for (name, default), value in zip(field_defaults(type(struct)), structs.astuple(struct), strict=True)
        if type(value) is not type(default) or value != default
    }


def to_bytes(recording: RecordingData) -> bytes:
    """The fixture's text, not redacted."""
    return _layout(to_document(recording), b"\n") + b"\n"


def _layout(value: Any, newline: bytes) -> bytes:
    """Short tables and lists stay on one line, and long ones get a line for each item."""
    compact, kind = msgspec.json.encode(value), type(value)
    if kind is not dict and kind is not list:
        return compact
    if len(compact) <= _LINE_WIDTH:
        return msgspec.json.format(compact, indent=0)
    inner = newline + b" "
    if kind is list:
        items = [_layout(item, inner) for item in value]
    else:
        items = [msgspec.json.encode(key) + b": " + _layout(item, inner) for key, item in value.items()]
    return compact[:1] + inner + (b"," + inner).join(items) + newline + compact[-1:]


def write_fixture(recording: RecordingData, path: Path, *, redact: Iterable[str] = ()) -> Path:
    from relive.redaction.environment import environment_secrets
    from relive.redaction.redactor import redact_recording

    write_atomically(path, to_bytes(redact_recording(recording, redact, environment_secrets())))
    return path
