import subprocess
import sys

from tests.support.commands import ROOT
from tests.support.loopback import Host


def test_a_replay_sends_no_trace_and_later_ones_still_go_out():
    with Host() as backend:
        command = [sys.executable, "-m", "tests.connect.frameworks.traced_replays", backend.url]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    paths = sorted(path.split("/")[1] for path in backend.requests)
    assert paths == ["agents", "runs", "runs", "v1", "v1"], backend.requests
    assert not [body for body in backend.bodies if b"replayed" in body or b"needs-no-key" in body]
    assert "Traceback" not in done.stderr
