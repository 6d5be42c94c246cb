"""The formats that Relive reads."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from relive.formats import chat, fixture, gateway, langfuse, langsmith, prompty
from relive.formats.plugins import plugins
from relive.formats.prompty import journal
from relive.formats.spans import assemble, otlp
from relive.model.errors import FormatError
from relive.model.recording import Recording

Read = Callable[[Any, Callable[[FormatError], None]], Iterable[Any]]
"""Takes a document, and where to report a part of it that had to be left out."""
Join = Callable[[list[Any]], Iterable[Recording]]

ALIASES = {"fixture": "relive", "chat": "openai"}


class Format(Struct, frozen=True):
    """`read` gives a document's sessions, or with `join` the pieces that sessions are made of."""

    recognises: Callable[[Any], bool]
    read: Read
    join: Join | None = None
    spans_files: bool = False
    """A session's pieces may lie in several files."""


def _whole(recognises: Callable[[Any], bool], read: Callable[[Any], Recording]) -> Format:
    return Format(recognises, lambda document, _: [read(document)])


def _lines(recognises: Callable[[Any], bool], join: Join) -> Format:
    return Format(recognises, lambda line, _: [line], join)


def _traces(recognises: Callable[[Any], bool], read: Read) -> Format:
    return Format(recognises, read, assemble.recordings, spans_files=True)


def _is_fixture(document: Any) -> bool:
    return isinstance(document, dict) and "formatVersion" in document


_CHAT = [
    _whole(chat.recognises, chat.from_chat),
    _lines(chat.is_message, lambda lines: [chat.from_chat(lines)]),
]

_CHAT_LOGS = dict.fromkeys(("openai", "responses", "anthropic"), _CHAT)

_BUILT_IN: dict[str, list[Format]] = {
    "relive": [_whole(_is_fixture, fixture.import_document)],
    "gateway": [_whole(gateway.recognises, gateway.from_gateway)],
    "otlp": [
        _traces(otlp.recognises, otlp.read_spans),
        _traces(lambda document: isinstance(document, bytes), otlp.read_protobuf),
    ],
    "langfuse": [
        _traces(langfuse.recognises, langfuse.read_spans),
        _traces(gateway.recognises, langfuse.read_spans),
    ],
    "langsmith": [_traces(langsmith.recognises, langsmith.read_spans)],
    "prompty": [
        _whole(prompty.recognises, prompty.from_prompty),
        _lines(journal.recognises, journal.recordings),
    ],
}


def _known() -> dict[str, list[Format]]:
    """In the order of recognition. Chat logs are last, as other formats hold messages too."""
    added = {
        name: [Format(plugin.recognises, _without_reports(plugin.read))]
        for name, plugin in plugins().items()
        if name not in _BUILT_IN | _CHAT_LOGS
    }
    return _BUILT_IN | added | _CHAT_LOGS


def _without_reports(read: Callable[[Any], Iterable[Recording]]) -> Read:
    return lambda document, _: read(document)


def known_names() -> str:
    return ", ".join(_known())


def formats_named(name: str | None) -> list[Format]:
    """The formats to try, in order."""
    if name is None:
        return [format for formats in _known().values() for format in formats]
    formats = _known().get(ALIASES.get(name.lower(), name.lower()))
    if formats is None:
        raise FormatError(f"unknown format {name!r}; use one of {known_names()}")
    return formats
