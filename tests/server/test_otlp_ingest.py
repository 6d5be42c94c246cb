import gzip
import json
from itertools import permutations

import httpx
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from relive.formats.fixture import from_document
from relive.formats.spans.assemble import recordings
from relive.formats.spans.otlp import read_protobuf
from relive.server.api import otlp
from relive.server.app import create_app
from tests.support.otlp_requests import (
    JSON,
    PROTOBUF,
    as_json,
    as_protobuf,
    ids,
    ok,
    post,
    send,
    span,
    trace_id,
)

ROUTE = "/otel/v1/traces"


def observations(api, session):
    return [each for trace in ok(api.get(f"/sessions/{session}"))["traces"] for each in trace["observations"]]


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
def test_the_stock_exporter_is_readable_at_once(project, compression):
    basic = next(httpx.BasicAuth(*project.keys).auth_flow(httpx.Request("GET", project.url))).headers
    headers = {"Authorization": basic["Authorization"]}
    exporter = OTLPSpanExporter(
        f"{project.url}/v1/traces", headers=headers, compression=compression, timeout=60
    )
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("shop")
    root = {"session.id": "s", "gateway.trace.input": "Where is A1?", "gateway.trace.output": "Shipped."}
    tool = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "get_order",
        "gen_ai.tool.call.arguments": '{"id": "A1"}',
        "gen_ai.tool.call.result": '{"state": "shipped"}',
    }
    with tracer.start_as_current_span("turn", attributes=root):
        tracer.start_span("execute_tool get_order", attributes=tool).end()
    provider.shutdown()

    (trace,) = ok(project.api.get("/sessions/s?includeIO=true"))["traces"]
    assert (trace["name"], trace["input"], trace["output"]) == ("turn", "Where is A1?", "Shipped.")
    outer, call = trace["observations"]
    assert (call["type"], call["name"], call["parentObservationId"]) == ("TOOL", "get_order", outer["id"])
    assert (call["input"], call["output"]) == ({"id": "A1"}, {"state": "shipped"})


@pytest.mark.parametrize(
    ("encode", "headers", "empty"), [(as_json, JSON, b"{}"), (as_protobuf, PROTOBUF, b"")]
)
def test_the_reply_has_the_requests_type(api, encode, headers, empty):
    body = encode(span(1, 1, session="s"))
    in_two_streams = gzip.compress(body[:20]) + gzip.compress(body[20:])
    for content, coding in (
        (body, "identity"),
        (in_two_streams, "gzip"),
        (b"", "identity"),
        (empty, "identity"),
    ):
        reply = api.post(ROUTE, content=content, headers=headers | {"Content-Encoding": coding})
        assert (reply.status_code, reply.content) == (200, empty)
        assert reply.headers["Content-Type"] == headers["Content-Type"]
    assert ids(api, "/traces") == [trace_id(1)]


def test_json_takes_either_case_of_hex_numbers_for_times_and_unknown_fields(api):
    odd = span(0xABC, 1, session="s") | {"traceId": trace_id(0xABC).upper(), "startTimeUnixNano": 5, "new": 1}
    ok(api.post(ROUTE, content=as_json(odd), headers={"Content-Type": "application/json; charset=utf-8"}))
    assert ok(api.get(f"/traces/{trace_id(0xABC)}"))["timestamp"] == "1970-01-01T00:00:00.000000005Z"


def test_a_body_that_cannot_be_decoded_gets_a_status_with_its_cause(api):
    reply = api.post(ROUTE, content=b"\xff\xff\xff", headers=PROTOBUF)
    status = Status.FromString(reply.content)
    assert (reply.status_code, status.code) == (400, 3)
    assert "protobuf" in status.message
    for body, cause in ((b'{"resourceSpans": [', "not JSON"), (b'{"resourceSpans": 5}', "must be a list")):
        reply = api.post(ROUTE, content=body, headers=JSON)
        assert (reply.status_code, cause in reply.json()["message"]) == (400, True)
    for body in (b"not gzip", gzip.compress(b"{}")[:-3]):
        assert api.post(ROUTE, content=body, headers=JSON | {"Content-Encoding": "gzip"}).status_code == 400
    assert api.post(ROUTE, content=b"{}", headers={"Content-Type": "text/plain"}).status_code == 415
    assert api.post(ROUTE, content=b"{}", headers=JSON | {"Content-Encoding": "br"}).status_code == 415


@pytest.mark.parametrize("poison", [span(2, 2) | {"traceId": "abcd"}, span(2, 2, session="s" * 501)])
def test_a_poisoned_batch_keeps_its_neighbours(api, poison):
    batch = span(1, 1, session="s"), poison, span(3, 3, session="s")
    partial = ok(post(api, *batch))["partialSuccess"]
    assert (int(partial["rejectedSpans"]), partial["errorMessage"][:5]) == (1, "span ")
    reply = api.post(ROUTE, content=as_protobuf(*batch), headers=PROTOBUF)
    assert ExportTraceServiceResponse.FromString(reply.content).partial_success.rejected_spans == 1
    assert sorted(ids(api, "/traces")) == [trace_id(1), trace_id(3)]


def test_a_span_that_breaks_the_store_costs_only_itself(server, project, monkeypatch):
    from starlette.testclient import TestClient

    def store_spans(database, owner, spans, real=otlp.store_spans):
        if any(each.observation.name == "odd" for each in spans):
            raise KeyError("a fault of ours")
        real(database, owner, spans)

    monkeypatch.setattr(otlp, "store_spans", store_spans)
    database = server.open_database()
    body = as_json(*(span(number, 1, name="odd" if number == 4 else "fine") for number in range(1, 8)))
    reply = TestClient(create_app(database)).post("/v1/traces", content=body, headers=JSON, auth=project.keys)
    database.close()
    assert int(reply.json()["partialSuccess"]["rejectedSpans"]) == 1
    assert sorted(ids(project.api, "/traces")) == [trace_id(number) for number in (1, 2, 3, 5, 6, 7)]


@pytest.mark.parametrize(
    ("on_root", "on_child", "expected"), [("s", None, "s"), (None, "s", "s"), ("root", "child", "root")]
)
def test_the_whole_trace_lands_in_its_session_in_any_order(api, on_root, on_child, expected):
    history = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    for trace, order in enumerate(permutations(range(3)), 1):
        spans = [
            span(trace, 1, session=on_root),
            span(trace, 2, 1, at=1, session=on_child),
            span(trace, 3, 1, at=2, type="generation", input=history),
        ]
        for position in order:
            send(api, spans[position])
    assert ids(api, "/sessions") == [expected]
    traces = ok(api.get(f"/sessions/{expected}"))["traces"]
    assert [[each["input"] for each in trace["observations"]] for trace in traces] == [
        [None, None, history]
    ] * 6
    assert len(ids(api, "/traces")) == 6
    assert api.get(f"/sessions/{trace_id(6)}").status_code == 404


def test_an_orphan_is_one_turn_and_merges_when_its_parent_comes(api):
    send(api, span(1, 2, 1, at=5, session="s", type="tool", name="ping"), span(1, 3, 1, at=6, session="s"))
    assert len(ok(api.get("/sessions/s"))["traces"]) == 1
    send(api, span(1, 1, name="turn", input="Hello"))
    (trace,) = ok(api.get("/sessions/s"))["traces"]
    assert (trace["name"], trace["input"], len(trace["observations"])) == ("turn", "Hello", 3)


def test_a_trace_with_no_session_is_listed_as_a_trace_and_loads_by_its_id(api):
    send(api, span(1, 1, input="Hello"))
    assert ids(api, "/sessions") == []
    assert [row["sessionId"] for row in ok(api.get("/traces"))["data"]] == [None]
    assert from_document(ok(api.get(f"/sessions/{trace_id(1)}/recording"))).user_messages() == ["Hello"]


def test_a_span_sent_twice_counts_once_and_its_id_is_free_in_another_trace(api):
    usage = {"input": 10, "output": 2}
    model_call = span(1, 2, 1, type="generation", usage_details=usage)
    wrapper = span(1, 1, session="s", type="agent", usage_details=usage)
    send(api, model_call, model_call, wrapper)
    send(api, model_call, wrapper, span(2, 2, at=9, session="s"))
    (session,) = ok(api.get("/sessions"))["data"]
    assert (session["traceCount"], session["observationCount"]) == (2, 3)
    assert session["usage"] == {"input": 10, "output": 2, "total": 12}
    assert len(observations(api, "s")) == 3


def test_nul_nan_surrogates_and_huge_integers_stay_whole_in_strict_json(api):
    answer = {
        "text": "left\x00right",
        "mean": float("nan"),
        "half": "\ud800",
        "big": 10**40,
        "esc": "\x1b0000",
    }
    send(
        api,
        span(1, 1, name="a\x00b", session="s\x00\x1b0041", input="left\x00right\ud800"),
        span(1, 2, 1, type="tool", name="stats\x00", input={"q": "\x00"}, output=answer),
    )
    assert ids(api, "/sessions", search="t\x00r", tool="stats\x00") == ["s\x00\x1b0041"]
    shown = observations(api, "s%00%1B0041")[1]["output"]
    assert (shown["text"], shown["mean"], shown["big"]) == ("left\x00right", {"$float": "nan"}, 10**40)
    recording = from_document(ok(api.get("/sessions/s%00%1B0041/recording")))
    assert json.dumps(recording.tool_calls()[0].output) == json.dumps(answer)
    assert recording.user_messages() == ["left\x00right\ud800"]


def test_a_tool_span_with_no_output_is_not_captured(api):
    send(api, span(1, 1, session="s", type="tool", name="ping", input={}) | {"droppedAttributesCount": 2})
    recording = from_document(ok(api.get("/sessions/s/recording")))
    assert not recording.tool_calls()[0].captured
    assert any("dropped 2 attributes" in warning for warning in recording.warnings)


def test_model_calls_with_no_span_around_them_are_one_turn_on_both_routes(api):
    asked = [{"role": "user", "content": "Ping it"}]
    call = {"id": "c", "type": "function", "function": {"name": "ping", "arguments": "{}"}}
    request = {"role": "assistant", "content": None, "tool_calls": [call]}
    answered = [*asked, request, {"role": "tool", "tool_call_id": "c", "content": "pong"}]
    send(api, span(1, 1, session="s", type="generation", input=asked, output=request))
    send(api, span(2, 2, at=5, session="s", type="generation", input=answered, output="Done"))
    document = ok(api.get("/sessions/s/recording"))
    assert [call.output for call in from_document(document).tool_calls()] == ["pong"]
    assert [trace["id"] for trace in ok(api.get("/sessions/s"))["traces"]] == [trace_id(1)]
    ok(api.put("/sessions/s/recording", json=document))
    assert len(ok(api.get("/sessions/s/recording"))["turns"]) == 1


def test_real_conversations_read_back_as_the_command_line_imports_them(api, shared_data):
    from benchmarks import traffic, trials

    spans = [
        each
        for trial in trials.read_trials(shared_data)[:12]
        for each in traffic.spans_of(trial, trial["id"])
    ]
    bodies = [traffic.encode(spans[start : start + 37]) for start in range(0, len(spans), 37)]
    for body in reversed(bodies):
        assert api.post(ROUTE, content=body, headers=PROTOBUF).status_code == 200
    imported = recordings(each for body in bodies for each in read_protobuf(body))
    assert len(imported) == 12
    for recording in imported:
        assert from_document(ok(api.get(f"/sessions/{recording.session_id}/recording"))) == recording


def test_a_warning_keeps_its_status_message(api):
    send(api, span(1, 1, session="s", level="WARNING", status_message="slow"))
    (shown,) = ok(api.get("/sessions/s"))["traces"][0]["observations"]
    assert (shown["level"], shown["statusMessage"]) == ("WARNING", "slow")
