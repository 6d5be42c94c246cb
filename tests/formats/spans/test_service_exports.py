"""The files and pages that Tempo, Jaeger, Langfuse 4 and LangSmith give today."""

import json

import pytest
from click.testing import CliRunner
from langsmith.types.run import Run

import relive
from relive.cli import main
from tests.formats.spans.building import calls
from tests.support.trace_exports import (
    CALLS,
    PROMPT,
    REPLY,
    jaeger_trace,
    langfuse_rows,
    langsmith_runs,
    tempo_batches,
)

ROWS, RUNS = langfuse_rows()[::-1], langsmith_runs()
EXPORTS = {
    "tempo": [{"batches": tempo_batches()}],
    "tempo-v2": [{"trace": {"resourceSpans": tempo_batches()}, "metrics": {}}],
    "jaeger": [{"data": [jaeger_trace()], "total": 0, "errors": None}],
    "jaeger-trace": [jaeger_trace()],
    "jaeger-v3": [{"result": {"resourceSpans": tempo_batches()}}],
    "langfuse-download": [{"observations": ROWS, "scores": []}],
    "langfuse-table": [ROWS],
    "langfuse-pages": [{"data": ROWS[:2], "meta": {"cursor": "a"}}, {"data": ROWS[2:], "meta": {}}],
    "langfuse-empty-end": [{"data": ROWS, "meta": {"cursor": "a"}}, {"data": [], "meta": {}}],
    "langsmith-pages": [{"items": RUNS[:1], "next_cursor": "a"}, {"items": RUNS[1:], "next_cursor": None}],
}


def saved(folder, *documents):
    (folder / "in").mkdir()
    for number, document in enumerate(documents):
        (folder / "in" / f"{number}.json").write_text(json.dumps(document))
    return folder / "in"


def read(folder, *documents):
    return list(relive.import_sessions(saved(folder, *documents)))


@pytest.mark.parametrize("name", EXPORTS)
def test_it_pins_and_replays_to_pass_and_its_broken_twin_fails(name, tmp_path):
    def lending(book):
        def agent(prompt, tools):
            tools["find_book"]({"title": "atlas"})
            tools["lend_book"]({"book": book})
            return REPLY

        return agent

    done = CliRunner().invoke(
        main, ["pin", str(saved(tmp_path, *EXPORTS[name])), "--to", str(tmp_path / "suite")]
    )
    assert done.exit_code == 0, done.output
    [case] = relive.suite(tmp_path / "suite")
    recorded = case.recording()
    assert (recorded.user_messages(), recorded.final_output(), recorded.warnings) == ([PROMPT], REPLY, [])
    assert calls(recorded)[:2] == CALLS
    assert [case.run(lending(book)).status for book in ("B7", "B8")] == ["PASS", "FAIL"]


def test_the_sample_runs_are_what_langsmith_defines():
    assert not any(Run.model_validate(run).model_extra for run in RUNS)


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ({"data": ROWS, "meta": {"cursor": "a"}}, "last page was not given"),
        ({"data": ROWS, "meta": {"page": 1, "totalPages": 2}}, "last page was not given"),
        ({"items": RUNS, "next_cursor": "a"}, "last page was not given"),
        ({"runs": RUNS, "cursors": {"next": "a"}}, "last page was not given"),
        (
            {"data": [{k: v for k, v in row.items() if "put" not in k} for row in ROWS], "meta": {}},
            "fields=basic,io",
        ),
        ({"items": [{k: v for k, v in run.items() if "put" not in k} for run in RUNS]}, "INPUTS and OUTPUTS"),
        ({"data": ROWS[:2], "meta": {}}, "a part of trace t is missing"),
        ({"items": RUNS[1:]}, "a part of trace r0 is missing"),
        ({"trace": {"resourceSpans": tempo_batches()}, "status": "PARTIAL"}, "only a part"),
    ],
)
def test_a_part_of_a_session_is_named_as_one(page, words, tmp_path):
    done = CliRunner().invoke(main, ["pin", str(saved(tmp_path, page)), "--to", str(tmp_path / "suite")])
    assert words in done.output


def test_another_sessions_last_page_ends_nothing(tmp_path):
    pages = {"data": ROWS, "meta": {"cursor": "a"}}, {"data": langfuse_rows("other", "u"), "meta": {}}
    assert {each.session_id: len(each.warnings) for each in read(tmp_path, *pages)} == {"s": 1, "other": 0}


def test_a_listing_of_many_sessions_is_whole_with_its_last_page(tmp_path):
    first = {"data": [*ROWS, *langfuse_rows("b", "u")], "meta": {"cursor": "a"}}
    sessions = read(tmp_path, first, {"data": langfuse_rows("c", "v"), "meta": {"cursor": None}})
    assert [each.warnings for each in sessions] == [[], [], []]


def test_an_answer_that_langfuse_cut_is_not_served(tmp_path):
    rows = langfuse_rows()
    rows[1]["metadata"]["attributes.gen_ai.tool.call.result"] = "word " * 40
    [recorded] = read(tmp_path, {"data": rows, "meta": {}})
    assert not recorded.tool_calls()[0].captured
    assert "expandMetadata" in recorded.warnings[0]


def test_counts_as_text_scores_tags_and_unknown_fields_are_kept(tmp_path):
    rows = langfuse_rows(tags=["beta"], promptName="desk-v2")
    rows[0] |= {"type": "GENERATION", "usageDetails": '{"input": "8", "output": "3"}'}
    [recorded] = read(tmp_path, {"observations": rows, "scores": [{"name": "helpful", "value": 1}]})
    assert recorded.summary["usage"]["totalTokens"] == 11
    assert (recorded.turn(0).tags, recorded.turn(0).metadata) == (
        ["beta"],
        {"scores": [{"name": "helpful", "value": 1}]},
    )
    assert recorded.tool_calls()[0].metadata["langfuse"] == {"promptName": "desk-v2"}


def test_jaegers_tags_logs_and_processes(tmp_path):
    trace = jaeger_trace()
    trace["spans"][2]["tags"][2:] = [{"key": "error", "type": "bool", "value": True}]
    fields = {"event": "exception", "exception.type": "Gone", "exception.message": "lent out"}
    trace["spans"][2]["logs"] = [{"fields": [{"key": key, "value": value} for key, value in fields.items()]}]
    [recorded] = read(tmp_path, trace)
    call = recorded.tool_calls()[1]
    assert (recorded.session_id, call.error, call.parent_id) == ("s", "Gone: lent out", f"{1:016x}")
    assert call.end_time == "2026-02-02T02:40:03.000900000Z"


@pytest.mark.parametrize("fault", [{"startTime": "noon"}, {"tags": [7]}, {"spanID": None}, {"logs": {}}])
def test_a_bad_jaeger_span_is_named(fault, tmp_path):
    trace = jaeger_trace()
    trace["spans"][1] |= fault
    with pytest.raises(relive.FormatError, match="span 2: "):
        read(tmp_path, trace)


def test_a_chat_too_long_for_otlp_is_refused_and_nothing_is_written(tmp_path):
    messages = [
        {"role": role, "content": f"{n} " * 40} for n in range(1000) for role in ("user", "assistant")
    ]
    source, target = saved(tmp_path, {"id": "long", "messages": messages}), tmp_path / "out.json"
    done = CliRunner().invoke(main, ["convert", str(source), "--to", "otlp", "-o", str(target)])
    assert (done.exit_code, target.exists()) == (2, False)
    assert "repeats the conversation" in done.output
