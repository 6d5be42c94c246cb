"""Search with a million spans stored, on both databases."""

from tempfile import TemporaryDirectory

from benchmarks import traffic
from benchmarks.server_reads import SEED_BATCHES, milliseconds, multiply
from tests.support.otlp_requests import send, span
from tests.support.pages import Visitor
from tests.support.server import DATABASES, Server

# A figure is that of the slower list.
_LISTS = ("sessions", "traces")
_SEARCHES = {
    "a code in one tool's answer": "QX7R2M",
    "a word that nothing has": "marzipan",
    "a word that most sessions have": "reservation",
    "three common words": "cancel insurance economy",
}


def measure(data, quick):
    copies, rows = 20 if quick else 200, []
    spans = copies * SEED_BATCHES * traffic.BATCH
    for kind in DATABASES:
        with TemporaryDirectory() as folder, Server(folder, kind, arguments=["--quiet"]) as server:
            for body in traffic.requests(data, SEED_BATCHES):
                traffic.send(server, body)
            multiply(server, 1, copies)
            # Older than all the others, so it is the last that a search comes to.
            send(server.api, span(1, 1, session="old", type="tool", input={}, output={"code": "QX7R2M"}))
            with Visitor(server) as visitor:
                for what, words in _SEARCHES.items():
                    page = max(milliseconds(visitor, [f"/{name}?q={words}"] * 3) for name in _LISTS)
                    api = max(milliseconds(server.api, [f"/{name}?search={words}"] * 3) for name in _LISTS)
                    rows.append(
                        f"| Search for {what}, {spans:,} spans, {kind} | {page:,.0f} ms for the page "
                        f"| {api:,.0f} ms for the API, with its total | 1,000 ms |"
                    )
    return rows
