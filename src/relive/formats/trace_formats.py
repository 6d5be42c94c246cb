"""The formats whose sessions are assembled from spans."""

from collections.abc import Callable
from typing import Any

from relive.formats import gateway, langfuse, langsmith
from relive.formats.format import Format, Read
from relive.formats.spans import assemble, otlp


def _traces(recognises: Callable[[Any], bool], read: Read) -> Format:
    return Format(recognises, read, assemble.recordings, spans_files=True)


TRACE_FORMATS = {
    "otlp": [
        _traces(otlp.recognises, otlp.read_spans),
        _traces(lambda document: isinstance(document, bytes), otlp.read_protobuf),
    ],
    "langfuse": [
        _traces(langfuse.recognises, langfuse.read_spans),
        _traces(gateway.recognises, langfuse.read_spans),
    ],
    "langsmith": [_traces(langsmith.recognises, langsmith.read_spans)],
}
