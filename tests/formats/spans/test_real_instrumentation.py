"""Spans that real instrumentation exports, around a scripted model."""

import gzip
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from relive.formats.spans import assemble, otlp
from tests.formats.spans.building import asks, calls, says
from tests.support.peers import peer_python

PEERS = (
    "langfuse==5.3.0",
    "openai",
    "opentelemetry-instrumentation>=0.60b0",
    "openinference-instrumentation-openai",
)


class ModelAndCollector(BaseHTTPRequestHandler):
    def do_POST(self):
        body, answer = self.rfile.read(int(self.headers["Content-Length"])), b""
        if self.path.endswith("/traces"):
            self.server.batches.append(gzip.decompress(body) if self.headers["Content-Encoding"] else body)
        else:
            answered = json.loads(body)["messages"][-1]["role"] == "tool"
            message = says("Yes, 4 planks.") if answered else asks(("c", "stock", {"wood": "oak"}))
            choice = {"index": 0, "message": message, "finish_reason": "stop" if answered else "tool_calls"}
            usage = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
            head = {"id": "r", "object": "chat.completion", "created": 1, "model": "scripted"}
            answer = json.dumps(head | {"choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json" if answer else "application/x-protobuf")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), ModelAndCollector) as server:
        server.batches = []
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("instrumentation", ["openinference", "langfuse", "pydantic_ai"])
def test_the_turn_is_read_from_what_was_exported(instrumentation, server):
    python = sys.executable if instrumentation == "pydantic_ai" else peer_python(*PEERS)
    script, url = Path(__file__).with_name("traced_agent.py"), f"http://127.0.0.1:{server.server_port}"
    subprocess.run([python, script, instrumentation, url], check=True, timeout=180, env={})
    [recorded] = assemble.recordings(span for batch in server.batches for span in otlp.read_protobuf(batch))

    assert (recorded.session_id, recorded.warnings) == ("s", [])
    assert (recorded.user_messages(), recorded.final_output()) == (["Is oak in stock?"], "Yes, 4 planks.")
    assert calls(recorded) == [("stock", {"wood": "oak"}, {"planks": 4})]
    assert [message["role"] for message in recorded.generations()[1].input] == ["user", "assistant", "tool"]
    assert recorded.summary["usage"]["totalTokens"] == 18
    assert list(recorded.tools["stock"].parameters["properties"]) == ["wood"]
