import os
import resource
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from threading import Event

import httpx
import pytest

from relive.server.errors import Unavailable
from relive.server.store import database
from tests.support.otlp_requests import ids, ok, post, send, span, trace_id
from tests.support.pages import Visitor
from tests.support.server import DATABASES, Postgres, Server, postgres


def batch(number):
    history = [{"role": "user", "content": f"Message {earlier}"} for earlier in range(number % 7 + 1)]
    calls = (span(number, step, 1, type="generation", input=history) for step in range(2, 11))
    return span(number, 1, session=f"s{number % 3}"), *calls


@contextmanager
def under_load(api):
    """Sends batches from three threads. Gives the status of each by its number, None if no reply came."""
    statuses, numbers, stop = {}, count(1), Event()

    def keep_sending():
        while not stop.is_set():
            number, status = next(numbers), None
            with suppress(httpx.TransportError):
                status = post(api, *batch(number)).status_code
            statuses[number] = status
            if status != 200:
                time.sleep(0.02)

    with ThreadPoolExecutor(3) as pool:
        senders = [pool.submit(keep_sending) for _ in range(3)]
        try:
            yield statuses
        finally:
            stop.set()
    for sender in senders:
        sender.result()


def wait_for(statuses, status, times):
    """Until that many more replies have this status."""
    wanted, deadline = list(statuses.values()).count(status) + times, time.monotonic() + 120
    while list(statuses.values()).count(status) < wanted:
        assert time.monotonic() < deadline, statuses
        time.sleep(0.01)


def assert_whole(api, statuses):
    traces = [trace for name in ids(api, "/sessions") for trace in ok(api.get(f"/sessions/{name}"))["traces"]]
    assert {trace_id(number) for number, status in statuses.items() if status == 200} <= {
        t["id"] for t in traces
    }
    assert len(ids(api, "/traces")) == len(traces)
    for trace in traces:
        lengths = [len(step["input"]) for step in trace["observations"][1:]]
        assert lengths == [int(trace["id"], 16) % 7 + 1] * 9


@pytest.mark.parametrize("kind", DATABASES)
def test_a_kill_during_ingest_loses_no_acknowledged_span(tmp_path, kind):
    server = Server(tmp_path, kind).start()
    with under_load(server.api) as statuses:
        try:
            wait_for(statuses, 200, 20)
        finally:
            server.kill()
    assert set(statuses.values()) <= {200, None}
    with server:
        assert_whole(server.api, statuses)


def test_a_restart_of_postgres_under_load_gives_503_and_then_recovers(tmp_path):
    cluster = Postgres()
    with Server(tmp_path, cluster.new_database()) as server:
        with under_load(server.api) as statuses:
            wait_for(statuses, 200, 10)
            cluster.stop()
            wait_for(statuses, 503, 5)
            assert server.api.get("/health").status_code == 503
            assert server.api.get("/sessions").headers["Retry-After"] == "1"
            cluster.start()
            wait_for(statuses, 200, 10)
        assert set(statuses.values()) == {200, 503}
        assert_whole(server.api, statuses)
    cluster.remove()


@pytest.mark.parametrize("kind", DATABASES)
def test_servers_that_start_at_once_on_a_new_database_agree(tmp_path, kind):
    url = postgres().new_database() if kind == "postgres" else kind
    servers = [Server(tmp_path, url) for _ in range(3)]
    with ExitStack() as running, ThreadPoolExecutor(6) as pool:
        apis = [server.api for server in pool.map(running.enter_context, servers)]
        assert len({ok(api.get("/projects"))["data"][0]["id"] for api in apis}) == 1
        # Each trace's spans go to different servers at once, and the late root moves the trace.
        spans = [
            each
            for number in range(1, 13)
            for each in (batch(number)[1], span(number, 3, 1, session="passing"), batch(number)[0])
        ]
        list(pool.map(lambda position: send(apis[position % 3], spans[position]), range(len(spans))))
        for api in apis:
            assert sorted(ids(api, "/sessions")) == ["s0", "s1", "s2"]
            assert [row["observationCount"] for row in ok(api.get("/traces"))["data"]] == [3] * 12
            assert ok(api.get("/sessions/s1")) == ok(apis[0].get("/sessions/s1"))


def test_deleting_a_session_while_it_is_written_leaves_only_whole_traces(api):
    with under_load(api) as statuses:
        for _ in range(6):
            wait_for(statuses, 200, 2)
            assert api.delete("/sessions/s1").status_code in (200, 404)
    assert set(statuses.values()) == {200}
    assert_whole(api, {number: status for number, status in statuses.items() if number % 3 != 1})


def test_a_writer_waits_for_another_program_and_gives_up_as_unavailable(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.2)
    with closing(database.Database(database.locate(tmp_path, None))) as store:
        store.write(lambda connection: connection.exec_driver_sql("CREATE TABLE notes (text)"))
        with closing(sqlite3.connect(tmp_path / "relive.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(Unavailable, match="locked"):
                store.write(lambda connection: None)
        assert store.write(lambda connection: "done") == "done"


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux limits a running process")
def test_a_full_disk_gives_503_and_loses_nothing(tmp_path):
    large = span(2, 1, session="large", input=os.urandom(2**21).hex())
    with Server(tmp_path) as server:
        send(server.api, span(1, 1, session="small"))
        _, most = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2**20, most))
        assert (post(server.api, large).status_code, ids(server.api, "/sessions")) == (503, ["small"])
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (most, most))
        send(server.api, large)
        assert ids(server.api, "/sessions") == ["large", "small"]


@pytest.mark.parametrize("database", DATABASES)
def test_a_faulty_statement_is_logged_with_its_traceback_and_not_shown(tmp_path, database):
    with Server(tmp_path, database) as server, Visitor(server) as visitor:
        with closing(server.open_database()) as store:
            store.write(lambda connection: connection.exec_driver_sql("DROP TABLE counts"))
        for reply in (
            post(server.api, span(1, 1)),
            server.api.get("/sessions?page=2"),
            visitor.get("/sessions"),
        ):
            assert (reply.status_code, "counts" in reply.text) == (503, False)
        assert server.output.count("[SQL: ") == 3 and "Traceback" in server.output
