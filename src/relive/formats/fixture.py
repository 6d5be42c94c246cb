"""Reading Relive's own format, `NAME.recording.json`."""

import codecs
import re
from collections.abc import Callable
from os import PathLike
from typing import Any

import msgspec
from msgspec import structs

from relive.data.errors import FormatError
from relive.data.history import History
from relive.data.limits import TOO_DEEP, LimitError
from relive.data.recording import TOOL
from relive.formats.fixture_links import resolve_links
from relive.formats.fixture_size import check_unfolded_size
from relive.formats.fixture_writer import FORMAT_VERSION
from relive.formats.recording import Recording
from relive.values.plain import check_depth
from relive.values.tagged import from_json

SUFFIX = ".recording.json"

# Each entry turns a document of that version into one of the next.
UPGRADES: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}

_MAY_BE_TAGGED = re.compile(rb'\$[a-z]+"')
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
                    return _finish(fixture, len(data))
            except msgspec.ValidationError:
                pass  # Another version may explain it; from_document says which.
        return from_document(msgspec.json.decode(data), file_bytes=len(data))
    except RecursionError:
        raise LimitError(TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FormatError(f"not whole UTF-8 JSON ({error}); {_CURE}") from None


def from_document(document: Any, *, file_bytes: float | None = None) -> Recording:
    """The recording in a parsed fixture, or in what `Recording.to_dict` gave.

    Given the most that its file can have held, it limits what the links stand for.
    """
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
        return _finish(msgspec.convert(from_json(document), _Fixture), file_bytes)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise FormatError(f"not a valid fixture ({error}); {_CURE}") from None


def _finish(fixture: _Fixture, file_bytes: float | None) -> Recording:
    recording = Recording(*structs.astuple(fixture)[:_FIELD_COUNT])
    links = resolve_links(recording, fixture.messages)
    if file_bytes is not None:
        check_unfolded_size(recording, links, file_bytes)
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
