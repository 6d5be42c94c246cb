"""Sessions from files and folders, in any format."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

from relive.data.errors import FormatError
from relive.data.hashing import hash_text
from relive.data.limits import TOO_DEEP
from relive.formats.census import census
from relive.formats.completeness import check_spans, checked, checking_model_calls, holds_conversation
from relive.formats.documents import LINE_SUFFIXES, SUFFIXES, EmptyFileError, documents
from relive.formats.format import Format
from relive.formats.json_arrays import ArrayItems
from relive.formats.json_text import OWN_DEPTH
from relive.formats.recording import Recording
from relive.formats.registry import formats_named, known_names
from relive.formats.spans import assemble
from relive.formats.spans.held import HeldSpans
from relive.formats.spans.span import Span
from relive.values.plain import check_depth

_MOST_NAMED = 50
_MOST_HELD_BACK = 1000
_ITEMS_TRIED = 20
_NO_SESSION = "the file holds no session; export the sessions again"

_Report = Callable[[Path, str | None, object], None]
"""Takes a file, a place in it, and what is wrong there."""


def import_sessions(path: str | PathLike[str], *, format: str | None = None) -> Iterator[Recording]:
    """The sessions in a file or folder, not redacted.

    If some lines or files cannot be read, every good session comes first, and then one `FormatError`.
    """
    return _import(Path(path), format, formats_named(format))


def _import(source: Path, name: str | None, formats: list[Format]) -> Iterator[Recording]:
    faults: list[str] = []
    count = 0

    def note(path: Path, place: str | None, cause: object) -> None:
        nonlocal count
        count += 1
        if not faults:
            faults.append(_describe(path, place, cause))
        elif count <= _MOST_NAMED:
            faults.append(place if place and path == source else _where(path, place))

    yield from _Reader(name, formats, note).read([source])
    if count > _MOST_NAMED:
        faults.append(f"and {count - _MOST_NAMED} more")
    if faults:
        raise FormatError(faults[0] + (f" (also unreadable: {', '.join(faults[1:])})" if count > 1 else ""))


def read_sources(
    paths: Sequence[Path],
    *,
    format: str | None = None,
    on_error: Callable[[FormatError], None],
    on_warning: Callable[[str], None] | None = None,
) -> Iterator[Recording]:
    """The sessions in files and folders. A bad line or file goes to `on_error`, and the rest goes on.

    Traces come last, since any file may add to their sessions. An unknown `format` raises at once.
    """

    def report(path: Path, place: str | None, cause: object) -> None:
        on_error(FormatError(_describe(path, place, cause)))

    return _Reader(format, formats_named(format), report, on_warning).read(paths)


def _where(path: Path, place: str | None) -> str:
    return f"{path}, {place}" if place else str(path)


def _describe(path: Path, place: str | None, cause: object) -> str:
    return f"{_where(path, place)}: {cause}"


class _HeldBack:
    """The faults of a file's lines, while none has been recognised. A file of another kind gets one error."""

    def __init__(self) -> None:
        self._faults: list[tuple[str | None, object]] = []
        self._count = 0

    def add(self, place: str, cause: object) -> None:
        self._count += 1
        if self._count <= _MOST_HELD_BACK:
            self._faults.append((place, str(cause)))

    def each(self) -> list[tuple[str | None, object]]:
        unnamed = self._count - len(self._faults)
        return [*self._faults, (None, f"{unnamed} more lines cannot be read")] if unnamed else self._faults

    def as_one(self) -> list[tuple[str | None, object]]:
        if self._count < 2:
            return self._faults
        place, cause = self._faults[0]
        first = f"{place}: {str(cause).rpartition('; ')[0]}"
        cure = f"export it as one of {known_names()}"
        return [(None, f"none of its {self._count} lines can be read ({first}); {cure}")]


class _Reader:
    def __init__(
        self,
        name: str | None,
        formats: list[Format],
        report: _Report,
        on_warning: Callable[[str], None] | None = None,
    ) -> None:
        self._name = name
        self._formats = [format for format in formats if not format.reads_folders]
        self._folder_formats = [format for format in formats if format.reads_folders]
        self._held_back: _HeldBack | None = None
        self._on_fault = report
        self._on_warning = on_warning
        self._pieces: dict[Format, list[Any]] = {}
        self._unread: list[Any] = []
        self._is_bystander = False
        self._spans = HeldSpans()
        self._traces: dict[Path, set[str]] = {}
        self._outcomes = self._sessions = 0

    def read(self, paths: Sequence[Path]) -> Iterator[Recording]:
        named, bystanders = set(map(Path, paths)), []
        for path in self._files(paths):
            before, self._is_bystander, self._unread = self._outcomes, path.is_dir(), []
            yield from self._read_folder(path) if path.is_dir() else self._read_file(path)
            while self._pieces:
                self._is_bystander = True
                yield from self._join(*self._pieces.popitem(), path)
            if self._outcomes > before:
                continue
            if self._is_bystander and path not in named:
                bystanders.append(path)
            else:
                self._report(path, None, _NO_SESSION)
        yield from self._assemble(Path(paths[0]))
        # Beside its sessions a program keeps files with no conversation, such as an index.
        for path in bystanders:
            if not self._sessions:
                self._report(path, None, _NO_SESSION)
            elif self._on_warning:
                self._on_warning(f"{path} holds no conversation, and was skipped")

    def _assemble(self, path: Path) -> Iterator[Recording]:
        report = partial(self._report, path, None)
        conversing: set[str] = set()
        for spans in self._spans.groups():
            recordings = _attempt(partial(assemble.recordings, spans), report)
            for recording in recordings:
                check_spans(recording, spans)
                if holds_conversation(recording) or recording.generations():
                    conversing.update(span.trace_id for span in spans)
            yield from self._finish(recordings, spans, path, report)
        for file, traces in self._traces.items():
            if traces.isdisjoint(conversing):
                self._report(
                    file, None, "its spans hold no message, model call or tool call; trace those too"
                )

    def _files(self, paths: Sequence[Path]) -> Iterable[Path]:
        files: dict[Path, Path] = {}
        for path in map(Path, paths):
            found = sorted(self._files_in(path)) if path.is_dir() else [path]
            if not found:
                self._report(path, None, f"the folder holds no {', '.join(SUFFIXES)} file; check the path")
            for file in found:
                files.setdefault(file.absolute(), file)
        return files.values()

    def _files_in(self, folder: Path) -> Iterator[Path]:
        """The files to read, and the folders that are read as a whole."""
        if self._folder_format(folder):
            yield folder
            return
        for path in folder.glob("[!.]*"):
            if path.is_dir() and not path.is_symlink():
                yield from self._files_in(path)
            elif path.suffix.lower() in SUFFIXES and path.is_file():
                yield path

    def _folder_format(self, folder: Path) -> Format | None:
        with suppress(OSError):
            return next((format for format in self._folder_formats if format.recognises(folder)), None)
        return None

    def _read_folder(self, folder: Path) -> Iterator[Recording]:
        if format := self._folder_format(folder):
            report = partial(self._report, folder, None)
            for pieces in _attempt(partial(format.read, folder, report), report):
                yield from self._join(format, pieces, folder)

    def _read_file(self, path: Path) -> Iterator[Recording]:
        def on_bad_line(line: int, error: FormatError) -> None:
            self._report(path, f"line {line}", error)

        held = self._held_back = _HeldBack()
        try:
            with path.open("rb") as file:
                for line, document in documents(file, path.suffix.lower(), on_bad_line):
                    if isinstance(document, ArrayItems):
                        yield from self._read_long_array(iter(document), path)
                    else:
                        yield from self._read_document(document, path, f"line {line}" if line else None)
        except OSError as error:
            self._report(path, None, f"cannot read: {error.strerror}; check the path")
        except FormatError as error:
            self._is_bystander = isinstance(error, EmptyFileError) and path.suffix.lower() in LINE_SUFFIXES
            if not self._is_bystander:
                self._report(path, None, error)
        for place, cause in held.as_one() if self._held_back else ():
            self._on_fault(path, place, cause)
        self._held_back = None

    def _read_long_array(self, items: Iterator[Any], path: Path) -> Iterator[Recording]:
        """Sessions and spans are read one at a time. Any other array, such as one of messages, is held."""
        first = []
        for item in islice(items, _ITEMS_TRIED):
            first.append(item)
            if (format := self._recognise(item)) and format.join is None:
                for number, each in enumerate(chain(first, items), 1):
                    yield from self._read_document(each, path, f"item {number}", is_item=True)
                return
        yield from self._read_document([*first, *items], path, None)

    def _read_document(
        self, document: Any, path: Path, place: str | None, *, is_item: bool = False
    ) -> Iterator[Recording]:
        report = partial(self._report, path, place)
        try:
            format = self._recognise(document)
            if format and format.is_general and type(document) is list:
                # It may be the lines of a transcript, some of which look like messages.
                opening = self._recognise(document[0])
                format = None if opening and opening.follows else format
            has_items = format is None and isinstance(document, list) and any(map(self._recognise, document))
        except FormatError as error:
            report(error)
            return
        if format is None:
            if has_items and not is_item:
                for number, item in enumerate(document, 1):
                    within = f"{place}, item {number}" if place else f"item {number}"
                    yield from self._read_document(item, path, within, is_item=True)
            elif document == []:
                self._is_bystander = True
            else:
                report(self._unrecognised())
                if len(self._unread) < _MOST_HELD_BACK and _attempt(partial(census, document), report):
                    self._unread.append(document)
            return
        self._release(path)
        before = self._outcomes
        with checking_model_calls():
            found = _attempt(partial(format.read, document, report), report)
        if format.gives_spans:
            self._outcomes += bool(found)
            self._spans.extend(found)
            if traces := {span.trace_id for span in found if isinstance(span, Span)}:
                self._traces.setdefault(path, set()).update(traces)
        elif format.join:
            self._pieces.setdefault(format, []).extend(found)
        else:
            # A part that was reported as bad need not be named again.
            source = document if self._outcomes == before else None
            recordings = _attempt(partial(checked, format, source, found), report)
            self._is_bystander = True
            yield from self._finish(recordings, document, path, report)

    def _recognise(self, document: Any) -> Format | None:
        for format in self._pieces:
            if format.follows and format.follows(document):
                return format
        return next((format for format in self._formats if format.recognises(document)), None)

    def _unrecognised(self) -> str:
        if self._name:
            return f"not in the {self._name} format; name another, or none to have it recognised"
        return f"not a session in a known format; export it as one of {known_names()}"

    def _join(self, format: Format, pieces: list[Any], path: Path) -> Iterator[Recording]:
        def read() -> list[Recording]:
            found = list(format.join(pieces)) if format.join else []
            return checked(format, pieces + self._unread, found)

        report = partial(self._report, path, None)
        return self._finish(_attempt(read, report), pieces, path, report)

    def _finish(
        self, recordings: list[Recording], source: Any, path: Path, report: Callable[[object], None]
    ) -> Iterator[Recording]:
        for recording in recordings:
            try:
                _check_depths(recording)
            except FormatError as error:
                report(error)
                continue
            self._outcomes += 1
            self._sessions += 1
            recording.session_id = recording.session_id or _stable_id(path, source)
            yield recording

    def _report(self, path: Path, place: str | None, cause: object) -> None:
        self._outcomes += 1
        if place and self._held_back:
            self._held_back.add(place, cause)
        else:
            self._on_fault(path, place, cause)

    def _release(self, path: Path) -> None:
        """The file is in a known format after all, so each line that was not is worth an error."""
        held, self._held_back = self._held_back, None
        for place, cause in held.each() if held else ():
            self._on_fault(path, place, cause)


def _attempt(read: Callable[[], Iterable[Any]], report: Callable[[object], None]) -> list[Any]:
    try:
        return list(read())
    except FormatError as error:
        report(error)
    except RecursionError:
        report(TOO_DEEP)
    return []


def _check_depths(recording: Recording) -> None:
    """Refuse now what a fixture could not hold."""
    exchanged: list[Any] = []
    wrapped: list[Any] = [recording.metadata, recording.extras, recording.events, recording.checkpoints]
    wrapped += [recording.trajectory, recording.files, recording.refs, recording.source_summary]
    for turn in recording.traces:
        exchanged += [turn.input, turn.output]
        wrapped += [turn.metadata, turn.extras]
        for call in turn.tool_calls:
            exchanged += [call.stored_input, call.output]
    check_depth(exchanged, allowance=1)
    check_depth(wrapped, allowance=OWN_DEPTH)


def _stable_id(path: Path, source: Any) -> str:
    return f"{path.stem}-{hash_text(json.dumps(source, default=repr), 12)}"
