import base64
import json
import math

import pytest
from google.protobuf.json_format import MessageToDict, ParseDict
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from relive.data import times
from relive.data.errors import FormatError
from relive.data.recording import Observation, ToolInfo, Turn
from relive.formats.recording import Recording
from relive.formats.spans import assemble, otlp, otlp_writer
from tests.formats.spans.building import asks, calls, document, recording, says, span, tool, user

VALUES = {"text": "é", "empty": "", "no": False, "int": -(2**63), "real": 0.5, "deep": [{"a": [0]}]}
SAMPLE = document(
    span(0xAB, VALUES, droppedAttributesCount=1),
    tool(
        2, "sky", "{}", parent=0xAB, status={"code": 2}, events=[("exception", {"exception.message": "no"})]
    ),
    resource={"deployment.environment": "eu"},
)


def to_protobuf(sent):
    copy = json.loads(json.dumps(sent))
    for each in copy["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for key in ("traceId", "spanId", "parentSpanId"):
            each[key] = base64.b64encode(bytes.fromhex(each[key])).decode()
    return ParseDict(copy, TracesData())


def test_protobuf_and_json_give_the_same_spans():
    spans = otlp.read_protobuf(to_protobuf(SAMPLE).SerializeToString())
    assert spans == otlp.read_spans(SAMPLE)
    assert (spans[0].observation.metadata, spans[1].observation.error) == (VALUES, "no")


def test_an_empty_request_is_read_and_a_cut_one_refused():
    assert otlp.read_protobuf(b"") == otlp.read_spans({}) == []
    with pytest.raises(FormatError, match="not a whole OTLP protobuf"):
        otlp.read_protobuf(to_protobuf(SAMPLE).SerializeToString()[:-3])


@pytest.mark.parametrize("snake_case", [False, True])
def test_json_from_the_stock_protobuf_printer_is_read(snake_case):
    printed = MessageToDict(to_protobuf(SAMPLE), preserving_proto_field_name=snake_case)
    assert otlp.recognises(printed)
    assert otlp.read_spans(printed) == otlp.read_spans(SAMPLE)


def test_ids_may_be_upper_case_and_unknown_fields_are_ignored():
    [read] = otlp.read_spans(document(span(1, spanId="00000000000000AB", novelty=1)))
    assert read.observation.id == "00000000000000ab"


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (span(2, traceId="zz"), "traceId must be 32 hex digits"),
        (span(2, spanId="0" * 16), "not all zero"),
        (span(2, startTimeUnixNano="soon"), "startTimeUnixNano"),
        (span(2, endTimeUnixNano=10**30), "outside the years"),
        (span(2) | {"attributes": {"a": 1}}, "attributes must be a list"),
        (span(2) | {"attributes": [{"key": "a", "value": "bare"}]}, "must look like"),
        (tool(2, "sky", "[" * 300 + "]" * 300), "nested more than 200"),
        (tool(2, "sky", "[" * 100_000), "nested more than 200"),
        (span(2, {"relive.span": "{}"}), "relive.span is damaged"),
        (7, "expected an object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_span_is_reported_and_its_neighbours_kept(broken, cause):
    batch, errors = document(span(1), broken, span(3)), []

    assert len(otlp.read_spans(batch, errors.append)) == 2
    assert len(errors) == 1
    with pytest.raises(FormatError, match=f"span 2: .*{cause}"):
        otlp.read_spans(batch)


def test_a_value_past_the_limit_is_refused():
    with pytest.raises(FormatError, match="32 MiB"):
        otlp.read_spans(document(tool(1, "sky", "{}", "x" * (32 * 2**20 + 1))))


def test_nan_and_huge_integers_are_kept():
    answer = recording(tool(1, "sky", "{}", f'{{"mean": NaN, "count": {10**40}}}')).tool_calls()[0].output
    assert math.isnan(answer["mean"])
    assert answer["count"] == 10**40


texts = st.text(st.characters(), max_size=6) | st.sampled_from(["1", "{}", "tool.sky", "input", "$bytes"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts | st.binary() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
moments = st.none() | st.integers(0, 2**62).map(times.from_nanos)
observations = st.builds(
    Observation,
    id=texts,
    type=st.sampled_from(["TOOL", "GENERATION", "SPAN"]),
    name=texts,
    parent_id=st.none() | texts,
    input=values,
    output=values,
    captured=st.booleans(),
    error=st.none() | texts,
    start_time=moments,
)
turns = st.builds(
    Turn,
    id=texts,
    input=values,
    output=values,
    start_time=moments,
    observations=st.lists(observations, max_size=3),
)


@given(st.lists(turns, min_size=1, max_size=3))
def test_what_is_written_is_valid_and_imports_back_in_any_order(traces):
    written = otlp_writer.write_json(Recording("s", "eu", traces=traces))
    json.dumps(written, allow_nan=False, ensure_ascii=False).encode()

    [back] = assemble.recordings(reversed(otlp.read_protobuf(to_protobuf(written).SerializeToString())))
    assert (back.session_id, back.environment, back.traces) == ("s", "eu", traces)


def test_what_is_written_is_readable_without_relives_own_attribute():
    steps = [
        Observation("g", "GENERATION", input=[user("hi")], output=asks(("c", "sky", {"x": 1})), model="m"),
        Observation("t", "TOOL", "sky", call_id="c", input={"x": 1}, output={"wet": True}),
        Observation("h", "GENERATION", input=[user("hi")], output=says("hello")),
    ]
    tools = {"sky": ToolInfo(writes=False)}
    turn = Turn("1", input="hi", output="hello", observations=steps)
    spans = otlp_writer.write_json(Recording("s", tools=tools, traces=[turn]))["resourceSpans"][0][
        "scopeSpans"
    ][0]["spans"]
    assert recording(*spans).tools == tools

    for each in spans:
        each["attributes"] = [pair for pair in each["attributes"] if pair["key"] != "relive.span"]
    back = recording(*spans)
    assert (back.session_id, back.user_messages(), back.final_output()) == ("s", ["hi"], "hello")
    assert calls(back) == [("sky", {"x": 1}, {"wet": True})]
