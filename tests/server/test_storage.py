"""What is on disk: each message once, no secret, and nothing of a deleted session."""

import os
import time
from contextlib import closing
from threading import Event

from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import text

from relive.data.history import History
from relive.data.recording import Turn
from relive.formats.fixture import from_document
from relive.formats.recording import Recording
from relive.server.store import codec
from relive.server.store.messages import MessageTree
from relive.server.store.retention import remove_expired
from tests.support import strategies
from tests.support.otlp_requests import PROTOBUF, ids, ok, send, span, stored_text, trace_id
from tests.support.server import Server


def marker():
    return f"mark{os.urandom(12).hex()}"


def model_call(trace, *contents, **more):
    messages = [{"role": "user", "content": content} for content in contents]
    return span(trace, 2, 1, type="generation", input=messages, **more)


@given(strategies.values)
def test_the_codec_keeps_every_type(value):
    assert strategies.identical(codec.decode(codec.encode(value)), value)


@given(st.lists(st.lists(st.sampled_from([0, 1, True, 1.0]), min_size=1, max_size=6), max_size=8))
def test_any_histories_come_back_from_their_tree(chats):
    chats = [[{"content": content} for content in chat] for chat in chats]
    tree = MessageTree(None, 1)
    references = [tree.store(History(chat, ((0, 0), (0, 1), (1, len(chat))))) for chat in chats]
    chunk = tree.new_chunk()

    class OneChunk:
        def scalars(self, query):
            return [chunk["messages"]]

    if chats:
        reopened = MessageTree(OneChunk(), 1)
        reopened.add_chunk(chunk["digests"], chunk["links"])
        loaded = [reopened.load(*reference) for reference in references]
        assert strategies.identical([list(history) for history in loaded], chats)
        assert [reopened.store(history) for history in loaded] == references
        assert reopened.new_chunk() is None


def test_a_message_is_stored_once_across_requests_and_system_prompts(server, api):
    said = marker()
    for turn in range(1, 6):
        send(api, model_call(turn, f"It is {turn} o'clock", said, *["yes"] * turn, session="s", at=turn))
    assert stored_text(server).count(said) == 1
    last = ok(api.get("/sessions/s"))["traces"][-1]["observations"][0]["input"]
    assert [message["content"] for message in last] == ["It is 5 o'clock", said, *["yes"] * 5]


def test_real_conversations_take_under_1500_bytes_a_span(tmp_path, shared_data):
    from benchmarks import traffic

    with Server(tmp_path) as server:
        for body in traffic.requests(shared_data, 3):
            assert server.api.post("/otel/v1/traces", content=body, headers=PROTOBUF).status_code == 200
    assert sum(file.stat().st_size for file in server.data.iterdir()) < 1500 * 3 * traffic.BATCH


def test_deleting_a_session_removes_its_content_and_no_other(server, api):
    private, shared = marker(), marker()
    # The trace passes through the session that stays, and must leave nothing there.
    send(api, model_call(1, shared, private, session="stays"), model_call(2, shared, session="stays"))
    send(api, span(1, 1, session="goes", input=private))
    ok(api.post("/scores", json={"name": "n", "value": 1, "traceId": trace_id(1), "comment": private}))
    assert private in stored_text(server)

    ok(api.delete("/sessions/goes"))
    assert private not in stored_text(server)
    assert not any(private.encode() in file.read_bytes() for file in server.data.glob("*"))
    assert (ids(api, "/sessions"), ids(api, "/traces"), ids(api, "/scores")) == (["stays"], [trace_id(2)], [])
    assert api.get("/sessions/goes").status_code == api.delete("/sessions/goes").status_code == 404
    assert ok(api.get("/sessions/stays"))["traces"][0]["input"] is not None


def test_a_secret_is_masked_on_every_route_that_writes(server, api):
    password = marker()
    error = f"cannot open db://app:{password}@db.invalid"
    call = model_call(1, error, output={"role": "assistant", "content": error})
    send(api, span(1, 1, session="s", input=error, status_message=error, level="ERROR"), call)
    ok(api.put("/sessions/u/recording", json=Recording("u", traces=[Turn("t", input=error)]).to_dict()))
    ok(
        api.post(
            "/v2/datasets", json={"name": "set", "description": error, "metadata": {"password": password}}
        )
    )
    ok(
        api.post(
            "/dataset-items", json={"datasetName": "set", "id": "i", "input": error, "metadata": [error]}
        )
    )
    result = {
        "runName": "r",
        "datasetItemId": "i",
        "runDescription": error,
        "metadata": {"failures": [error]},
    }
    ok(api.post("/dataset-run-items", json=result))
    ok(api.post("/scores", json=[{"name": "n", "value": error, "sessionId": "s", "comment": error}]))
    stored = stored_text(server)
    assert "@db.invalid" in stored
    assert password not in stored
    assert server.keys[1] not in stored
    fields = from_document(ok(api.get("/sessions/s/recording"))).redaction["fields"]
    assert "$.turns[0].input" in [field["path"] for field in fields]


def test_a_secret_has_one_placeholder_in_a_project_and_another_elsewhere(server, api):
    def masks(api):
        for trace, password in enumerate(("first-secret", "second-secret", "first-secret"), 1):
            send(api, span(trace, 1, at=trace, session="s", type="tool", input={"password": password}))
        return [
            trace["observations"][0]["input"]["password"] for trace in ok(api.get("/sessions/s"))["traces"]
        ]

    first, second, again = masks(api)
    assert first == again != second
    assert first.startswith("[REDACTED-secret-")
    assert first not in masks(server.project().api)


def test_retention_spares_what_is_new_and_what_a_case_points_to(server, project):
    api = project.api
    names = ["by-session", "by-trace", "also", "snake", "42", "pooled", "unpinned", "old"]
    send(api, *(span(number, 1, session=name) for number, name in enumerate(names, 1)), span(99, 1))
    ok(api.post("/v2/datasets", json={"name": "set", "metadata": {"defaults": {"also": ["pooled"]}}}))
    for item in (
        {"id": "c", "metadata": {"source_session_id": "snake"}},
        {"id": "d", "metadata": {"sourceSessionId": 42}},
        {"id": "a", "metadata": {"sourceSessionId": "unpinned"}},
        {"id": "a", "metadata": {"sourceSessionId": "by-session", "also": ["also"]}},
        {"id": "a", "status": "ARCHIVED"},
        {"id": "b", "sourceTraceId": trace_id(2)},
    ):
        ok(api.post("/dataset-items", json={"datasetName": "set", **item}))
    owner = "SELECT project FROM keys WHERE public_key = :key"
    age = text(f"UPDATE sessions SET updated_at = 1 WHERE project = ({owner})")
    with closing(server.open_database()) as database:
        database.write(lambda connection: connection.execute(age, {"key": project.keys[0]}))
        send(api, span(98, 1, session="new"))
        assert remove_expired(database, 86_400, Event()) == 3
    assert sorted(ids(api, "/sessions")) == sorted([*names[:-2], "new"])
    assert len(ids(api, "/traces")) == 7


def test_a_server_with_retention_sweeps_by_itself(tmp_path):
    with Server(tmp_path, arguments=["--retention-days", "0.000001"]) as server:
        send(server.api, span(1, 1, session="s"))
        deadline = time.monotonic() + 60
        while "retention removed 1 " not in server.output and time.monotonic() < deadline:
            time.sleep(0.05)
        assert ids(server.api, "/sessions") == []
