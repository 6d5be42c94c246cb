"""Durable ingest over HTTP in batches of 500, and the disk that it takes."""

import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import traffic
from tests.support.server import Postgres, Server

_COLD_BATCHES = 10


def floor(file, bodies):
    """Spans a second when each is only decoded and inserted, with one synchronous commit for a batch."""
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = FULL")
        database.execute("CREATE TABLE spans (trace, id, parent, name, attributes, PRIMARY KEY (trace, id))")
        started = time.perf_counter()
        for body in bodies:
            with database:
                for span in ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans:
                    ids = (each.hex() for each in (span.trace_id, span.span_id, span.parent_span_id))
                    attributes = json.dumps({pair.key: pair.value.string_value for pair in span.attributes})
                    database.execute(
                        "INSERT INTO spans VALUES (?, ?, ?, ?, ?)", (*ids, span.name, attributes)
                    )
        return len(bodies) * traffic.BATCH / (time.perf_counter() - started)


def ingest(servers, bodies, senders):
    """Spans a second. Each sender has a run of batches of its own, as an agent's process would."""

    def send(number):
        for body in bodies[number * len(bodies) // senders : (number + 1) * len(bodies) // senders]:
            traffic.send(servers[number % len(servers)], body)

    started = time.perf_counter()
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(send, range(senders)))
    return len(bodies) * traffic.BATCH / (time.perf_counter() - started)


def measure(data, quick):
    batches = 8 if quick else 60
    bodies = traffic.requests(data, batches)
    spans = batches * traffic.BATCH
    with TemporaryDirectory() as name:
        folder = Path(name)
        # In turns, since the machine's speed drifts.
        floors, rates, cold_shares = [], [], []
        for number in range(1 if quick else 5):
            floors.append(floor(folder / f"floor-{number}.db", bodies))
            with Server(folder / f"one-{number}") as server:
                rates.append(ingest([server], bodies, 1))
            with Server(folder / f"cold-{number}") as fresh:
                cold = ingest([fresh], bodies[:_COLD_BATCHES], 1)
            cold_shares.append(cold / floor(folder / f"cold-floor-{number}.db", bodies[:_COLD_BATCHES]))
        least, alone = median(floors), median(rates)
        shares = sorted(rate / base for rate, base in zip(rates, floors, strict=True))
        disk = sum(file.stat().st_size for file in server.data.iterdir()) / spans
        with Server(folder / "four") as server:
            crowded = ingest([server], bodies, 4)
        cluster = Postgres(durable=True)
        url = cluster.new_database()
        with Server(folder, url) as first, Server(folder, url) as second:
            shared = ingest([first, second], bodies, 4)
        cluster.remove()
    beside = f"the floor: {least:,.0f} spans/s"
    return [
        f"| Durable ingest, SQLite | {alone:,.0f} spans/s, {median(shares):.2f} of the floor "
        f"({shares[0]:.2f} to {shares[-1]:.2f}) | {beside} | 0.5 of the floor |",
        f"| The first {len(bodies[:_COLD_BATCHES]) * traffic.BATCH:,} spans after a start "
        f"| {median(cold_shares):.2f} of the floor | | 0.5 of the floor |",
        f"| The same with four senders | {crowded:,.0f} spans/s | {beside} | |",
        f"| Durable ingest, two servers on PostgreSQL | {shared:,.0f} spans/s | {beside} | |",
        f"| Disk | {disk:,.0f} bytes a span | {sum(map(len, bodies)) / spans:,.0f} on the wire | 1,000 |",
    ]
