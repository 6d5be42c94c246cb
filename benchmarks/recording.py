"""What recording a five-call session costs the application's thread, beside logging it as JSON."""

import json
import os
import queue
import statistics
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import relive
from benchmarks.timing import lookups
from relive.remote.background import close_uploaders
from tests.support.server import Server


def answering(answer, /, **arguments):
    return answer


def median_ms(work, rounds):
    """The calling thread's CPU time. The pause stands for the application's other work."""
    times = []
    for number in range(rounds):
        started = time.thread_time()
        work(number)
        times.append(time.thread_time() - started)
        time.sleep(0.02)
    return 1000 * statistics.median(times)


def measure(data, quick):
    calls, rounds, lines = lookups(data, 5), 20 if quick else 200, queue.SimpleQueue()
    tools = [
        (relive.tool(name=name)(partial(answering, answer)), arguments) for name, arguments, answer in calls
    ]

    def recorded(number):
        with relive.record(f"s{number}", upload="background") as session, session.turn("Hello") as turn:
            for tool, arguments in tools:
                tool(**arguments)
            turn.output = "Done"

    with TemporaryDirectory() as folder, Server(Path(folder, "server")) as server:
        spool = Path(folder, "spool")
        with mock.patch.dict(os.environ, server.env, RELIVE_SPOOL_DIR=str(spool)):
            started = time.process_time()
            own = median_ms(recorded, rounds)
            close_uploaders()
            in_all = 1000 * (time.process_time() - started) / rounds
        arrived = server.api.get("/sessions").json()["meta"]["totalItems"]
        waiting = len(list(spool.glob("*.json")))
    floor = median_ms(lambda number: lines.put(json.dumps(calls)), rounds)
    return [
        f"| Record five calls with a background upload, on the application's thread | {own:.2f} ms "
        f"| {floor:.2f} ms to queue the calls as JSON | 1 ms |",
        f"| The same on all threads, with masking and sending | {in_all:.1f} ms "
        f"| {arrived} of {rounds} sessions sent, {waiting} in the spool | |",
    ]
