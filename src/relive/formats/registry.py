"""The formats that Relive reads."""

from collections.abc import Callable, Iterable
from typing import Any

from relive.formats import chat, fixture, gateway
from relive.formats.format import Format, Read, joined_lines, whole_documents
from relive.formats.plugins import plugins
from relive.formats.prompty import journal
from relive.formats.prompty import session as prompty
from relive.formats.recording import Recording
from relive.formats.trace_formats import TRACE_FORMATS
from relive.model.errors import FormatError

ALIASES = {"fixture": "relive", "chat": "openai"}


def _is_fixture(document: Any) -> bool:
    return isinstance(document, dict) and "formatVersion" in document


_CHAT = [
    whole_documents(chat.recognises, chat.from_chat),
    joined_lines(chat.is_message, lambda lines: [chat.from_chat(lines)]),
]

_CHAT_LOGS = dict.fromkeys(("openai", "responses", "anthropic"), _CHAT)

_BUILT_IN: dict[str, list[Format]] = {
    "relive": [whole_documents(_is_fixture, fixture.import_document)],
    "gateway": [whole_documents(gateway.recognises, gateway.from_gateway)],
    **TRACE_FORMATS,
    "prompty": [
        whole_documents(prompty.recognises, prompty.from_prompty),
        joined_lines(journal.recognises, journal.recordings),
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
