import json

import pytest

from relive import ReplayCase, ReplaySuite, import_sessions, load_fixture
from relive.data.errors import FormatError
from relive.formats import langfuse
from relive.formats.spans import assemble
from tests.formats.spans.building import calls
from tests.support.agents import repeating

TOPIC = {"topic": "programming"}
# For each framework: how the user's message and the reply begin, and each call with a part of its answer.
EXPECTED = {
    "openai-agents": (
        "What's the weather in Tokyo?",
        "The weather in",
        [("get_weather", {"city": "Tokyo"}, "sunny")],
    ),
    "claude-agent": (
        "What's the weather like",
        "Great!",
        [("mcp__weather__get_weather", {"city": city}, city) for city in ("Berlin", "New York")],
    ),
    "google-adk": ("hi", "Hello Langfuse", [("say_hello", {}, "{'greeting': 'Hello")]),
    "koog": (
        "Greet",
        "Hello my",
        [("ByeTool", {"name": "Bob"}, "Bye"), ("HelloTool", {"name": "Bob"}, "Hello")],
    ),
    "langgraph-python": (
        "Search the web",
        "The search",
        [("Web-Search", {"query": "example"}, "example.com")],
    ),
    "pydantic-ai-tools": (
        "programming",
        "Why do",
        [(f"get_{kind}_suggestion", TOPIC, "idea") for kind in ("pun", "dad_joke", "one_liner")],
    ),
}

TRACE = {"id": "t", "timestamp": "2025-01-31 09:30:00", "projectId": "p", "sessionId": "s", "input": "hi"}
OBSERVATION = {
    "id": "o",
    "traceId": "t",
    "type": "TOOL",
    "name": "sky",
    "startTime": "2025-01-31T10:30:01+01:00",
    "input": {"city": "Oslo"},
    "output": "rain",
}


@pytest.mark.parametrize("framework", EXPECTED)
def test_a_real_trace_gives_its_calls_and_replays_to_pass(framework, shared_data, tmp_path):
    [path] = (shared_data / "frameworks").glob(f"{framework}-*.json")
    [imported] = import_sessions(path)
    recorded = load_fixture(imported.to_fixture(tmp_path / "trace.recording.json"))
    message, reply, expected = EXPECTED[framework]

    assert recorded.warnings == []
    assert recorded.turn(0).user_message().startswith(message)
    assert recorded.final_output().startswith(reply)
    for found, (name, arguments, answer) in zip(calls(recorded), expected, strict=True):
        assert found[:2] == (name, arguments)
        assert answer in str(found[2])
    report = ReplaySuite([ReplayCase.from_recording(recorded, name="trace", exact=True)]).run(repeating())
    assert report.results["trace"].status == "PASS"


@pytest.mark.parametrize(
    "documents",
    [
        [TRACE | {"observations": [OBSERVATION]}],
        [
            {
                "trace": TRACE | {"observations": [OBSERVATION | {"output": None}]},
                "observations": [OBSERVATION],
            }
        ],
        [{"data": [OBSERVATION], "meta": {}}, {"data": [TRACE], "meta": {}}],
        [OBSERVATION, TRACE],
    ],
    ids=["api", "download", "pages", "lines"],
)
def test_every_layout_gives_the_same_turn(documents):
    assert all(map(langfuse.recognises, documents))
    [recorded] = assemble.recordings(span for each in documents for span in langfuse.read_spans(each))

    assert (recorded.session_id, recorded.user_messages()) == ("s", ["hi"])
    assert calls(recorded) == [("sky", {"city": "Oslo"}, "rain")]
    assert recorded.tool_calls()[0].start_time == "2025-01-31T09:30:01.000000000Z"


def test_a_list_of_traces_warns_that_it_lacks_their_observations():
    [recorded] = assemble.recordings(langfuse.read_spans({"data": [TRACE | {"observations": ["o"]}]}))
    assert "by id alone" in recorded.warnings[0]


def test_a_bad_observation_is_named():
    broken = TRACE | {"observations": [OBSERVATION | {"startTime": "noon"}]}
    with pytest.raises(FormatError, match="'noon' is not an ISO 8601 time"):
        langfuse.read_spans(json.loads(json.dumps(broken)))


@pytest.mark.parametrize(
    ("arguments", "given", "answer"),
    [({}, "42", "42"), ("{}", "42", 42), ({}, 42, 42), ({}, "{'wet': True}", {"wet": True})],
)
def test_text_that_the_api_has_parsed_stays_text(arguments, given, answer):
    trace = {"id": "t", "observations": [OBSERVATION | {"input": arguments, "output": given}]}
    assert langfuse.recognises(trace)
    assert calls(*assemble.recordings(langfuse.read_spans(trace))) == [("sky", {}, answer)]


def only_turn(*observations, **fields):
    listed = [OBSERVATION | {"id": str(number)} | each for number, each in enumerate(observations)]
    [recorded] = assemble.recordings(langfuse.read_spans(TRACE | fields | {"observations": listed}))
    return recorded.turn(0)


def test_span_events_that_were_stored_as_payloads_are_read_as_events():
    call = {
        "input": json.dumps([{"role": "tool", "content": '{"city": "Oslo"}', "id": "c"}]),
        "output": json.dumps({"message": '[{"text": "rain"}]', "id": "c"}),
    }
    asked = [{"role": "user", "content": '[{"text": "hi"}]'}]
    turn = only_turn(call, input=asked, output={"message": "Rain.", "finish_reason": "end_turn"})

    assert (turn.input, turn.output) == ("hi", "Rain.")
    assert [(each.input, each.output) for each in turn.tool_calls] == [({"city": "Oslo"}, "rain")]


def test_events_with_an_encoded_body_are_read():
    def body(**fields):
        return {"gen_ai.event.content": json.dumps(fields)}

    asked, choice = (
        [{"role": "user", **body(content="hi")}],
        body(message={"role": "Assistant", "content": "a"}),
    )
    turn = only_turn({"type": "GENERATION", "input": asked, "output": choice}, input=None)
    assert (turn.input, turn.output) == ("hi", "a")


def test_an_answer_that_only_looks_like_an_event_is_kept():
    answer = {"message": "sent", "id": "7"}
    assert only_turn({"output": answer}).tool_calls[0].output == answer
