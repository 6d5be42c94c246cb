"""A request that is shared with the worker process is stored as if one process had handled it."""

import itertools
import os
import random
import select
import signal
import socket
import sys
from contextlib import closing
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from relive.server.api import otlp, span_worker
from relive.server.app import create_app
from tests.support.otlp_requests import JSON, PROTOBUF, as_json, as_protobuf, ids, ok, send, span
from tests.support.server import Server

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the worker runs only on Linux"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]
RULES = {"role": "system", "content": "Be brief. " * 400}


def conversation(number, turns):
    messages, session = [RULES], f"s{number}"
    for turn in range(turns):
        trace, at = number * 100 + turn + 1, turn * 100
        messages.append({"role": "user", "content": f"Where is order {number}-{turn}?"})
        reply = {"role": "assistant", "content": f"In depot {turn % 2}."}
        yield span(trace, 2, 1, at=at + 1, type="generation", input=messages, output=reply)
        yield span(trace, 3, 1, at=at + 2, name="find", type="tool", input={"id": turn}, output=[number])
        messages.append(reply)
        state = {"gateway.trace.output": {"messages": messages}}
        yield span(trace, 1, at=at, session=session, input=messages[-2], attributes=state)


def traffic():
    return [each for number in range(6) for each in conversation(number, 5)]


@pytest.fixture
def clients(server, monkeypatch):
    """Of a server with a worker and of one without, each for its own project. `whole` counts fallbacks."""
    monkeypatch.setattr(span_worker, "_SHARED_SIZES", range(1, 2**30))
    with closing(server.open_database()) as database, socket.socket() as listener:
        shared, alone = (TestClient(create_app(database), "http://testserver/api/public") for _ in range(2))
        shared.auth, alone.auth, shared.whole = server.project().keys, server.project().keys, []

        def store(call, *rest, real=otlp._store):
            if call.request.app is shared.app:
                shared.whole.append(call)
            real(call, *rest)

        monkeypatch.setattr(otlp, "_store", store)
        worker = shared.app.state.span_worker = span_worker.SpanWorker(listener)
        yield shared, alone
        worker.stop()


def stored(api):
    rows = ok(api.get("/sessions"))["data"]
    summaries = [
        {key: value for key, value in row.items() if key not in ("projectId", "updatedAt")} for row in rows
    ]
    recordings = [ok(api.get(f"/sessions/{row['id']}/recording")) for row in rows]
    return (
        summaries,
        recordings,
        ids(api, "/traces"),
        ids(api, "/sessions"),
        ids(api, "/sessions", search="3-2"),
    )


@pytest.mark.parametrize("seed", range(3))
def test_any_order_and_cut_of_spans_is_stored_alike(clients, seed):
    chance, spans = random.Random(seed), traffic()
    spans = [spans[at] for at in sorted(range(len(spans)), key=lambda at: at + chance.random() * 20 * seed)]
    spans += chance.sample(spans, 10)
    cuts = [0, *sorted(chance.sample(range(1, len(spans)), 3)), len(spans)]
    spell, headers = (as_json, JSON) if seed == 1 else (as_protobuf, PROTOBUF)
    for api in clients:
        for start, stop in itertools.pairwise(cuts):
            api.post("/otel/v1/traces", content=spell(*spans[start:stop]), headers=headers).raise_for_status()
    shared, alone = clients
    assert stored(shared) == stored(alone)
    assert (len(ids(shared, "/traces")), shared.whole) == (30, [])


def test_a_secret_that_one_half_marks_is_masked_in_the_other(clients):
    def telling(trace, marked, bare):
        return span(trace, 1, session="told", type="tool", input={"password": marked}, output=f"try {bare}")

    shared, _ = clients
    send(shared, telling(9001, "plum-4471", "fern-9023"), *traffic(), telling(9002, "fern-9023", "plum-4471"))
    first, last = (
        turn["observations"][0] for turn in ok(shared.get("/sessions/told?includeIO=true"))["traces"]
    )
    assert (first["output"], last["output"]) == tuple(
        f"try {it['input']['password']}" for it in (last, first)
    )
    assert "REDACTED" in first["output"] and "REDACTED" in last["output"] and not shared.whole


@pytest.mark.parametrize("is_named_first", [True, False])
def test_a_secret_of_another_request_is_masked_in_packed_traces(clients, is_named_first):
    named = [span(9001, 1, session="s3", type="tool", input={"password": "order 3-2"}), *conversation(7, 1)]
    for api in clients:
        for spans in (named, traffic()) if is_named_first else (traffic(), named):
            send(api, *spans)
        shown = str(ok(api.get("/sessions/s3/recording")))
        assert "order 3-2" not in shown and "Where is [REDACTED-secret-" in shown and "order 3-4" in shown
    assert clients[0].whole == []


@pytest.mark.parametrize("place", [0, 90])
def test_a_faulty_span_in_either_half_is_refused_alone(clients, place):
    spans = traffic()
    spans.insert(place, span(9001, 1) | {"spanId": "nonsense"})
    shared, alone = clients
    replies = [ok(api.post("/otel/v1/traces", content=as_json(*spans), headers=JSON)) for api in clients]
    assert replies[0] == replies[1] and replies[0]["partialSuccess"]["rejectedSpans"] == "1"
    for api in clients:
        send(api, *conversation(7, 2))
    assert stored(shared) == stored(alone) and len(shared.whole) == 1


def test_a_trace_that_another_writer_stores_meanwhile_keeps_its_spans(clients, monkeypatch):
    for api in clients:
        send(api, span(1, 9, 1, name="early"))
    monkeypatch.setattr(span_worker, "stored_traces", lambda *_: set())
    for api in clients:
        send(api, *conversation(0, 2))
    assert stored(clients[0]) == stored(clients[1])


@pytest.fixture
def short_wait(monkeypatch):
    monkeypatch.setattr(span_worker, "_ANSWER_SECONDS", 0.2)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_nothing_is_lost_with_the_worker(short_wait, clients, caplog, fate):
    shared, alone = clients
    os.kill(shared.app.state.span_worker._process.pid, fate)
    for api in (shared, alone):
        send(api, *conversation(0, 2))
        send(api, *conversation(1, 2))
    assert stored(shared) == stored(alone)
    assert caplog.text.count("worker process was lost") == 1


def test_the_worker_ends_with_a_killed_server(tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("there is no second core")
    server = Server(tmp_path).start()
    try:
        send(server.api, *traffic())
        (worker,) = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children").read_text().split()
        status = os.pidfd_open(int(worker))
    finally:
        server.kill()
    assert select.select([status], [], [], 30)[0]
    os.close(status)
