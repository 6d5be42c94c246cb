"""What a format tells the registry."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from relive.data.errors import FormatError
from relive.formats.recording import Recording

Read = Callable[[Any, Callable[[FormatError], None]], Iterable[Any]]
"""Takes a document, and where to report a part of it that had to be left out."""
Join = Callable[[list[Any]], Iterable[Recording]]


class Format(Struct, frozen=True):
    """`read` gives a document's sessions, or with `join` the pieces that sessions are made of."""

    recognises: Callable[[Any], bool]
    read: Read
    join: Join | None = None
    spans_files: bool = False
    """A session's pieces may lie in several files."""
    reads_folders: bool = False
    """Its documents are the paths of folders, each of which is read as a whole."""


def whole_documents(recognises: Callable[[Any], bool], read: Callable[[Any], Recording]) -> Format:
    return Format(recognises, lambda document, _: [read(document)])


def joined_lines(recognises: Callable[[Any], bool], join: Join) -> Format:
    return Format(recognises, lambda line, _: [line], join)
