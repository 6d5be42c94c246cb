"""The files were written by the real packages, for a lending desk with a scripted model."""

import base64
import json
from pathlib import Path

import pytest

import relive
from tests.formats.spans.building import calls, recording, span

DATA = Path(__file__).parents[2] / "data" / "traces"
PROMPTS, REPLIES = (
    ["Do you have the atlas?", "Lend it to me"],
    ["We have 2 copies.", "It is yours until May."],
)
CALLS = [
    ("find_book", {"title": "atlas"}, {"book": "B7"}),
    ("count_copies", {"book": "B7"}, "2"),
    ("lend_book", {"book": "B7", "days": 14}, {"until": "May"}),
]


def lines(name):
    return [json.loads(line) for line in (DATA / name).read_text().splitlines()]


@pytest.fixture
def read(tmp_path):
    def each(*documents):
        (path := tmp_path / "export.jsonl").write_text("\n".join(map(json.dumps, documents)))
        return list(relive.import_sessions(path))

    return each


def assert_whole(recordings):
    [recorded] = recordings
    assert (recorded.session_id, recorded.warnings, calls(recorded)) == ("chat", [], CALLS)
    assert (recorded.user_messages(), [turn.output for turn in recorded.traces]) == (PROMPTS, REPLIES)
    models = [
        (it.model, it.usage["total"] if it.usage else 12, it.request["temperature"])
        for it in recorded.generations()
    ]
    assert models == [("m-1", 12, 0)] * 4
    assert recorded.tools["lend_book"].parameters["properties"].keys() == {"book", "days"}


def columns_of(rows):
    return list(dict.fromkeys(name for row in rows for name in row))


LAYOUTS = {
    "lines": lambda rows: rows,
    "records": lambda rows: [rows],
    "dicts": lambda rows: [[dict.fromkeys(columns_of(rows), float("nan")) | row for row in rows]],
    "index": lambda rows: [dict(enumerate(rows))],
    "columns": lambda rows: [
        {name: {at: row.get(name) for at, row in enumerate(rows)} for name in columns_of(rows)}
    ],
    "split": lambda rows: [
        {"columns": columns_of(rows), "data": [[*map(it.get, columns_of(rows))] for it in rows]}
    ],
    "table": lambda rows: [{"schema": {}, "data": rows}],
}


@pytest.mark.parametrize("version", ["2.21", "3.19"])
def test_mlflows_traces(read, version):
    traces = lines(f"mlflow-{version}-openai.jsonl")
    assert_whole(read(*traces))
    assert_whole(read([json.dumps(trace) for trace in traces]))
    assert_whole(read({"traces": traces, "next_page_token": None}))
    assert "next one" in read({"traces": traces, "next_page_token": "2"})[0].warnings[0]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("version", ["2.21", "3.19"])
def test_mlflows_dataframe(read, version, layout):
    rows = [
        it["info"] | it["data"] | {"trace": json.dumps(it) if version > "3" else "Trace(request_id=1)"}
        for it in lines(f"mlflow-{version}-openai.jsonl")
    ]
    assert_whole(read(*LAYOUTS[layout](rows)))


def test_mlflow_over_otlp_is_the_same_spans(read):
    traces = lines("mlflow-3.19-openai.jsonl")
    spans = [each for trace in json.loads(json.dumps(traces)) for each in trace["data"]["spans"]]
    for each in spans:
        given = each["attributes"] | {"mlflow.traceTag.session_id": "chat"}
        each["attributes"] = [{"key": key, "value": {"stringValue": text}} for key, text in given.items()]
        each["span_id"] = base64.b64decode(each["span_id"]).hex()
    request = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
    assert_whole(read(request))
    assert_whole(read(request, *traces))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["stock_1", "stock_2"], ["stock", "stock"]),
        (["stock_1_1", "stock_1_2"], ["stock_1", "stock_1"]),
        (["stock_1"], ["stock_1"]),
        (["stock_2", "stock_3"], ["stock_2", "stock_3"]),
        (["stock", "stock_1", "stock_2"], ["stock", "stock_1", "stock_2"]),
    ],
)
def test_mlflows_numbers_are_no_part_of_a_tools_name(read, names, expected):
    attributes = {"mlflow.spanType": '"TOOL"', "mlflow.spanInputs": "{}", "mlflow.spanOutputs": "null"}
    spans = [
        {"name": name, "context": {"trace_id": "0x1", "span_id": f"0x{at}"}, "attributes": attributes}
        for at, name in enumerate(names)
    ]
    [recorded] = read({"info": {"request_id": "1"}, "data": {"spans": spans}})
    assert [(it.name, it.captured, it.output) for it in recorded.tool_calls()] == [
        (it, True, None) for it in expected
    ]


def mlflow_span(number, kind, name, given, result, **others):
    values = {"mlflow.spanType": kind, "mlflow.spanInputs": given, "mlflow.spanOutputs": result, **others}
    return span(
        number, {key: json.dumps(value) for key, value in values.items()}, name=name, parent=number > 1
    )


def test_what_mlflows_integrations_wrap_is_unwrapped():
    recorded = recording(
        mlflow_span(
            1, "AGENT", "Agent.run", {"user_prompt": "Oak?"}, {"output": "4", "_output_tool_name": None}
        ),
        mlflow_span(2, "TOOL", "MCPToolset.list_tools", {}, []),
        mlflow_span(3, "TOOL", "stock", {"tool_name": "stock", "tool_args": {"wood": "oak"}}, 4),
        mlflow_span(4, "TOOL", "tool_Read", {"path": "a"}, {"result": "oak"}, tool_name="Read", tool_id="t1"),
        mlflow_span(
            5, "TOOL", "photo", {"input": {"a": 1}}, ["mlflow-attachment://a-1?content_type=image%2Fpng"]
        ),
        mlflow_span(
            6, "TOOL", "SimpleTool.__call__", {"kwargs": {"a": 1}, "sanitize_inputs_outputs": True}, 1
        ),
    )
    assert (recorded.user_messages(), recorded.final_output()) == (["Oak?"], "4")
    assert calls(recorded) == [
        ("stock", {"wood": "oak"}, 4),
        ("Read", {"path": "a"}, "oak"),
        ("photo", {"input": {"a": 1}}, None),
        ("SimpleTool.__call__", {"a": 1}, 1),
    ]
    assert ["answer of photo" in recorded.warnings[0], "tool's name" in recorded.warnings[1]] == [True, True]


def test_a_trace_with_no_spans_is_named_and_its_neighbour_kept(tmp_path):
    first, second = lines("mlflow-3.19-openai.jsonl")
    (path := tmp_path / "page.json").write_text(
        json.dumps({"traces": [first | {"data": {"spans": []}}, second]})
    )
    found = relive.import_sessions(path)
    assert next(found).user_messages() == PROMPTS[:1]
    with pytest.raises(relive.FormatError, match=f"{first['info']['trace_id']} has no spans"):
        next(found)


def test_phoenixs_spans(read):
    [page] = lines("phoenix-20.24-openai.json")
    spans = page["data"]
    assert_whole(read(page))
    assert_whole(read(spans))
    assert_whole(read({"data": spans[:6], "next_cursor": "a"}, {"data": spans[6:], "next_cursor": None}))
    assert "next one" in read({"data": spans[:6], "next_cursor": "a"})[0].warnings[0]
    assert "is missing" in read(spans[1:])[0].warnings[0]


@pytest.mark.parametrize(
    "written", [1_770_000_000, 1_770_000_000.0, 1_770_000_000_000, 177 * 10**13, 1.77e18, str(177 * 10**16)]
)
def test_a_time_may_be_counted_in_any_unit(read, written):
    [recorded] = read(lines("phoenix-20.24-openai.json")[0]["data"][0] | {"start_time": written})
    assert recorded.traces[0].start_time == "2026-02-02T02:40:00.000000000Z"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_phoenixs_dataframe(read, layout):
    rows = lines("phoenix-20.24-langchain.jsonl")
    tools = [row for row in rows if row["span_kind"] == "TOOL"]
    # The rows are newest first, and quick calls begin in the same millisecond.
    tools[0] |= {key: tools[1][key] for key in ("start_time", "parent_id")}
    tools[0]["end_time"] = tools[1]["end_time"] = tools[1]["start_time"]
    [recorded] = read(*LAYOUTS[layout](rows))
    assert (recorded.user_messages(), recorded.warnings) == (PROMPTS[:1], [])
    assert [call[:2] for call in calls(recorded)] == [call[:2] for call in CALLS[:2]]
    assert recorded.traces[0].start_time.startswith("2026-")
    assert [message["role"] for message in recorded.generations()[1].input] == [
        "user",
        "assistant",
        "tool",
        "tool",
    ]


@pytest.mark.parametrize("name", ["mlflow-3.19-langchain.jsonl", "phoenix-20.24-langchain.jsonl"])
def test_a_graphs_structured_response_is_its_reply(name):
    [recorded] = relive.import_sessions(DATA / name)
    assert recorded.final_output() == {"book": "B7", "copies": 2}
    assert sorted(call.name for call in recorded.tool_calls()) == ["count_copies", "find_book"]
    assert "Loan" not in recorded.tools
