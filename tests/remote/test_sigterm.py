"""A recording service is stopped as a container is."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.relay import HANG
from tests.support.server import ON_SQLITE

SERVICE = """
import asyncio, itertools, os, signal, sys, threading
import relive

def talk(name):
    with relive.record(name, upload="background") as session, session.turn("Hi") as turn:
        turn.output = "Hello"
    os.write(1, f"{name}\\n".encode())

def serve(prefix):
    for number in itertools.count():
        talk(f"{prefix}{number}")

async def gracefully():
    stopped = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    for number in itertools.count():
        talk(f"a{number}")
        await asyncio.sleep(0)
        if stopped.is_set():
            talk("last")
            # As uvicorn ends.
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)

kind = sys.argv[1]
if kind == "asyncio":
    asyncio.run(gracefully())
if kind == "own handler":
    signal.signal(signal.SIGTERM, lambda *_: os._exit(7))
if kind in ("threads", "both"):
    for prefix in "xy":
        threading.Thread(target=serve, args=(prefix,)).start()
if kind != "threads":
    serve("m")
"""


@ON_SQLITE
@pytest.mark.parametrize("kind", ["main", "threads", "both", "asyncio", "own handler"])
def test_no_finished_session_is_lost(project, relay, tmp_path, kind):
    relay.fault = lambda *_: HANG
    env = os.environ | {"RELIVE_HOST": relay.url, "RELIVE_SPOOL_DIR": str(tmp_path / "spool")}
    with subprocess.Popen(
        [sys.executable, "-c", SERVICE, kind], stdout=subprocess.PIPE, text=True, env=env
    ) as service:
        finished = [service.stdout.readline().strip() for _ in range(50)]
        service.terminate()
        finished += service.stdout.read().split()
    assert service.returncode == (7 if kind == "own handler" else -signal.SIGTERM)
    saved = {json.loads(path.read_text())["sessionId"] for path in (tmp_path / "spool").glob("*.json")}
    assert set(finished) <= saved and ("last" in saved) == (kind == "asyncio")
