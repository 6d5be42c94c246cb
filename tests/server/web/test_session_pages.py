import json
from decimal import Decimal

import relive
from relive.data import times
from relive.data.recording import Observation, Turn
from relive.formats.recording import Recording
from relive.formats.spans.otlp_writer import write_json
from relive.server.web.turns import TurnView

LONG_AGO = "2020-03-04T10:00:00.000000000Z"


def session(name, *observations, said="hi", environment=None, start=None):
    turn = Turn("t", input=said, output="done", start_time=start or times.now(), observations=[*observations])
    return Recording(name, environment, traces=[turn])


def test_tables_search_and_filter(visitor):
    visitor.upload(session("old", Observation("1", "TOOL", "ship", error="no"), start=LONG_AGO))
    visitor.upload(session("new", said="100% of my Teapot", environment="staging"))
    visitor.upload(session("replayed", environment="gateway-replay"))
    for query, found in [
        ({}, ["new", "old"]),
        ({"q": "teapot"}, ["new"]),
        ({"q": "%"}, ["new"]),
        ({"q": "old"}, ["old"]),
        ({"environment": "gateway-replay"}, ["replayed"]),
        ({"tool": "ship"}, ["old"]),
        ({"errors": "yes"}, ["old"]),
        ({"errors": "no"}, ["new"]),
        ({"time": "day"}, ["new"]),
        ({"time": "dates", "from": "2020-03-04", "to": "2020-03-04"}, ["old"]),
        ({"time": "dates", "to": "2020-03-03"}, []),
    ]:
        links = [
            link for link in visitor.read("/sessions", **query).links("/session?") if "turn=" not in link
        ]
        assert [link.partition("&q=")[0] for link in links] == [f"/session?id={name}" for name in found]
        assert len(visitor.read("/traces", **query).links("/trace?")) == len(found)


def test_a_search_leads_to_the_turn_with_the_text(visitor):
    turns = [Turn(f"t{n}", input="Well. " * 99 + f"Question {n}.") for n in range(1, 31)]
    visitor.upload(Recording("long", traces=turns))
    _, hit = visitor.read("/sessions", q="question 25.").links("/session?")
    assert hit.endswith("turn=25") and "Question 25" in visitor.read(hit).text


def test_a_trace_of_the_api_names_its_page(visitor):
    visitor.upload(session("a/b", said="Teapot"))
    (trace,) = visitor.project.api.get("/traces").json()["data"]
    assert "Teapot" in visitor.read(trace["htmlPath"]).text


def test_pages_of_a_long_session_show_each_trace_once(visitor):
    turns = [Turn(f"t{n}", input=f"question {n}.", output="yes", start_time=LONG_AGO) for n in range(1, 61)]
    visitor.upload(Recording("long", traces=turns))
    first = visitor.read("/traces")
    second = visitor.read(*first.links("/traces?cursor"))
    assert len({*first.links("/trace?"), *second.links("/trace?")}) == 60
    (back,) = visitor.read(first.links("/trace?")[0]).links("/session?")
    text = visitor.read(back).text
    assert "question 60." in text and "question 40." not in text


def test_values_keep_their_exact_spelling(visitor):
    arguments = {"id": 2**64 + 1, "vast": 10**5000, "mean": float("nan"), "fee": Decimal("2.50")}
    call = Observation("1", "TOOL", "pay", input=arguments, output='{"n":12345678901234567890.10}')
    silent = Observation("2", "TOOL", "ping", input={}, captured=False)
    visitor.upload(session("s", call, silent, said="left\x00right"))
    conversation = visitor.read("/session", id="s")
    for shown in ("18446744073709551617", '"n": 12345678901234567890.10', "left\\u0000right", "Not captured"):
        assert shown in conversation.text
    text = visitor.read(conversation.links("/observation?")[0]).text
    for shown in (f'"vast": 1{"0" * 5000},', '"mean": NaN', "2.50"):
        assert shown in text


def test_a_large_value_is_cut_and_comes_whole_on_demand(visitor):
    image = "iVBOR w0K" * 100_000
    visitor.upload(session("s", Observation("1", "TOOL", "draw", input={}, output=image)))
    assert len(visitor.get("/session?id=s").content) < 20_000
    whole = visitor.get(*visitor.read("/session", id="s").links("/value?"))
    assert whole.text == image and whole.headers["content-type"].startswith("text/plain")


def test_details_and_the_prompty_download_of_an_imported_session(visitor, shared_data, tmp_path):
    (recording,) = relive.import_sessions(shared_data / "prompty/session.json")
    visitor.upload(recording)
    text = visitor.read("/session/details", id=recording.session_id).text
    for shown in (recording.checkpoints[-1]["id"], recording.files[0]["path"], recording.refs[0]["refValue"]):
        assert shown in text
    assert (
        visitor.get("/session/prompty", params={"id": recording.session_id}).json() == recording.to_prompty()
    )


def test_spans_show_their_tokens_and_what_was_masked(visitor):
    call = Observation("1", "TOOL", "log_in", input={"password": "fakepw9-fakepw9"}, output="ok")
    model = Observation("2", "GENERATION", "chat", usage={"input": 1200, "output": 34})
    spans = json.dumps(write_json(session("s", call, model)))
    headers = {"content-type": "application/json"}
    visitor.project.api.post("/otel/v1/traces", content=spans, headers=headers).raise_for_status()
    assert "1,234 tokens" in visitor.read("/session/timeline", id="s").text
    assert "input.password" in visitor.read("/session/details", id="s").text
    assert "fakepw9" not in visitor.get("/session?id=s").text + visitor.get("/session/fixture?id=s").text


def test_bars_follow_their_parents_and_their_times():
    def span(name, parent, start, end):
        moments = {"start_time": times.from_nanos(start * 10**9), "end_time": times.from_nanos(end * 10**9)}
        return Observation(name, "SPAN", name, parent, **moments)

    spans = [
        span("a", None, 0, 10),
        span("b", "gone", 1, 2),
        span("c", "a", 5, 10),
        span("ring", "ring", 3, 2),
    ]
    bars = TurnView(1, None, Turn("t", observations=spans)).bars()
    assert [(bar.observation.id, bar.depth, bar.left, bar.width) for bar in bars] == [
        ("a", 0, 0, 100),
        ("c", 1, 50, 50),
        ("b", 0, 10, 10),
        ("ring", 0, 30, 0.4),
    ]
