"""Gateway's own SDK, unchanged, against our server."""

import json
import subprocess

from relive import load_session, suite
from tests.remote.shop import agent, listed, make_set, run_items, session, verdicts
from tests.support.peers import peer_python

# The default instrumentation would import litellm, which fetches a price list from the internet.
PROGRAM = """
import json, sys
from gatewaysdk import load_session, replay, tracing

tracing.init(instrument_default=False, environment="production")
with tracing.session("traced"), tracing.trace("turn", input="look A1") as turn:
    with tracing.tool("get_order", input={"order_id": "A1"}) as call:
        call.set_attribute(tracing.semconv.OBSERVATION_OUTPUT, json.dumps({"id": "A1", "total": 40}))
    turn.set_attribute(tracing.semconv.TRACE_OUTPUT, "look A1: 40")
tracing.flush()

report = replay.suite("set").run(lambda prompt, tools: tools["get_order"](order_id="A1")["total"])
sessions = [load_session(name) for name in ("traced", "uploaded")]
print(json.dumps({
    "sessions": [
        [s.environment, s.user_messages(), s.final_output()]
        + [[call.name, call.input, call.output] for call in s.tool_calls()]
        for s in sessions
    ],
    "verdicts": {name: check.status for name, check in report.results.items()},
    "run": report.run_name,
    "errors": report.recording_errors,
    "fixture": str(sessions[0].to_fixture("gateway.json")),
}))
"""


def test_tracing_loading_and_a_filed_run(project, cli):
    session("uploaded", "look A1", environment="production", upload=True)
    tasks = {
        name: {"input": "look A1", "metadata": {"name": name, "sourceSessionId": name, "expectTools": [tool]}}
        for name, tool in (("traced", "get_order"), ("uploaded", "refund"))
    }
    make_set(project, "set", tasks)
    done = subprocess.run(
        [peer_python("gatewaysdk==0.3.6"), "-c", PROGRAM],
        env={name.replace("RELIVE", "GATEWAY"): value for name, value in project.env.items()},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)

    call = ["get_order", {"order_id": "A1"}, {"id": "A1", "total": 40}]
    assert seen["sessions"] == [["production", ["look A1"], "look A1: 40", call]] * 2
    assert seen["verdicts"] == verdicts(suite("set"), agent) == {"traced": "PASS", "uploaded": "FAIL"}
    assert seen["errors"] == []
    items = run_items(project, seen["run"], "set")
    assert {item["datasetItemId"]: item["metadata"]["status"] for item in items} == seen["verdicts"]
    replays = listed(project, "/traces", environment="gateway-replay")
    assert {trace["id"] for trace in replays} == {item["traceId"] for item in items}
    assert {each["id"] for each in listed(project, "/sessions")} == {"traced", "uploaded"}
    assert load_session("traced").final_output() == "look A1: 40"
    cli("pin", seen["fixture"], "--to", "pinned")
    assert verdicts(suite("pinned"), agent) == {"traced": "PASS"}
