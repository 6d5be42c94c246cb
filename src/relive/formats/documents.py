"""The documents in a file: one for JSON, one for each line of JSON Lines, any number for YAML."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from io import BufferedReader, BytesIO
from itertools import chain
from typing import Any

from relive.data.errors import FormatError
from relive.formats.chats.unsupported import not_supported
from relive.formats.json_arrays import ArrayItems
from relive.formats.json_text import parse_json
from relive.formats.registry import known_names

LINE_SUFFIXES = (".jsonl", ".ndjson")
YAML_SUFFIXES = (".yaml", ".yml")
PROTOBUF_SUFFIXES = (".pb", ".binpb", ".protobuf", ".otlp")
SUFFIXES = (".json", *LINE_SUFFIXES, *YAML_SUFFIXES, *PROTOBUF_SUFFIXES)

Document = tuple[int | None, Any]
"""A parsed document, after its line number if it is one of several lines.

Protobuf stays bytes, and a long array is `ArrayItems`.
"""

LONG_ARRAY_BYTES = 8 * 2**20
_BLANK = b"\xef\xbb\xbf \t\r\n"

# An OTLP message opens with the byte of a line feed, and soon has control bytes, which text has not.
_PROBE = 4096
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_YAML_START = re.compile(r"---|%YAML|#|[A-Za-z]\w*:\s")


class EmptyFileError(FormatError):
    pass


def documents(
    file: BufferedReader, suffix: str, on_bad_line: Callable[[int, FormatError], None]
) -> Iterator[Document]:
    """The content tells the layout. The suffix decides only where the first line cannot."""
    if suffix in YAML_SUFFIXES or not file.peek(_PROBE).lstrip(_BLANK).startswith(b"["):
        yield from _held_documents(file, suffix, on_bad_line)
        return
    start = file.read(LONG_ARRAY_BYTES)
    first_line, line_break, _ = start.lstrip(_BLANK).partition(b"\n")
    if len(start) < LONG_ARRAY_BYTES or _BINARY.search(start[:_PROBE]):
        yield from _held_documents(BufferedReader(BytesIO(start + file.read())), suffix, on_bad_line)
        return
    if not (line_break and first_line.rstrip().endswith(b"]") and suffix in LINE_SUFFIXES):
        array = ArrayItems(start, file)
        yield None, array
        # It may have been the first of many lines.
        start = array.rest()
    yield from _lines(chain(BytesIO(start + file.readline()), file), on_bad_line)


def _lines(lines: Iterable[bytes], on_bad_line: Callable[[int, FormatError], None]) -> Iterator[Document]:
    for number, line in enumerate(lines, 1):
        try:
            if _is_filled(line):
                yield number, _parse(line, is_line=True)
        except FormatError as error:
            on_bad_line(number, error)


def _held_documents(
    file: BufferedReader, suffix: str, on_bad_line: Callable[[int, FormatError], None]
) -> Iterator[Document]:
    """Each is parsed whole."""
    head = _first_lines(file)
    if head[:1] == [b"\n"] and _BINARY.search(b"".join(head)[:_PROBE] + file.peek(_PROBE)[:_PROBE]):
        yield None, b"".join(head) + file.read()
        return
    filled = [line for line in head if _is_filled(line)]
    if not filled:
        raise EmptyFileError("the file is empty; export the sessions again")
    if filled[0].startswith((b"\xff\xfe", b"\xfe\xff")):
        raise FormatError("the file is UTF-16; save it as UTF-8")
    if suffix == ".eval":
        raise not_supported("an Inspect log")
    if filled[0].startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise FormatError("the file is compressed; unpack it first")
    # The first line may be most of the file, so only its ends are decoded.
    opening, ending = (
        part.decode("utf-8-sig", errors="replace").strip()
        for part in (filled[0][:_PROBE], filled[0][-_PROBE:])
    )
    if suffix in YAML_SUFFIXES or (
        suffix not in (".json", *LINE_SUFFIXES) and _YAML_START.match(opening + " ")
    ):
        from relive.formats.yaml_text import parse_yaml

        yield from ((None, document) for document in parse_yaml(_decode(b"".join(head) + file.read())))
    elif len(filled) > 1 and _is_lines(ending, filled[1], suffix):
        yield from _lines(chain(head, file), on_bad_line)
    else:
        yield None, _parse(b"".join(head) + file.read(), is_line=False)


def _first_lines(file: BufferedReader) -> list[bytes]:
    """Up to the second line that is not blank. They are kept, as a pipe cannot be read twice."""
    head, filled = [], 0
    while filled < 2 and (line := file.readline()):
        head.append(line)
        filled += _is_filled(line)
    return head


def _is_filled(line: bytes) -> bool:
    return bool(line.lstrip(_BLANK))


def _is_lines(first: str, second: bytes, suffix: str) -> bool:
    if suffix in LINE_SUFFIXES:
        return first not in ("{", "[", "[{")
    if second.strip() in (b"{", b"["):
        return False
    # A JSON document that spans lines has its first break after an opening mark or a comma.
    return not first.endswith(("{", "[", ",", ":")) and second.lstrip().startswith((b"{", b"["))


def _decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FormatError(f"byte {error.start} is not UTF-8; save the file as whole UTF-8 text") from None


def _parse(data: bytes, *, is_line: bool) -> Any:
    try:
        return parse_json(_decode(data).rstrip())
    except json.JSONDecodeError as error:
        place = f"column {error.colno}" if is_line else f"line {error.lineno}, column {error.colno}"
        cut = error.pos >= len(error.doc) or error.msg.startswith("Unterminated")
        cause = "the JSON is cut off" if cut else f"not JSON ({error.msg.removesuffix(' at').lower()})"
        cure = "mend or remove the line" if is_line else "mend the file or export it again"
        if error.msg == "Extra data" and error.doc[error.pos - 1] == "\r":
            cause, cure = "a line ends in CR alone", "save the file with LF or CRLF line ends"
        if error.pos == 0 and not is_line:
            cure = f"export it as one of {known_names()}"
        raise FormatError(f"{cause} at {place}; {cure}") from None
