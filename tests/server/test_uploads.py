import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from hypothesis import given, settings

import relive
from relive.data.history import History
from relive.data.recording import Observation, Raised, ToolInfo, Turn
from relive.formats.fixture import from_document
from relive.formats.recording import Recording
from tests.support import strategies
from tests.support.otlp_requests import JSON, ids, ok, send, span, trace_id


def upload(api, recording, **query):
    path = f"/sessions/{quote(recording.session_id, safe='')}/recording"
    return ok(api.put(path, json=recording.to_dict(), params=query))["traceIds"]


def download(api, session_id):
    return from_document(ok(api.get(f"/sessions/{quote(session_id, safe='')}/recording")))


def chat(session_id, *said, **fields):
    return Recording(
        session_id, traces=[Turn(f"turn-{n}", input=text) for n, text in enumerate(said)], **fields
    )


def test_any_value_comes_back_with_its_type(api):
    @settings(max_examples=25)
    @given(strategies.values)
    def check(value):
        messages = [{"role": "user", "content": value}]
        observations = [
            Observation("a", "TOOL", "t", input={"v": value}, output=value, raised=Raised("E", [value])),
            Observation("b", "GENERATION", input=messages, output=value, request={"tools": messages}),
            Observation("c", "SPAN", input={"state": {"messages": messages, "v": value}}, output=[value]),
        ]
        turn = Turn("turn-0", input=value, output=messages, observations=observations)
        recording = Recording("s", metadata={"v": value}, tools={"t": ToolInfo(True)}, traces=[turn])
        upload(api, recording)
        assert download(api, "s").to_dict() == recording.to_dict()
        ok(api.get("/sessions/s"))

    check()


def test_checkpoints_files_and_refs_are_kept(api, shared_data):
    (recording,) = relive.import_sessions(shared_data / "prompty" / "session.json")
    body = gzip.compress(json.dumps(recording.to_dict()).encode())
    ok(
        api.put(
            f"/sessions/{recording.session_id}/recording",
            content=body,
            headers=JSON | {"Content-Encoding": "gzip"},
        )
    )
    assert recording.checkpoints and recording.files and recording.refs
    assert download(api, recording.session_id).to_prompty() == recording.to_prompty()


def test_an_upload_replaces_the_one_before_and_turn_ids_may_repeat_between_sessions(api):
    first = upload(api, chat("a/b", "one", "two", "three"))
    other = upload(api, chat("a/b/recording", "one"))
    assert upload(api, chat("a/b", "one", "two", "three")) == first
    assert upload(api, chat("a/b", "uno", "dos")) == first[:2]
    assert sorted(ids(api, "/traces")) == sorted(first[:2] + other)
    traces = ok(api.get("/sessions/a/b"))["traces"]
    assert [(trace["id"], trace["input"]) for trace in traces] == [(first[0], "uno"), (first[1], "dos")]
    assert download(api, "a/b/recording").user_messages() == ["one"]


def test_of_uploads_that_want_a_new_id_at_once_one_is_stored(api):
    def create(said):
        body = chat("s", said).to_dict()
        return api.put("/sessions/s/recording", json=body, headers={"If-None-Match": "*"}).status_code

    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(create, "0123"))
    assert sorted(statuses) == [200, 412, 412, 412]
    assert download(api, "s").user_messages() == [str(statuses.index(200))]


def test_turns_keep_their_order_whatever_their_times(api):
    recording = chat("s", "one", "two", "three")
    recording.traces[0].start_time = "9999-01-01T00:00:00.000000000Z"
    recording.traces[1].start_time = "0001-01-01T00:00:00.000000000Z"
    upload(api, recording)
    assert download(api, "s") == recording


def test_a_session_may_have_no_turns(api):
    upload(api, chat("s", "one"))
    upload(api, Recording("s", "staging"))
    assert (ids(api, "/sessions", environment="staging"), ids(api, "/traces")) == (["s"], [])
    assert download(api, "s") == Recording("s", "staging")


def test_a_replay_is_filed_under_the_trace_id_that_its_client_chose(api):
    upload(api, chat("replay", "one", "two", environment="gateway-replay"), traceId="X")
    trace = ok(api.get("/traces/X"))
    assert (trace["input"], trace["sessionId"], trace["environment"]) == ("one", "replay", "gateway-replay")
    assert ids(api, "/sessions") == ids(api, "/traces") == []
    taken = api.put("/sessions/other/recording?traceId=X", json=chat("other", "one").to_dict())
    assert taken.status_code == 409


def test_a_session_that_goes_back_to_its_server_keeps_its_spans_and_is_not_doubled(api):
    send(api, span(1, 1, session="s", input="one"))
    pinned = download(api, "s")
    send(api, span(2, 1, at=5, session="s", input="two"))
    assert upload(api, pinned) == [trace_id(1)]
    send(api, span(1, 2, 1, at=1, name="late"))
    recording = download(api, "s")
    assert recording.user_messages() == ["one", "two"]
    assert [each.name for each in recording.turn(0).observations] == ["step", "late"]


def test_what_is_no_fixture_is_refused_and_the_upload_before_stays(api):
    upload(api, chat("s", "one"))
    newer = chat("s").to_dict() | {"formatVersion": 99}
    for body, cause in (
        ([], "not a Relive fixture"),
        (newer, "newer"),
        (newer | {"formatVersion": 1, "turns": 3}, "turns"),
    ):
        reply = api.put("/sessions/s/recording", json=body)
        assert (reply.status_code, cause in reply.json()["message"]) == (400, True)
    assert download(api, "s").user_messages() == ["one"]


def test_a_huge_session_comes_back_whole(api):
    messages, turns = [{"role": "system", "content": "Be brief."}], []
    for number in range(1500):
        messages.append({"role": "user", "content": f"Message {number}"})
        history = History(messages, ((0, len(messages)),))
        steps = [
            Observation(f"t{step}", "TOOL", "look", input={"n": step}, output=number) for step in range(9)
        ]
        turns.append(
            Turn(f"turn-{number}", observations=[Observation("g", "GENERATION", input=history), *steps])
        )
    turns[700].output = "iVBORw0KGgo" * 400_000
    document = Recording("huge", traces=turns).to_dict()
    ok(api.put("/sessions/huge/recording", json=document))
    assert ok(api.get("/sessions/huge/recording")) == document
    assert ok(api.get("/sessions"))["data"][0]["observationCount"] == 15_000


def test_a_long_reply_is_streamed_whole(api):
    upload(api, chat("s", *(f"{number} " + "word " * 500_000 for number in range(4))))
    reply = api.get("/sessions/s")
    assert "Content-Length" not in reply.headers
    assert [(trace["input"][0], len(trace["input"])) for trace in ok(reply)["traces"]] == [
        (n, 2_500_002) for n in "0123"
    ]
