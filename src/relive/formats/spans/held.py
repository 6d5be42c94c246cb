"""Spans that wait for the rest of their sessions. Past a modest size they wait on disk."""

import pickle
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

from relive.formats.spans.assemble import authority
from relive.formats.spans.span import Span

_IN_MEMORY = 16 * 2**20


class HeldSpans:
    def __init__(self) -> None:
        # Nameless, so no one else can read it, and it goes away with the process.
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._sessions: dict[str, tuple[tuple[bool, bool, str, str], str]] = {}

    def extend(self, spans: Iterable[Span]) -> None:
        traces: dict[str, list[Span]] = defaultdict(list)
        for span in spans:
            traces[span.trace_id].append(span)
            if span.session_id:
                claim = authority(span), span.session_id
                self._sessions[span.trace_id] = min(claim, self._sessions.get(span.trace_id, claim))
        for trace_id, trace in traces.items():
            data = zlib.compress(pickle.dumps(trace), 1)
            self._places[trace_id].append((self._file.tell(), len(data)))
            self._file.write(data)

    def groups(self) -> Iterator[list[Span]]:
        """The spans of one session at a time."""
        sessions: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for trace_id, places in self._places.items():
            sessions[self._sessions[trace_id][1] if trace_id in self._sessions else trace_id] += places
        with self._file:
            for places in sessions.values():
                yield [span for place in places for span in self._read(*place)]

    def _read(self, offset: int, size: int) -> list[Span]:
        self._file.seek(offset)
        spans: list[Span] = pickle.loads(zlib.decompress(self._file.read(size)))
        return spans
