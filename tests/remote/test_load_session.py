import base64
from datetime import date
from decimal import Decimal

import pytest

import relive
from relive import SessionLoadError, load_session
from tests.remote.shop import session
from tests.support.relay import DROP, HANG, Relay
from tests.support.server import free_port


@pytest.mark.parametrize("session_id", ["a/b?c#d", "..", "x/recording", "100%2F", "naïve 会話"])
def test_any_id_comes_back(project, session_id):
    sent = session(session_id, upload=True)
    assert load_session(session_id) == sent


def test_every_value_comes_back_whole(project):
    values = [0, False, "", None, "a\x00b\ud800", float("nan"), 2**20000, b"\x89", Decimal("2.50"), date.max]
    values.append("x" * 1_000_000)
    echo = relive.tool(name="echo")(lambda index: values[index])
    with relive.record("odd", upload=True) as recorder, recorder.turn("go"):
        for index in range(len(values)):
            echo(index)
    assert load_session("odd").to_dict() == recorder.recording.to_dict()


def test_each_failure_has_its_own_message(relay):
    with pytest.raises(SessionLoadError, match="'nope' was not found"):
        load_session("nope")
    with pytest.raises(SessionLoadError, match=r"refused the keys \(HTTP 401\)"):
        load_session("s", secret_key="wrong")
    with pytest.raises(SessionLoadError, match="cannot reach"):
        load_session("s", host=f"http://127.0.0.1:{free_port()}")
    relay.fail("GET", (200, {}, b"<html>Sign in</html>"))
    with pytest.raises(SessionLoadError, match="JSON of a Relive or Gateway server"):
        load_session("s")
    relay.fail("GET", HANG)
    with pytest.raises(SessionLoadError, match=r"timed out after 0\.2 s"):
        load_session("s", timeout_seconds=0.2)


def test_passing_faults_are_retried_a_bounded_number_of_times(relay):
    sent = session("s", upload=True)
    relay.fail("GET", DROP, 503, (429, {"Retry-After": "0"}, b""))
    assert load_session("s") == sent
    for status, tries in ((503, 4), (500, 1)):
        relay.requests.clear()
        relay.fault = lambda *_, status=status: status
        with pytest.raises(SessionLoadError, match=f"HTTP {status}"):
            load_session("s")
        assert len(relay.requests) == tries


def test_keys_follow_no_redirect(project, relay):
    with Relay(project) as elsewhere:
        relay.fail("GET", (307, {"Location": f"{elsewhere.url}/api/public/sessions/s"}, b""))
        with pytest.raises(SessionLoadError, match=f"redirects to {elsewhere.url} "):
            load_session("s")
    assert elsewhere.requests == []


def test_keys_that_a_server_echoes_are_not_shown(project, relay):
    token = base64.b64encode(":".join(project.keys).encode()).decode()
    relay.fail("GET", (500, {}, f"bad\nBasic {token} {project.keys[1]}".encode()))
    with pytest.raises(SessionLoadError, match=r"HTTP 500: bad Basic \[key\] \[key\]$"):
        load_session("s")


def test_a_server_without_the_recording_route_is_read_by_gateways(relay):
    sent = session("s", "look A1", "refund A1", upload=True)
    relay.hide_own_routes()
    loaded = load_session("s")
    assert relay.count("/sessions/s?includeIO=true") == 1
    assert loaded.user_messages() == sent.user_messages()
    assert [(c.name, c.input, c.output) for c in loaded.tool_calls()] == [
        (c.name, c.input, c.output) for c in sent.tool_calls()
    ]


def test_a_session_id_can_be_pinned(project, cli):
    sent = session("from/server", upload=True)
    cli("pin", "from/server", "--to", "pinned")
    assert relive.suite("pinned")[0].recording() == sent
    assert "not found" in cli("pin", "nope", "--to", "pinned", exits=2).output
