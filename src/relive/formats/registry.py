"""The formats that Relive knows: its own table, and those of the entry point group `relive.formats`."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from relive.formats import chat, fixture, gateway
from relive.model.errors import FormatError
from relive.model.recording import Recording

Join = Callable[[list[Any]], Iterable[Recording]]


class Format(Struct, frozen=True):
    """`read` gives a document's sessions, or with `join` the pieces that sessions are made of."""

    recognises: Callable[[Any], bool]
    read: Callable[[Any], Iterable[Any]]
    join: Join | None = None
    spans_files: bool = False
    """A session's pieces may lie in several files."""


def _is_fixture(document: Any) -> bool:
    return isinstance(document, dict) and "formatVersion" in document and "sessionId" in document


_CHAT = (
    Format(chat.recognises, chat.read),
    Format(chat.is_message, lambda message: [message], chat.read),
)

# In the order of recognition: chat logs are last, as traces hold messages too.
_BUILT_IN: dict[str, tuple[Format, ...]] = {
    "relive": (Format(_is_fixture, lambda document: [fixture.from_document(document)]),),
    "gateway": (Format(gateway.recognises, lambda document: [gateway.from_gateway(document)]),),
    "openai": _CHAT,
    "responses": _CHAT,
    "anthropic": _CHAT,
}
_ALIASES = {"fixture": "relive", "chat": "openai"}


def known_names() -> str:
    return ", ".join(_BUILT_IN)


def formats_named(name: str | None) -> list[Format]:
    """The formats to try, in order."""
    if name is None:
        return [format for formats in _BUILT_IN.values() for format in formats]
    formats = _BUILT_IN.get(_ALIASES.get(name.lower(), name.lower()))
    if formats is None:
        raise FormatError(f"unknown format {name!r}; use one of {known_names()}")
    return list(formats)
