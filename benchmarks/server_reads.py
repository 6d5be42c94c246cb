"""Reading a session and the first page of the list, with a million spans stored and with a tenth."""

import sqlite3
import statistics
import time
from contextlib import closing
from tempfile import TemporaryDirectory

from benchmarks import traffic
from tests.support.server import Server

_SEED_BATCHES = 10
# What a copy of the seed changes in each table. `:n` is the copy's number.
_STEP = ":n * 100000"
_SUMMARY = {"pk": f"pk + {_STEP}", "id": "id || '-' || :n", "timestamp": "timestamp + :n * 60000000000"}
_COPIES = {
    "sessions": _SUMMARY,
    "traces": _SUMMARY | {"session": f"session + {_STEP}"},
    "trace_bodies": {"trace": f"trace + {_STEP}"},
    "message_chunks": {"pk": f"pk + {_STEP}", "session": f"session + {_STEP}"},
}


def multiply(file, have, wanted):
    """Copy the seed's rows under new ids, which fills the store a hundred times faster than ingest.

    A session's rows lie together as ingest leaves them, and the file has the same size and indexes.
    """
    with closing(sqlite3.connect(file)) as database, database:
        for table, changes in _COPIES.items():
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(changes.get(column, column) for column in columns)
            copy = f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {columns[0]} < 100000"
            database.executemany(copy, ({"n": number} for number in range(have, wanted)))
        database.execute("UPDATE counts SET total = total / ? * ?", (have, wanted))


def milliseconds(api, paths):
    times = []
    for path in paths:
        started = time.perf_counter()
        api.get(path).raise_for_status()
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def measure(data, quick):
    most = 20 if quick else 200
    with TemporaryDirectory() as folder, Server(folder, arguments=["--quiet"]) as server:
        for body in traffic.requests(data, _SEED_BATCHES):
            traffic.send(server, body)
        listed = server.api.get("/sessions?limit=1000").json()["data"]
        session = min(listed, key=lambda row: abs(row["observationCount"] - 60))
        results, have = [], 1
        for copies in (most // 10, most):
            multiply(server.data / "relive.db", have, copies)
            have = copies
            # Other copies each time, so that no cache answers.
            paths = [f"/sessions/{session['id']}-{1 + n % (copies - 1)}?includeIO=true" for n in range(100)]
            results.append((milliseconds(server.api, paths), milliseconds(server.api, ["/sessions"] * 100)))
    spans = most * _SEED_BATCHES * traffic.BATCH
    works = (f"A session of {session['observationCount']} spans", "The first page of sessions")
    return [
        f"| {work}, with {spans:,} spans stored | {large:.1f} ms | {small:.1f} ms at a tenth of the size "
        "| 20 ms, and twice the time at a tenth |"
        for work, small, large in zip(works, *results, strict=True)
    ]
