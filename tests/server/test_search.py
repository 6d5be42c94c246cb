import json

import pytest

import relive
from relive.data.recording import Observation, Turn
from relive.formats.recording import Recording
from relive.remote.connection import Connection
from relive.remote.uploads import store_session
from relive.server.web.matches import pieces
from tests.support.otlp_requests import ids, ok, send, span, trace_id


def test_every_word_is_found_in_any_order_wherever_it_stands(api):
    answer = json.dumps({"code": "QX7R2M", "note": "first\nZoë", "city": "東京都港区"})
    send(
        api,
        span(1, 1, session="chat-41", input="My teapot leaks", attributes={"user.id": "mina_77"}),
        span(
            1, 2, 1, name="find_order", type="tool", input={"sku": 90210, "why": 'a "crack"'}, output=answer
        ),
        span(2, 1, session="chat-41", at=9, input="Thanks", output="A courier comes on Friday"),
        span(3, 1, session="other", input="My teapot is fine"),
    )
    for search in (
        "qx7r2m",
        "leaks my",
        "mina_77",
        "90210 crack",
        "zoë",
        "港区",
        "X7R",
        "chat-41 find_order",
    ):
        assert ids(api, "/sessions", search=search) == ["chat-41"], search
        assert ids(api, "/traces", search=search) == [trace_id(1)], search
    assert ids(api, "/sessions", search="friday  teapot") == ["chat-41"]
    assert ids(api, "/traces", search="friday teapot") == []
    for search in ("leaks fine", "nZoë", "mina_7_", "{}"):
        assert ids(api, "/sessions", search=search) == [], search
    assert ok(api.get("/sessions", params={"search": "teapot", "limit": 1}))["meta"]["totalItems"] == 2
    assert ids(api, "/sessions", search=" ".join(f"w{n}" for n in range(200))) == []


def test_search_follows_a_trace_that_moves_and_forgets_a_replaced_upload(project):
    api, connection = project.api, Connection(**project.connection)
    send(api, span(1, 2, 1, type="tool", input={}, output="walnut"))
    send(api, span(1, 1, session="late"))
    assert ids(api, "/sessions", search="walnut late") == ["late"]
    for said in ("almond", "pecan"):
        upload = Recording("up", metadata={"userId": "u-9"}, traces=[Turn("t", input=said)])
        ok(api.put("/sessions/up/recording", json=upload.to_dict()))
    store_session(connection, Recording("no-turns"))
    assert ids(api, "/sessions", search="almond") == []
    assert ids(api, "/sessions", search="pecan u-9") == ids(api, "/sessions", userId="u-9") == ["up"]
    assert ids(api, "/sessions", search="no-turns") == ["no-turns"]


def test_an_answer_that_reports_an_error_counts_and_a_reply_that_speaks_of_one_does_not(project):
    steps = {
        "text": Observation("1", "TOOL", "pay", output="Error: no funds"),
        "data": Observation("1", "TOOL", "pay", output={"success": False}),
        "fine": Observation("1", "TOOL", "pay", output={"error": None}),
        "reply": Observation("1", "GENERATION", output="Error 42 means that the card expired"),
    }
    for name, step in steps.items():
        store_session(
            Connection(**project.connection), Recording(name, traces=[Turn("t", observations=[step])])
        )
    assert sorted(ids(project.api, "/sessions", errors=True)) == ["data", "text"]


@pytest.mark.parametrize("server", ["sqlite"], indirect=True)
def test_the_errors_filter_finds_the_failed_calls_of_real_conversations(project, shared_data):
    expected = set()
    for recording in relive.import_sessions(shared_data / "airline/conversations.jsonl"):
        store_session(Connection(**project.connection), recording)
        if any(str(call.output).startswith("Error") for call in recording.tool_calls()):
            expected.add(recording.session_id)
    assert len(expected) == 12 and set(ids(project.api, "/sessions", errors=True)) == expected


def test_marks_stand_on_the_original_letters():
    marked = pieces("Große Straße 5 (a+b)", "STRASSE a+b")
    assert [piece.text for piece in marked if piece.is_match] == ["Straße", "a+b"]
    assert "".join(piece.text for piece in marked) == "Große Straße 5 (a+b)"


def test_a_run_that_goes_on_in_a_new_trace_is_listed_as_one_turn(api):
    user = {"role": "user", "content": "Close my account"}
    call = {"id": "c", "type": "function", "function": {"name": "close", "arguments": "{}"}}
    asking = {"role": "assistant", "content": None, "tool_calls": [call]}
    resumed = [user, asking, {"role": "tool", "tool_call_id": "c", "content": "closed"}]
    for trace, (sent, reply) in enumerate(
        [([user], asking), (resumed, {"role": "assistant", "content": "Done"})], 1
    ):
        model = span(trace, 10 + trace, trace, at=trace, type="generation", input=sent, output=reply)
        send(api, span(trace, trace, at=trace, session="s", type="agent"), model)
    session = ok(api.get("/sessions/s"))
    assert session["traceCount"] == len(session["traces"]) == 1


def test_punctuation_around_a_code_is_no_part_of_it(api):
    send(
        api,
        span(1, 1, session="s", input="My code is JW6LEQ and I want 50% off"),
        span(2, 1, session="t", input="50"),
    )
    for search in (
        "JW6LEQ.",
        "#JW6LEQ",
        "'JW6LEQ'",
        "“JW6LEQ”?",
        "`JW6LEQ`",
        "(JW6LEQ) -",
        "「JW6LEQ」。",
        "50%",
    ):
        assert ids(api, "/sessions", search=search) == ["s"], search


def test_with_a_tool_the_errors_are_that_tools(project):
    for name, failing in (("pay", "pay"), ("look", "look"), ("fine", None)):
        calls = [Observation(n, "TOOL", n, error="down" if n == failing else None) for n in ("look", "pay")]
        turns = [Turn(call.id, observations=[call]) for call in calls]
        store_session(Connection(**project.connection), Recording(name, traces=turns))
    assert ids(project.api, "/sessions", tool="pay", errors=True) == ["pay"]
    assert sorted(ids(project.api, "/sessions", tool="pay", errors=False)) == ["fine", "look"]
    assert len(ids(project.api, "/traces", tool="pay", errors=True)) == 1
