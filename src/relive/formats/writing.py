"""The formats that Relive writes, and how several sessions share one file."""

from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Struct

from relive.data.errors import FormatError
from relive.formats import fixture, fixture_writer, prompty_writer
from relive.formats.chat_writer import to_chat
from relive.formats.documents import LINE_SUFFIXES, PROTOBUF_SUFFIXES, YAML_SUFFIXES
from relive.formats.files import write_atomically
from relive.formats.json_text import to_json_text
from relive.formats.plugins import plugins
from relive.formats.recording import Recording
from relive.formats.registry import ALIASES
from relive.formats.spans import otlp_writer


class Writer(Struct, frozen=True):
    document: Callable[[Recording], Any]
    suffix: str
    """Of a file whose name Relive chooses. It also decides the layout where the user's suffix does not."""


_FIXTURE = Writer(fixture_writer.to_document, fixture.SUFFIX)
_OTLP = Writer(otlp_writer.write_json, ".json")
_BUILT_IN = {
    "relive": _FIXTURE,
    "prompty": Writer(prompty_writer.to_document, ".json"),
    "prompty-yaml": Writer(prompty_writer.to_document, ".yaml"),
    "otlp": _OTLP,
    "openai": Writer(to_chat, ".jsonl"),
}


def writer_named(name: str) -> Writer:
    added = {
        name: Writer(plugin.write, ".json") for name, plugin in plugins().items() if name not in _BUILT_IN
    }
    writers = _BUILT_IN | added
    writer = writers.get(ALIASES.get(name.lower(), name.lower()))
    if writer is None:
        raise FormatError(f"cannot write the format {name!r}; use one of {', '.join(writers)}")
    return writer


def write_file(masked: Iterable[Recording], writer: Writer, path: Path) -> None:
    """Write one or more recordings, which the caller has redacted, whole or not at all."""
    suffix = path.suffix.lower()
    if suffix in YAML_SUFFIXES and writer.document is not prompty_writer.to_document:
        raise FormatError(f"{path}: only Prompty is written as YAML; name a {writer.suffix} file")
    if suffix in PROTOBUF_SUFFIXES and suffix != ".otlp":
        raise FormatError(f"{path}: protobuf is not written; name a {writer.suffix} file")
    if suffix not in (".json", *LINE_SUFFIXES, *YAML_SUFFIXES):
        suffix = writer.suffix
    if writer is _FIXTURE and suffix not in LINE_SUFFIXES:
        first, *others = islice(masked, 2)
        if others:
            raise FormatError(f"{path}: a fixture holds one session, and there are more; name a folder")
        chunks: Iterable[bytes] = [fixture_writer.to_bytes(first)]
    elif writer is _OTLP:
        chunks = _otlp_chunks(masked, suffix)
    else:
        chunks = _chunks(map(writer.document, masked), suffix)
    # Unlike a join, this does not hold the file twice.
    content = BytesIO()
    content.writelines(chunks)
    write_atomically(path, content.getvalue())


def _otlp_chunks(masked: Iterable[Recording], suffix: str) -> Iterator[bytes]:
    if suffix in LINE_SUFFIXES:
        pieces = (piece for recording in masked for piece in otlp_writer.write_text([recording], ""))
        return map(str.encode, pieces)
    return map(str.encode, otlp_writer.write_text(masked, "\n"))


def _chunks(documents: Iterator[Any], suffix: str) -> Iterator[bytes]:
    if suffix in LINE_SUFFIXES:
        yield from (_json(document, None) for document in documents)
    elif suffix in YAML_SUFFIXES:
        from relive.formats.yaml_text import to_yaml

        for number, document in enumerate(documents):
            yield (b"---\n" if number else b"") + to_yaml(document).encode()
    else:
        whole = list(documents)
        yield _json(whole[0] if len(whole) == 1 else whole, 2)


def _json(document: Any, indent: int | None) -> bytes:
    # The escape of a lone surrogate is spelled alike in Python and in JSON.
    return to_json_text(document, indent).encode(errors="backslashreplace") + b"\n"
