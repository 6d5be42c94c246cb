"""MLflow's traces, of versions 2 and 3: one alone, the rows of `search_traces`, or a page of its command."""

import re
from collections import Counter
from typing import Any

from relive.data.errors import FormatError
from relive.formats.spans.exports import listed
from relive.formats.spans.mapping import to_span
from relive.formats.spans.mlflow_dialect import SESSION_TAGS
from relive.formats.spans.records import filled, raw_span, rows_of
from relive.formats.spans.span import OnError, Span, read_each, report
from relive.values.decoding import first_of, from_json_text, items, label, named, table
from relive.values.plain import check_depth

_IDS = frozenset({"trace_id", "request_id"})
_METADATA = ("trace_metadata", "request_metadata")
_AS_TEXT = re.compile(r'\{\s*"info":')
_NUMBERED = re.compile(r"(.+)_([1-9]\d{0,5})")


def recognises(document: Any) -> bool:
    if traces := _traces(document):
        return _is_trace(traces[0])
    return type(document) is dict and document.keys() == {"traces", "next_page_token"}


def has_next_page(document: Any) -> bool | None:
    """None unless the document is a page of a list."""
    is_page = type(document) is dict and "next_page_token" in document
    return bool(document["next_page_token"]) if is_page else None


def read_spans(document: Any, on_error: OnError = None) -> list[Span]:
    check_depth(document, allowance=8)
    spans = []
    for trace in _traces(document):
        try:
            spans += _read_trace(_whole(trace), on_error)
        except FormatError as error:
            report(error, on_error)
    return spans


def _traces(document: Any) -> list[Any]:
    return [document] if _is_whole(document) else rows_of(document, _IDS)


def _is_whole(value: Any) -> bool:
    """What `to_dict` or `to_json` gives."""
    if type(value) is str:
        return bool(_AS_TEXT.match(value))
    info = value.get("info") if type(value) is dict and "data" in value else None
    return type(info) is dict and bool(_IDS & info.keys())


def _is_trace(value: Any) -> bool:
    if type(value) is not dict or _is_whole(value):
        return _is_whole(value)
    if _is_whole(value.get("trace")) or (_IDS & value.keys() and value.keys() & _METADATA):
        return True
    spans = value.get("spans")
    return type(spans) is list and any(
        "mlflow.spanType" in table(table(it).get("attributes")) for it in spans[:1]
    )


def _whole(trace: Any) -> dict[str, Any]:
    """A trace's facts beside its spans, as a row has them. MLflow 3 also gives the row the whole trace."""
    row = {"trace": trace} if _is_whole(trace) else filled(trace)
    if not _is_whole(row.get("trace")):
        return row
    if not (whole := table(row["trace"])):
        raise FormatError("a trace is not whole JSON; export it again")
    return table(whole.get("info")) | table(whole.get("data"))


def _read_trace(trace: dict[str, Any], on_error: OnError) -> list[Span]:
    trace_id = first_of(trace, *sorted(_IDS))
    if not (records := listed(trace, "spans")):
        raise FormatError(f"trace {trace_id} has no spans; export it with include_spans=True")
    names = _plain_names([table(record) for record in records])

    def read(record: Any) -> Span | None:
        raw = raw_span(filled(record), named(record.get("attributes")))
        raw.name = names.get(raw.name, raw.name)
        return to_span(raw)

    spans = read_each(records, read, f"trace {trace_id}, span", on_error)
    facts = named(trace.get("tags")) | named(first_of(trace, *_METADATA))
    own = {key: value for key, value in facts.items() if not key.startswith("mlflow.")}
    if assessments := items(trace.get("assessments")):
        own["assessments"] = assessments
    for span in spans:
        span.session_id = label(first_of(facts, *SESSION_TAGS)) or span.session_id
        span.user_id = label(facts.get("mlflow.trace.user")) or span.user_id
        span.trace_metadata = own | span.trace_metadata
        span.needs_parent = span.observation.parent_id is not None
    return spans


def _plain_names(records: list[dict[str, Any]]) -> dict[str, str]:
    """Earlier versions number the spans of a trace that share a name, from 1 on."""
    written = (table(record.get("attributes")).get("mlflow.spanFunctionName") for record in records)
    functions = {label(from_json_text(name)) for name in written}
    names = Counter(str(record.get("name")) for record in records)
    numbered = [found for name in names if name not in functions and (found := _NUMBERED.fullmatch(name))]
    sizes = Counter(found[1] for found in numbered)
    are_whole_runs = {
        stem
        for stem, size in sizes.items()
        if size > 1 and stem not in names and all(names[f"{stem}_{at + 1}"] == 1 for at in range(size))
    }
    return {found[0]: found[1] for found in numbered if found[1] in are_whole_runs}
