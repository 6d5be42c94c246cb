"""What runs in a framework's own process: the application that records, and the `relive` command."""

import asyncio
import gc
import inspect
import sys
from contextvars import copy_context
from importlib import import_module
from types import SimpleNamespace

import relive
from framework_tests.desk import SESSIONS
from relive.cli import main
from relive.suites.start import turn_messages

hosts_tried = []


def prepare():
    # Most of this process's life is importing, and a quarter of that would go to looking for garbage.
    gc.set_threshold(50_000)
    sys.addaudithook(_stay_on_loopback)


def _stay_on_loopback(event, arguments):
    """In case a new release of a framework calls home in a way that the environment does not turn off."""
    if event in ("socket.connect", "socket.getaddrinfo"):
        host = arguments[1][0] if event == "socket.connect" else arguments[0]
        if host != "127.0.0.1":
            hosts_tried.append(host)
            raise OSError(f"a test tried to reach {host}")


_loop = asyncio.Runner()


def record(agent, folder):
    module, _, name = agent.partition(":")
    function = getattr(import_module(module), name)
    for session_id, prompts in SESSIONS.items():
        history, case = [], SimpleNamespace(name=session_id)
        with relive.record(session_id) as session:
            for prompt in prompts:
                with session.turn(prompt) as turn:
                    reply = function(prompt, list(history), case)
                    if inspect.isawaitable(reply):
                        reply = _loop.run(reply, context=copy_context())
                    turn.output = reply
                history += turn_messages(prompt, reply)
        session.recording.to_fixture(folder / f"{session_id}.recording.json")
    return hosts_tried


def command(*arguments):
    try:
        main(list(map(str, arguments)))
    except SystemExit as end:
        return end.code, hosts_tried
