"""A suite of refund cases, and the puppet that plays them behind a URL or a command."""

import json
import shlex
import sys
import threading
from contextlib import suppress
from contextvars import Context
from pathlib import Path

from click.testing import CliRunner

import relive
from relive.cli import main
from relive.connect.listener import Listener
from tests.connect.external import puppet

LOOK = ["get_order", {"order_id": "A1"}]
REFUND = ["refund", {"order_id": "A1", "amount": 40}]
GOOD = [[LOOK], [REFUND]]


def refund_recording():
    @relive.tool(writes=False)
    def get_order(order_id):
        if order_id != "A1":
            raise LookupError(f"no order {order_id}")
        return {"id": order_id, "total": 40}

    @relive.tool(writes=True)
    def refund(order_id, amount):
        return {"refunded": amount}

    with relive.record("refund") as session:
        with session.turn("What did A1 cost?") as turn:
            with suppress(LookupError):
                get_order("Z9")
            turn.output = f"It cost {get_order('A1')['total']}."
        with session.turn("Refund it.") as turn:
            refund("A1", 40)
            turn.output = "Done."
    return session.recording


def _serve(request):
    request.server.seen.append(request.headers)
    try:
        status, reply = 200, puppet.answer(request.server.scripts, json.loads(request.read_body()))
    except ConnectionAbortedError:
        request.close_connection = True
        return
    except Exception as error:
        status, reply = 500, {"error": {"type": type(error).__name__, "message": str(error)}}
    status, body = raw if isinstance(raw := reply.get("output"), tuple) else (status, json.dumps(reply))
    request.send(status, {}, body.encode())


class Stage:
    def __init__(self, root):
        self.folder, self.scripts = root / "suite", root / "scripts"
        self.folder.mkdir()
        self.scripts.mkdir()
        self.server = Listener(_serve)
        self.server.scripts, self.server.seen = self.scripts, []
        words = [sys.executable, "-I", "-S", puppet.__file__, str(self.scripts)]
        self.places = {"url": f"{self.server.url}/agent", "command": shlex.join(words)}

    def __enter__(self):
        Context().run(threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start)
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def script(self, name, turns):
        (self.scripts / f"{name}.json").write_text(json.dumps(turns))

    def add(self, name, turns=GOOD, keys='effects = "same"', recording=None):
        (recording or refund_recording()).to_fixture(self.folder / f"{name}.recording.json")
        (self.folder / f"{name}.case.toml").write_text(f'name = "{name}"\n{keys}')
        self.script(name, turns)

    def agent(self, way, **settings):
        return {"url": relive.UrlAgent, "command": relive.CommandAgent}[way](self.places[way], **settings)

    def run(self, way, **options):
        return relive.suite(self.folder).run(self.agent(way), **options).results

    def flags(self, way):
        return [f"--agent-{way}", self.places[way]]


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
