"""Relive's own format, `NAME.recording.json`."""

import codecs
import re
from collections.abc import Callable, Iterable
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from relive.formats.files import write_atomically
from relive.formats.fixture_links import Linker, resolve_links
from relive.formats.fixture_size import check_unfolded_size
from relive.model.errors import FormatError
from relive.model.history import History
from relive.model.recording import GENERATION, TOOL, Observation, Recording, Turn
from relive.values.plain import MAX_DEPTH, check_depth
from relive.values.tagged import from_json, to_json

FORMAT_VERSION = 1
SUFFIX = ".recording.json"

# Each entry turns a document of that version into one of the next.
UPGRADES: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}

_MAY_BE_TAGGED = re.compile(rb'\$[a-z]+"')
_LINE_WIDTH = 110
_CURE = "restore the file from version control, or pin the session again"


class _Fixture(Recording):
    format_version: int = 0
    messages: list[dict[Any, Any]] = []


_decode = msgspec.json.Decoder(_Fixture).decode
_FIELD_COUNT = len(Recording.__struct_fields__)


def load_fixture(path: str | PathLike[str]) -> Recording:
    """Read one recording from a fixture."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            return from_bytes(file.read())
    except OSError as error:
        raise FormatError(f"{path}: cannot read: {error.strerror}; check the path") from None
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None


def from_bytes(data: bytes) -> Recording:
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        if not _MAY_BE_TAGGED.search(data):
            try:
                fixture = _decode(data)
                if fixture.format_version == FORMAT_VERSION:
                    return _finish(fixture)
            except msgspec.ValidationError:
                pass  # Another version may explain it; from_document says which.
        return from_document(msgspec.json.decode(data))
    except RecursionError:
        raise FormatError(f"a value is nested more than {MAX_DEPTH} deep; flatten it") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FormatError(f"not whole UTF-8 JSON ({error}); {_CURE}") from None


def import_document(document: Any) -> Recording:
    """As `from_document`, for one that will be masked and stored, which copies what its links name."""
    return from_document(document, limit_size=True)


def from_document(document: Any, *, limit_size: bool = False) -> Recording:
    """The recording in a parsed fixture, or in what `Recording.to_dict` gave."""
    version = document.get("formatVersion") if isinstance(document, dict) else None
    if version is None:
        from relive.formats import gateway

        # Gateway's snapshots have the same file ending, so its folders run as they are.
        if gateway.recognises(document):
            return gateway.from_gateway(document)
    if type(version) is not int or version < 1:
        raise FormatError(
            "not a Relive fixture (it has no formatVersion that is a whole number); import it with relive pin"
        )
    if version > FORMAT_VERSION:
        raise FormatError(
            f"format version {version} is newer than this Relive reads ({FORMAT_VERSION}); upgrade Relive"
        )
    for step in range(version, FORMAT_VERSION):
        document = UPGRADES[step](document)
    try:
        return _finish(msgspec.convert(from_json(document), _Fixture), limit_size)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise FormatError(f"not a valid fixture ({error}); {_CURE}") from None


def _finish(fixture: _Fixture, limit_size: bool = False) -> Recording:
    recording = Recording(*structs.astuple(fixture)[:_FIELD_COUNT])
    table = resolve_links(recording, fixture.messages)
    if limit_size:
        check_unfolded_size(recording, table)
    exchanged = []
    for turn in recording.traces:
        if type(turn.input) is History:
            turn.input = list(turn.input)
        exchanged += [turn.input, turn.output]
        for observation in turn.observations:
            if observation.type == TOOL:
                exchanged += [observation.stored_input, observation.output]
    check_depth(exchanged, allowance=2)
    return recording


def to_document(recording: Recording) -> dict[str, Any]:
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
    if observation.raised:
        fields["raised"] = _fields(observation.raised)
    return fields


@cache
def _defaults(kind: type[Struct]) -> list[tuple[str, Any]]:
    return [
        (field.encode_name, field.default_factory() if callable(field.default_factory) else field.default)
        for field in structs.fields(kind)
    ]


def _fields(struct: Struct) -> dict[str, Any]:
    return {
        name: value
        for (name, default), value in zip(_defaults(type(struct)), structs.astuple(struct), strict=True)
        if type(value) is not type(default) or value != default
    }


def to_bytes(recording: Recording) -> bytes:
    """The fixture's text, not redacted."""
    return _layout(to_document(recording), b"\n") + b"\n"


def _layout(value: Any, newline: bytes) -> bytes:
    """Short tables and lists stay on one line, and long ones get a line for each item."""
    compact = msgspec.json.encode(value)
    if type(value) not in (dict, list) or len(compact) <= _LINE_WIDTH:
        return msgspec.json.format(compact, indent=0) if type(value) in (dict, list) else compact
    inner = newline + b" "
    if type(value) is list:
        items = [_layout(item, inner) for item in value]
    else:
        items = [msgspec.json.encode(key) + b": " + _layout(item, inner) for key, item in value.items()]
    return compact[:1] + inner + (b"," + inner).join(items) + newline + compact[-1:]


def write_fixture(recording: Recording, path: Path, *, redact: Iterable[str] = ()) -> Path:
    from relive.values.redaction import redact_recording

    write_atomically(path, to_bytes(redact_recording(recording, redact)))
    return path
