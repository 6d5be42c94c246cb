"""The formats that Relive reads."""

from collections.abc import Callable
from typing import Any

from relive.data.errors import FormatError
from relive.formats import gateway, jaeger, langfuse, langsmith, mlflow, phoenix, tempo
from relive.formats.chats import (
    adk,
    atif,
    bedrock,
    chat_log,
    claude_code,
    codex,
    gemini,
    gemini_cli,
    sharegpt,
    strands,
    unsupported,
)
from relive.formats.format import Format, Read, joined_lines, whole_documents
from relive.formats.http_model_calls import import_document
from relive.formats.plugins import plugins
from relive.formats.prompty import journal
from relive.formats.prompty import session as prompty
from relive.formats.spans import otlp
from relive.formats.spans.pages import ExportPage

ALIASES = {"fixture": "relive", "chat": "openai"}


def _is_fixture(document: Any) -> bool:
    return isinstance(document, dict) and "formatVersion" in document


def _traces(
    recognises: Callable[[Any], bool], read: Read, has_next_page: Callable[[Any], bool | None] | None = None
) -> Format:
    """`has_next_page` gives None for a document that is no page."""

    def read_page(document: Any, on_error: Callable[[FormatError], None]) -> list[Any]:
        spans = list(read(document, on_error))
        if has_next_page is None or (has_more := has_next_page(document)) is None:
            return spans
        return [*spans, ExportPage(frozenset(span.trace_id for span in spans), has_more)]

    return Format(recognises, read_page, gives_spans=True)


_CHAT = [
    Format(chat_log.recognises, lambda document, _: chat_log.from_rows(document), is_general=True),
    joined_lines(chat_log.is_message, chat_log.from_rows, is_general=True),
]

_CHAT_LOGS = dict.fromkeys(("openai", "responses", "anthropic", "vercel"), _CHAT)

# Each also takes a bare list of its messages, which the reader of chat logs knows in every shape.
_CONVERSATIONS: dict[str, list[Format]] = {
    "atif": atif.FORMATS,
    "gemini-cli": gemini_cli.FORMATS,
    "bedrock": bedrock.FORMATS,
    "strands": strands.FORMATS,
    "gemini": gemini.FORMATS,
    "adk": adk.FORMATS,
    "sharegpt": sharegpt.FORMATS,
    "claude-code": claude_code.FORMATS,
    "codex": codex.FORMATS,
}

_BUILT_IN: dict[str, list[Format]] = {
    "relive": [whole_documents(_is_fixture, import_document, is_verbatim=True)],
    "gateway": [whole_documents(gateway.recognises, gateway.from_gateway, is_verbatim=True)],
    "otlp": [
        _traces(otlp.recognises, otlp.read_spans),
        _traces(lambda document: isinstance(document, bytes), otlp.read_protobuf),
    ],
    "tempo": [_traces(tempo.recognises, tempo.read_spans)],
    "jaeger": [_traces(jaeger.recognises, jaeger.read_spans)],
    "mlflow": [_traces(mlflow.recognises, mlflow.read_spans, mlflow.has_next_page)],
    "phoenix": [_traces(phoenix.recognises, phoenix.read_spans, phoenix.has_next_page)],
    "langfuse": [
        _traces(langfuse.recognises, langfuse.read_spans, langfuse.has_next_page),
        _traces(gateway.recognises, langfuse.read_spans),
    ],
    "langsmith": [_traces(langsmith.recognises, langsmith.read_spans, langsmith.has_next_page)],
    "prompty": [
        whole_documents(prompty.recognises, prompty.from_prompty, is_verbatim=True),
        joined_lines(journal.recognises, journal.recordings, is_verbatim=True),
    ],
}


def _added() -> dict[str, list[Format]]:
    return {
        name: [Format(plugin.recognises, plugin.read)]
        for name, plugin in plugins().items()
        if name not in (*_BUILT_IN, "openai", "responses", "anthropic")
    }


def _known() -> dict[str, list[Format]]:
    """In the order of recognition. Chat logs are last, as other formats hold messages too."""
    added = _added()
    # A format that a package added keeps its name when Relive learns to read it too.
    others = {name: formats for name, formats in (_CONVERSATIONS | _CHAT_LOGS).items() if name not in added}
    return _BUILT_IN | added | others


def known_names() -> str:
    return ", ".join(_known())


def formats_named(name: str | None) -> list[Format]:
    """The formats to try, in order."""
    if name is None:
        # A package may add a reader for a log that Relive would refuse.
        groups = [*_BUILT_IN.values(), *_added().values(), unsupported.FORMATS, *_known().values()]
        return list(dict.fromkeys(format for formats in groups for format in formats))
    formats = _known().get(ALIASES.get(name.lower(), name.lower()))
    if formats is None:
        raise FormatError(f"unknown format {name!r}; use one of {known_names()}")
    return formats + _CHAT if formats in _CONVERSATIONS.values() else formats
