"""Reading a session and the first page of the list, with a million spans stored and with a tenth."""

import statistics
import time
from contextlib import closing
from tempfile import TemporaryDirectory

from sqlalchemy import text

from benchmarks import traffic
from relive.server.store.schema import metadata
from tests.support.server import Server

SEED_BATCHES = 10
# What a copy of the seed changes in each table. `:n` is the copy's number.
_STEP = ":n * 100000"
_SUMMARY = {"pk": f"pk + {_STEP}", "id": "id || '-' || :n", "timestamp": "timestamp + :n * 60000000000"}
_COPIES = {
    "sessions": _SUMMARY,
    "traces": _SUMMARY | {"session": f"session + {_STEP}"},
    "trace_bodies": {"trace": f"trace + {_STEP}"},
    "trace_words": {"trace": f"trace + {_STEP}", "session": f"session + {_STEP}"},
    "message_chunks": {"pk": f"pk + {_STEP}", "session": f"session + {_STEP}"},
}


def multiply(server, have, wanted):
    """Copy the seed's rows under new ids, which fills the store a hundred times faster than ingest.

    A session's rows lie together as ingest leaves them, and the file has the same size and indexes.
    """

    def copy(connection):
        if server.db:
            # The copies are as sound as the seed, and checking their keys would take most of the time.
            connection.execute(text("SET LOCAL session_replication_role = replica"))
        for table, changes in _COPIES.items():
            columns = metadata.tables[table].columns.keys()
            values = ", ".join(changes.get(column, column) for column in columns)
            rows = f"SELECT {values} FROM {table} WHERE {columns[0]} < 100000"
            statement = f"INSERT INTO {table} ({', '.join(columns)}) {rows}".replace(
                ":n", "CAST(:n AS bigint)"
            )
            for number in range(have, wanted):
                connection.execute(text(statement), {"n": number})
        connection.execute(text(f"UPDATE counts SET total = total / {have} * {wanted}"))
        if server.db:
            # Autovacuum would have done it while the store grew.
            connection.execute(text("ANALYZE"))

    with closing(server.open_database()) as database:
        database.write(copy)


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
        for body in traffic.requests(data, SEED_BATCHES):
            traffic.send(server, body)
        listed = server.api.get("/sessions?limit=1000").json()["data"]
        session = min(listed, key=lambda row: abs(row["observationCount"] - 60))
        results, have = [], 1
        for copies in (most // 10, most):
            multiply(server, have, copies)
            have = copies
            # Other copies each time, so that no cache answers.
            paths = [f"/sessions/{session['id']}-{1 + n % (copies - 1)}?includeIO=true" for n in range(100)]
            results.append((milliseconds(server.api, paths), milliseconds(server.api, ["/sessions"] * 100)))
    spans = most * SEED_BATCHES * traffic.BATCH
    works = (f"A session of {session['observationCount']} spans", "The first page of sessions")
    return [
        f"| {work}, with {spans:,} spans stored | {large:.1f} ms | {small:.1f} ms at a tenth of the size "
        "| 20 ms, and twice the time at a tenth |"
        for work, small, large in zip(works, *results, strict=True)
    ]
