import json
import subprocess
from pathlib import Path

import pytest

from tests.support.otlp_requests import ids, ok
from tests.support.peers import peer_python
from tests.support.server import ON_SQLITE


def test_the_current_sdk_traces_scores_and_runs_an_experiment(project):
    check_sdk(project, "5.3.0")


@ON_SQLITE
@pytest.mark.parametrize("version", ["4.18.0", "3.15.0"])
def test_older_sdks_do_the_same_by_their_own_routes(project, version):
    check_sdk(project, version)


def check_sdk(project, version):
    public_key, secret_key = project.keys
    env = {
        "LANGFUSE_BASE_URL": project.url,
        "LANGFUSE_PUBLIC_KEY": public_key,
        "LANGFUSE_SECRET_KEY": secret_key,
    }
    command = [peer_python(f"langfuse=={version}"), Path(__file__).with_name("langfuse_program.py")]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == {
        "steps": ["turn", "chat", "get_order"],
        "scores": ["helpful"],
        "results": 3,
    }

    api = project.api
    session = ok(api.get("/sessions/chat-1"))
    (trace,) = session["traces"]
    assert (session["environment"], session["userId"], session["usage"]["total"]) == ("staging", "ann", 9)
    assert (trace["input"], trace["output"], trace["tags"]) == ("Where is A1?", "Shipped.", ["vip"])
    assert trace["metadata"]["shop"] == "north"
    tool = trace["observations"][2]
    assert (tool["type"], tool["input"], tool["output"]) == ("TOOL", {"id": "A1"}, {"state": "shipped"})
    assert len(ids(api, "/scores", sessionId="chat-1", name="mood")) == 1

    run = ok(api.get("/datasets/shop%2Forders é/runs/nightly é"))
    assert run["description"] == "Lowers the input"
    assert sorted(each["datasetItemId"] for each in run["datasetRunItems"]) == sorted(
        ids(api, "/dataset-items")
    )
    for each in run["datasetRunItems"]:
        scores = ok(api.get(f"/traces/{each['traceId']}"))["scores"]
        assert [(score["name"], score["value"]) for score in scores] == [("same", 1)]
    assert [
        score["value"] for score in ok(api.get("/scores", params={"datasetRunId": run["id"]}))["data"]
    ] == [3]
