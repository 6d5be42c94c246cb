import asyncio
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import relive
from relive.remote import background
from tests.remote.shop import session
from tests.support.relay import HANG
from tests.support.server import ON_SQLITE, Server


@pytest.fixture(autouse=True)
def no_uploader_left(monkeypatch):
    monkeypatch.setattr(background, "_LONGEST_PAUSE_SECONDS", 0.5)
    yield
    background.close_uploaders()


def stored(project):
    return {each["id"] for each in project.api.get("/sessions", params={"limit": 100}).json()["data"]}


def spooled():
    return list(Path(".relive/unsent").glob("*.json"))


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_server_killed_under_load_loses_no_session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(background, "MOST_WAITING", 10)
    with Server(tmp_path / "server") as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        for number in range(80):
            session(f"s{number}", upload="background")
            if number == 30:
                until(lambda: stored(server))
            if number == 40:
                server.kill()
        until(spooled)
        server.start()
        until(lambda: len(stored(server)) >= 80 and not spooled())
        assert stored(server) == {f"s{number}" for number in range(80)}


@ON_SQLITE
def test_a_hung_server_holds_up_nothing_and_the_next_process_sends_the_spool(project, relay):
    relay.fault = lambda *_: HANG
    for name in "abc":
        with relive.record(name, upload="background", metadata={"password": "Tr0ub4dor9"}):
            pass
    until(lambda: len(spooled()) == 3)
    assert not any("Tr0ub4dor9" in path.read_text() for path in spooled())
    background.close_uploaders()
    relay.fault = lambda *_: None
    session("d", upload="background")
    until(lambda: stored(project) == set("abcd"))


@pytest.fixture
def spare(tmp_path, monkeypatch):
    """The spool cannot be written. This gives the folder that stands in for it."""
    (tmp_path / "file").touch()
    monkeypatch.setenv("RELIVE_SPOOL_DIR", str(tmp_path / "file"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return tmp_path / f"relive-unsent-{os.geteuid()}"


@ON_SQLITE
def test_the_next_process_sends_what_an_unwritable_spool_could_not_take(project, relay, spare, caplog):
    relay.fault = lambda *_: 503
    session("a", upload="background")
    background.close_uploaders()
    assert str(spare) in caplog.text and len(list(spare.iterdir())) == 1
    relay.fault = lambda *_: None
    session("b", upload="background")
    until(lambda: stored(project) == {"a", "b"} and not any(spare.iterdir()))


@ON_SQLITE
def test_with_no_folder_of_its_own_a_session_waits_in_memory(project, relay, spare, caplog):
    spare.mkdir()
    spare.chmod(0o777)
    relay.fault = lambda *_: 503
    with ThreadPoolExecutor() as pool:
        pool.submit(session, "a", upload="background").result()
    until(lambda: "could not be saved" in caplog.text)
    relay.fault = lambda *_: None
    until(lambda: stored(project) == {"a"})
    assert not any(spare.iterdir())


@ON_SQLITE
def test_a_session_that_the_server_will_never_take_is_kept_for_push(project, relay, caplog):
    relay.fail("PUT /api/public/sessions/big", 413)
    session("big", upload="background"), session("small", upload="background")
    until(lambda: stored(project) == {"small"} or "big" in stored(project))
    assert "relive push" in caplog.text and any(".for-" not in path.name for path in spooled())


@ON_SQLITE
def test_a_forked_child_and_its_parent_both_send_theirs_before_they_end(project):
    script = """
import multiprocessing, relive
def talk(name):
    with relive.record(name, upload="background") as session, session.turn("hi"):
        pass
talk("parent")
child = multiprocessing.get_context("fork").Process(target=talk, args=["child"])
child.start()
child.join()
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True, timeout=100)
    assert stored(project) | {path.name.partition("-")[0] for path in spooled()} == {"parent", "child"}


@ON_SQLITE
def test_a_session_outside_the_sample_is_recorded_and_not_sent(relay):
    assert session("s", upload=True, sample=0).tool_calls() and relay.requests == []
    for options in ({"sample": 5}, {"upload": "later"}):
        with pytest.raises(ValueError, match=next(iter(options))):
            relive.record("s", **options)


@ON_SQLITE
def test_a_waiting_upload_leaves_the_default_executor_free(relay):
    free = threading.Event()
    relay.fault = lambda *_: None if free.wait(60) else 500

    async def talk():
        async with relive.record("s", upload=True):
            pass

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        talking = asyncio.create_task(talk())
        await asyncio.sleep(0)
        await asyncio.to_thread(free.set)
        await talking

    asyncio.run(main())
    assert relay.count("PUT") == 1 and not spooled()
