import asyncio
import warnings
from pathlib import Path

import pytest

import relive
from relive import load_session
from relive.remote.connection import Connection
from relive.remote.uploads import store_session
from tests.remote.shop import agent, listed, session
from tests.support.relay import LOSE_REPLY


def test_an_agent_that_raises_is_uploaded_too(project):
    with pytest.raises(KeyError), relive.record("s", upload=True) as recorder, recorder.turn("go"):
        raise KeyError("mine")
    assert "KeyError" in load_session("s").turn(0).error


def test_async_with_keeps_the_loop_running(relay):
    async def main():
        loop = asyncio.get_running_loop()
        # This deadlocks if the upload holds the loop.
        relay.fault = lambda *_: asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(30)
        async with relive.record("s", upload=True) as recorder, recorder.turn("go") as turn:
            turn.output = agent("look A1")

    asyncio.run(main())
    relay.fault = lambda *_: None
    assert load_session("s").final_output() == "look A1: 40"


def test_a_failed_upload_is_spooled_for_push(project, relay, cli, caplog):
    relay.fault = lambda *_: 503
    with warnings.catch_warnings(action="error", category=UserWarning):
        first, second = session("s", upload=True), session("s", "look B2", upload=True)
    assert "'s' was not uploaded" in caplog.text and "relive push" in caplog.text
    relay.fault = lambda *_: None
    cli("push", ".relive/unsent")
    stored = [load_session(each["id"]).traces for each in listed(project, "/sessions")]
    assert len(stored) == 2 and first.traces in stored and second.traces in stored


def test_without_credentials_or_a_writable_folder_it_is_still_kept(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("RELIVE_SPOOL_DIR", str(tmp_path / "file"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    recording = session("../s", upload=True)
    (kept,) = tmp_path.glob("relive-unsent-*/*.json")
    assert relive.load_fixture(kept) == recording
    assert "RELIVE_HOST" in caplog.text and str(kept) in caplog.text


def test_a_lost_reply_stores_one_session(project, relay):
    relay.fail("PUT", LOSE_REPLY)
    sent = session("s", upload=True)
    assert [each["id"] for each in listed(project, "/sessions")] == ["s"]
    assert load_session("s") == sent and not Path(".relive").exists()


def test_another_recording_under_a_taken_id_replaces_nothing(project, caplog):
    first, second = session("s", upload=True), session("s", "look B2", upload=True)
    (other,) = {each["id"] for each in listed(project, "/sessions")} - {"s"}
    assert load_session("s") == first
    assert load_session(other).traces == second.traces
    assert other in caplog.text


def test_a_session_that_takes_the_id_just_before_the_upload_is_not_replaced(project, relay):
    rival, mine = session("s", "look B2"), session("s")

    def come_first(method, path):
        if method == "PUT" and "/s/" in path:
            store_session(Connection(**project.connection), rival)

    relay.fault = come_first
    stored = store_session(Connection(), mine)
    assert (load_session("s"), load_session(stored.session_id).traces) == (rival, mine.traces)


def test_nothing_is_uploaded_from_inside_a_replay(relay):
    case = relive.ReplayCase.from_recording(session("s"))
    report = relive.ReplaySuite([case]).run(
        lambda prompt: session("inner", prompt, upload=True).final_output()
    )
    assert report.passed == 1
    assert relay.requests == [] and not Path(".relive").exists()


def test_a_server_without_the_recording_route_gets_spans(project, relay, cli):
    relay.hide_own_routes()
    session("s", "look A1", "refund A1").to_fixture("one.json")
    session("s", "look B2").to_fixture("other.json")
    assert "2 sent" in cli("push", "one.json", "other.json").output
    assert "0 sent, 2 unchanged" in cli("push", "one.json", "other.json").output
    assert load_session("s").user_messages() == ["look A1", "refund A1"]
