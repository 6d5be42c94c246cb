"""Spans as plain JSON objects, as Phoenix and MLflow give them, and the dataframes that hold them."""

import base64
import math
from collections.abc import Set
from typing import Any

from relive.data.errors import FormatError
from relive.formats.spans.exports import listed, required_id, time_of
from relive.formats.spans.raw import RawSpan
from relive.values.decoding import first_of, label, named, table

_FAILED = ("ERROR", "STATUS_CODE_ERROR", "2")


def rows_of(document: Any, columns: Set[str]) -> list[Any]:
    """The rows in any layout of pandas, or in a page of an API. Each row has one of the `columns`."""
    if type(document) is not dict or not document:
        return []
    if found := columns & document.keys():
        if type(cells := document[min(found)]) is not dict:
            return [document]
        return [{name: table(column).get(row) for name, column in document.items()} for row in cells]
    rows, names = first_of(document, "data", "traces"), document.get("columns")
    if type(rows) is not list:
        first = next(iter(document.values()))
        return list(document.values()) if type(first) is dict and columns & first.keys() else []
    if type(names) is list:
        return [dict(zip(map(str, names), row, strict=False)) if type(row) is list else row for row in rows]
    return rows


def filled(row: Any) -> dict[str, Any]:
    """Without the cells that a dataframe has only because other rows need them."""
    if type(row) is not dict:
        raise FormatError(f"expected an object, found {str(row)[:40]!r}")
    return {
        key: cell
        for key, cell in row.items()
        if cell is not None and not (type(cell) is float and math.isnan(cell))
    }


def raw_span(record: dict[str, Any], attributes: dict[str, Any]) -> RawSpan:
    dotted = {key: record[f"context.{key}"] for key in ("trace_id", "span_id") if f"context.{key}" in record}
    ids = record | table(record.get("context")) | dotted
    status = table(record.get("status"))
    code = record.get("status_code") or first_of(status, "code", "status_code")
    message = record.get("status_message") or first_of(status, "message", "description")
    parent = label(first_of(record, "parent_id", "parent_span_id"))
    return RawSpan(
        _hex(required_id(ids, "trace_id")),
        _hex(required_id(ids, "span_id")),
        parent and _hex(parent),
        label(record.get("name")) or "",
        time_of(record, "start_time_unix_nano", "start_time"),
        time_of(record, "end_time_unix_nano", "end_time"),
        attributes,
        resource=named(table(record.get("resource")).get("attributes")),
        events=[
            (str(it.get("name")), named(it.get("attributes"))) for it in map(table, listed(record, "events"))
        ],
        error=(label(message) or "") if str(code).upper() in _FAILED else None,
    )


def _hex(text: str) -> str:
    """As in OTLP, so that a span counts once however it came. Padding gives base64 away."""
    return base64.b64decode(text).hex() if text.endswith("=") else text.removeprefix("tr-").removeprefix("0x")
