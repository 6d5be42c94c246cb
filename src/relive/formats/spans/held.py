"""Spans that wait for the rest of their sessions. Past a modest size they wait on disk."""

import pickle
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from relive.data.errors import ReliveError
from relive.data.recording import TOOL
from relive.formats.spans.assemble import authority
from relive.formats.spans.loops import Loops
from relive.formats.spans.pages import UNFINISHED, ExportPage, unfinished_sessions
from relive.formats.spans.span import Span

_IN_MEMORY = 16 * 2**20


class HeldSpans:
    def __init__(self) -> None:
        # Nameless, so no one else can read it, and it goes away with the process.
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._sessions: dict[str, tuple[tuple[bool, bool, str, str], str]] = {}
        self._loops = Loops()
        self._pages: list[ExportPage] = []

    def extend(self, spans: Iterable[Span | ExportPage]) -> None:
        traces: dict[str, list[Span]] = defaultdict(list)
        for span in spans:
            if isinstance(span, ExportPage):
                self._pages.append(span)
                continue
            traces[span.trace_id].append(span)
            if span.session_id:
                claim = authority(span), span.session_id
                self._sessions[span.trace_id] = min(claim, self._sessions.get(span.trace_id, claim))
            else:
                self._loops.note(span)
        for trace_id, trace in traces.items():
            data = zlib.compress(pickle.dumps(trace), 1)
            self._places[trace_id].append((self._file.tell(), len(data)))
            self._write(data)

    def groups(self) -> Iterator[list[Span]]:
        """The spans of one session at a time."""
        linked = self._loops.first_traces(self._places.keys() - self._sessions.keys())
        names = linked | {trace_id: name for trace_id, (_, name) in self._sessions.items()}
        sessions: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for trace_id, places in self._places.items():
            sessions[names.get(trace_id, trace_id)] += places
        unfinished = unfinished_sessions(self._pages, names)
        with self._file:
            for name, places in sessions.items():
                spans = [span for place in places for span in self._read(*place)]
                for span in spans:
                    span.session_id = linked.get(span.trace_id, span.session_id)
                    if name in unfinished:
                        span.warnings = [UNFINISHED, *span.warnings]
                busy = {span.trace_id for span in spans if not _is_setup(span)}
                yield [span for span in spans if span.trace_id in busy]

    def _write(self, data: bytes) -> None:
        try:
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            with suppress(OSError):
                self._file.close()
            raise ReliveError(
                f"cannot keep the spans in a temporary file: {error.strerror}; set TMPDIR to a larger disk"
            ) from None

    def _read(self, offset: int, size: int) -> list[Span]:
        self._file.seek(offset)
        spans: list[Span] = pickle.loads(zlib.decompress(self._file.read(size)))
        return spans


def _is_setup(span: Span) -> bool:
    """Frameworks give building an agent a trace of its own, which is no turn."""
    step = span.observation
    is_named = step.type != TOOL and step.name.partition(" ")[0] == "create_agent"
    return is_named and span.position is None and step.input is None and step.output is None
