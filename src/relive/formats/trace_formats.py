"""The formats whose sessions are assembled from spans."""

from collections.abc import Callable
from typing import Any

from relive.data.errors import FormatError
from relive.formats import gateway, jaeger, langfuse, langsmith, mlflow, phoenix, tempo
from relive.formats.format import Format, Read
from relive.formats.spans import otlp
from relive.formats.spans.pages import ExportPage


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


TRACE_FORMATS = {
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
}
