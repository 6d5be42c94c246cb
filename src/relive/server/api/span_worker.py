"""A second process that reads, masks and packs half of a large request of spans, on another core.

It never touches the database: the server writes both halves in one transaction. If anything is amiss, from
a faulty span to the worker's death, nothing is written, and the server handles the whole request alone.
"""

import multiprocessing
import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from msgspec import Struct

from relive.data.errors import FormatError
from relive.data.limits import MIB
from relive.formats.spans.mapping import to_span
from relive.formats.spans.otlp import Half, read_protobuf, read_spans
from relive.formats.spans.raw import RawSpan
from relive.redaction.redactor import Redactor
from relive.server import payloads
from relive.server.errors import Unavailable, log
from relive.server.store.database import Database
from relive.server.store.masking import SpanMasker
from relive.server.store.packing import Arrivals, pack_new_traces
from relive.server.store.projects import Project
from relive.server.store.writing import check_span, store_arrivals, stored_traces

# Below it, handing over costs more than it saves. Above it, both processes would hold too much.
_SHARED_SIZES = range(64 * 1024, 16 * MIB)
_ANSWER_SECONDS = 20


class Export(Struct):
    project: Project
    data: bytes
    is_protobuf: bool


class _Known(Struct):
    """What packing one half must know of the other half, and of the database."""

    secrets: list[str]
    stored_traces: set[str]


class _Read(Struct):
    secrets: list[str]
    trace_ids: set[str]


class _Share:
    """One half of a request, in two steps: a secret that one half marks is masked in both."""

    def __init__(self, export: Export, half: Half) -> None:
        if export.is_protobuf:
            spans = read_protobuf(export.data, half=half)
        else:
            spans = read_spans(payloads.parse_json(export.data), half=half)
        for span in spans:
            check_span(span)
        self._masker = SpanMasker(export.project, spans)
        self.read = _Read(self._masker.secrets, {span.trace_id for span in spans})

    def pack(self, known: _Known) -> Arrivals:
        return pack_new_traces(self._masker.masked(known.secrets), known.stored_traces)


class _NotSharedError(Exception):
    """The request must be handled whole."""


class SpanWorker:
    """Make it before any thread starts: it forks, so it shares the server's memory and imports nothing."""

    def __init__(self, listener: socket.socket) -> None:
        ours, theirs = socket.socketpair()
        for end in (ours, theirs):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 * MIB)  # A message in few turns.
        self._process = multiprocessing.get_context("fork").Process(
            target=_work, args=(theirs, [ours, listener])
        )
        with ours, theirs:
            self._process.start()
            ours.settimeout(_ANSWER_SECONDS)
            self._stream = ours.makefile("rwb")
        self._free = threading.Lock()
        self._owes_answer = False

    def store(self, database: Database, export: Export) -> bool:
        """Commit all of the request and return True, or write nothing and return False."""
        if len(export.data) not in _SHARED_SIZES or self._stream.closed or not self._free.acquire(False):
            return False
        try:
            try:
                arrivals, secrets = self._pack(database, export)
            finally:
                self._free.release()
            store_arrivals(database, export.project, arrivals, secrets)
        except Unavailable:
            raise
        except Exception:
            # Handling it whole finds the fault again, if it is the request's, and words it.
            return False
        return True

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        with suppress(OSError):
            self._stream.close()

    def _pack(self, database: Database, export: Export) -> tuple[Arrivals, list[str]]:
        self._ask(export)
        share = _Share(export, "first")
        other: _Read = self._answer()
        if not share.read.trace_ids.isdisjoint(other.trace_ids):
            raise _NotSharedError  # JSON can spell one id in two ways.
        stored = stored_traces(database, export.project, share.read.trace_ids | other.trace_ids)
        known = _Known(share.read.secrets + other.secrets, stored)
        self._ask(known)
        arrivals = share.pack(known)
        del share  # Freeing it takes time, and the worker may not be done yet.
        arrivals.update(self._answer())
        return arrivals, known.secrets

    def _ask(self, question: Export | _Known) -> None:
        with self._stopping_if_lost():
            if self._owes_answer:
                pickle.load(self._stream)  # It is about a request that was given up.
            pickle.dump(question, self._stream)
            self._stream.flush()
            self._owes_answer = True

    def _answer(self) -> Any:
        with self._stopping_if_lost():
            answer, self._owes_answer = pickle.load(self._stream), False
        if answer is None:
            raise _NotSharedError
        return answer

    @contextmanager
    def _stopping_if_lost(self) -> Iterator[None]:
        """It is not replaced, since a process with threads cannot fork safely."""
        try:
            yield
        except Exception as error:
            log.warning("the worker process was lost (%r); ingest uses one core until a restart", error)
            self.stop()
            raise


def start_worker(listener: socket.socket) -> SpanWorker | None:
    """None without a second core, or where forking is not safe or not allowed."""
    if sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1:
        _warm_up()
        with suppress(OSError):
            return SpanWorker(listener)
    return None


def _warm_up() -> None:
    """Load the added dialects and the usual patterns once, and not in both processes at the first request."""
    with suppress(FormatError):
        to_span(RawSpan("a", "a", None, "a", None, None, {}))
    Redactor().text("token: see https://example.com/?a_long_word_of_a_key")


def _work(line: socket.socket, inherited: list[socket.socket]) -> None:
    """Answers each question once, with None if it fails, and ends when the server does."""
    for each in inherited:
        each.close()
    # The server finishes its requests after such a signal, which a terminal sends to both.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    share = None
    with suppress(OSError, EOFError, pickle.UnpicklingError), line.makefile("rwb") as stream:
        while True:
            question = pickle.load(stream)
            answer = pickle.dumps(None)
            with suppress(Exception):
                if isinstance(question, Export):
                    share = _Share(question, "second")
                    answer = pickle.dumps(share.read)
                elif share:
                    answer = pickle.dumps(share.pack(question))
            stream.write(answer)
            stream.flush()
            if not isinstance(question, Export):
                share = None
