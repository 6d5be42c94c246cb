"""The items of a JSON array that is too large to hold, parsed by the same code as any other document."""

import codecs
import json
import re
from collections.abc import Iterator
from io import BufferedReader
from typing import Any

from relive.data.errors import FormatError
from relive.formats.json_text import check_sizes, within_limits

_CHUNK_BYTES = 2**20
# A number or a word such as `-Infinity` that ends this near the end of the text may go on in the file.
_MARGIN = 16
_SPACE = re.compile(r"[ \t\r\n]*")
_decode_one = json.JSONDecoder().raw_decode


class ArrayItems:
    """Can be read once. `start` is what was already taken from the file, with the opening bracket."""

    def __init__(self, start: bytes, file: BufferedReader) -> None:
        self._file = file
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")()
        self._text, self._at, self._is_all = "", 0, False
        self._add(start)

    def __iter__(self) -> Iterator[Any]:
        self._take("[")
        number = 0
        mark = self._take("]")
        while mark != "]":
            number += 1
            yield self._item(number)
            if not (mark := self._take(",]")):
                raise self._fault(f"after item {number}", "expecting ',' delimiter", self._at)

    def rest(self) -> bytes:
        """Once every item is taken: what was read past the closing bracket."""
        return self._text[self._at :].encode() + self._decoder.getstate()[0]

    def _item(self, number: int) -> Any:
        self._skip_space()
        while True:
            try:
                with within_limits():
                    value, end = _decode_one(self._text, self._at)
            except json.JSONDecodeError as error:
                stop = len(self._text) if error.msg.startswith("Unterminated") else error.pos
                if self._is_all or stop < len(self._text) - _MARGIN:
                    raise self._fault(f"in item {number}", error.msg, stop) from None
            else:
                if self._is_all or end < len(self._text) - _MARGIN:
                    check_sizes(value, self._text[self._at : end])
                    self._at = end
                    return value
            self._read_more()

    def _take(self, marks: str) -> str:
        self._skip_space()
        mark = self._text[self._at : self._at + 1]
        if not mark or mark not in marks:
            return ""
        self._at += 1
        return mark

    def _skip_space(self) -> None:
        while (space := _SPACE.match(self._text, self._at)) is not None:
            self._at = space.end()
            if self._is_all or self._at < len(self._text):
                return
            self._read_more()

    def _read_more(self) -> None:
        """At least as much again, so that a long item is parsed only a few times."""
        self._add(self._file.read(max(_CHUNK_BYTES, len(self._text) - self._at)))

    def _add(self, data: bytes) -> None:
        self._is_all = not data
        try:
            self._text = self._text[self._at :] + self._decoder.decode(data, final=self._is_all)
        except UnicodeDecodeError:
            raise FormatError("a byte is not UTF-8; save the file as whole UTF-8 text") from None
        self._at = 0

    def _fault(self, place: str, problem: str, position: int) -> FormatError:
        is_cut = position >= len(self._text)
        cause = "the JSON is cut off" if is_cut else f"not JSON ({problem.removesuffix(' at').lower()})"
        return FormatError(f"{cause} {place}, so no later item is read; mend the file or export it again")
