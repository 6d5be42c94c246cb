import json
import subprocess

import pytest

from relive import import_sessions
from relive.data.errors import FormatError
from relive.formats.gateway import from_gateway
from tests.support.chat_logs import calls
from tests.support.peers import peer_python


def tool(name, second, **fields):
    return {"id": name, "type": "tool", "name": name, "startTime": f"2025-01-01T10:00:0{second}Z", **fields}


REPLY = {
    "id": "s1",
    "environment": "production",
    "traces": [
        {"id": "late", "timestamp": "2025-01-01T10:30:00Z", "input": "Thanks", "output": {"text": "Bye"}},
        {
            "id": "early",
            "timestamp": "2025-01-01T11:00:00.000000001+01:00",
            "input": [{"role": "user", "content": "Ship it"}],
            "output": "Shipped",
            "tags": ["a"],
            "observations": [
                tool("ship", 2, input={"input": {"w": 2}}, output=0, parentObservationId="look"),
                tool("look", 1, input='{"note": "[4]"}', output="12"),
                tool("ping", 3, input={}, level="ERROR", statusMessage="timed out"),
                tool("lost", 4, input={}),
            ],
        },
    ],
}


def test_a_reply_is_put_in_order_and_keeps_its_values():
    recording = from_gateway(REPLY)

    assert (recording.session_id, recording.environment) == ("s1", "production")
    assert recording.user_messages() == ["Ship it", "Thanks"]
    assert recording.final_output() == {"text": "Bye"}
    assert recording.turn(0).start_time == "2025-01-01T10:00:00.000000001Z"
    assert calls(recording)[:2] == [("look", {"note": "[4]"}, "12"), ("ship", {"input": {"w": 2}}, 0)]
    ping, lost = recording.tool_calls()[2:]
    assert (ping.error, ping.captured, lost.captured) == ("timed out", True, False)
    assert recording.warnings == ["turn 1: lost has no output; its stub is a miss"]


def test_a_fixture_of_the_real_sdk_reads_like_the_reply(tmp_path):
    script = (
        "import json, sys; from gatewaysdk.sessions import SessionRecording;"
        "SessionRecording.from_api(json.loads(sys.argv[1])).to_fixture(sys.argv[2])"
    )
    path = tmp_path / "s1.recording.json"
    subprocess.run([peer_python("gatewaysdk==0.3.6"), "-c", script, json.dumps(REPLY), path], check=True)

    assert list(import_sessions(path)) == [from_gateway(REPLY)]


def test_a_mistyped_observation_is_not_passed_over_in_silence():
    trace = {"input": "Hi", "observations": [tool("look", 1, type="TOOL.")]}
    assert "the type 'TOOL.'" in from_gateway({"id": "s", "traces": [trace]}).warnings[0]


def test_a_malformed_reply_names_the_field():
    with pytest.raises(FormatError, match=r"traces\[0\].observations"):
        from_gateway({"id": "s", "traces": [{"observations": 3}]})
