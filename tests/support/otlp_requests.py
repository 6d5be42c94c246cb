"""Spans by hand, and what a server holds afterwards."""

import json
from contextlib import closing

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}
START = 1_750_000_000 * 10**9


def trace_id(number):
    return f"{number:032x}"


def span(trace, number, parent=None, *, name="step", at=0, session=None, attributes=None, **observation):
    """One span as OTLP JSON. `observation` holds `type`, `input`, `output`, ...; `at` is in nanoseconds."""
    values = {f"gateway.observation.{key}": value for key, value in observation.items()}
    values |= ({"gateway.session.id": session} if session else {}) | (attributes or {})
    return {
        "traceId": trace_id(trace),
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(START + at),
        "endTimeUnixNano": str(START + at + 1),
        "attributes": [
            {"key": key, "value": {"stringValue": value if isinstance(value, str) else json.dumps(value)}}
            for key, value in values.items()
        ],
    }


def as_json(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


def as_protobuf(*spans):
    request = ExportTraceServiceRequest()
    listed = request.resource_spans.add().scope_spans.add().spans
    for each in spans:
        added = listed.add(name=each["name"], start_time_unix_nano=int(each["startTimeUnixNano"]))
        ids = (bytes.fromhex(each[key]) for key in ("traceId", "spanId", "parentSpanId"))
        added.trace_id, added.span_id, added.parent_span_id = ids
        for pair in each["attributes"]:
            added.attributes.add(key=pair["key"]).value.string_value = pair["value"]["stringValue"]
    return request.SerializeToString()


def post(api, *spans):
    return api.post("/otel/v1/traces", content=as_json(*spans), headers=JSON)


def send(api, *spans):
    reply = post(api, *spans)
    assert (reply.status_code, reply.json()) == (200, {})


def ok(reply):
    """The body of a reply that must be a success, in strict JSON."""
    assert reply.is_success, reply.text

    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(reply.content.decode(), parse_constant=refuse)


def ids(api, path, **query):
    """The ids in a list that fits one page. Its total must agree."""
    listed = ok(api.get(path, params={"limit": 1000, **query}))
    assert listed["meta"]["totalItems"] == len(listed["data"])
    return [row["id"] for row in listed["data"]]


def stored_text(server):
    """Every row of every table, with what is compressed opened."""
    import zstandard
    from sqlalchemy import text

    from relive.server.store.schema import metadata

    with closing(server.open_database()) as database, database.read() as connection:
        rows = [
            row for table in metadata.tables for row in connection.execute(text(f"SELECT * FROM {table}"))
        ]
    cells = [cell for row in rows for cell in row]
    is_packed = lambda cell: isinstance(cell, bytes) and cell.startswith(zstandard.FRAME_HEADER)  # noqa: E731
    return "\n".join(str(zstandard.decompress(cell) if is_packed(cell) else cell) for cell in cells)
