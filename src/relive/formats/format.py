"""What a format tells the registry."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from relive.data.errors import FormatError
from relive.formats.recording import Recording


class Omitted(Struct):
    """Parts of the input that a reader leaves out or rewrites on purpose. It follows their recording."""

    parts: Sequence[Any]
    reason: str | None = None
    """What a warning calls them, if a user would miss them."""


Read = Callable[[Any, Callable[[FormatError], None]], Iterable[Any]]
"""Takes a document, and where to report a part of it that had to be left out."""
Join = Callable[[list[Any]], Iterable[Recording | Omitted]]


class Format(Struct, frozen=True):
    """`read` gives a document's sessions, or with `join` the pieces that sessions are made of."""

    recognises: Callable[[Any], bool]
    read: Read
    join: Join | None = None
    gives_spans: bool = False
    """`read` gives spans, and a session's may lie in several files."""
    reads_folders: bool = False
    """Its documents are the paths of folders, and `read` gives a list of pieces for each session."""
    follows: Callable[[Any], bool] | None = None
    """Recognises more lines, in a file that has shown to be in this format."""
    is_general: bool = False
    """Files of other programs look like it, so what it cannot read whole is refused."""
    is_verbatim: bool = False
    """A document is a recording already, step for step, and so is not compared with one."""


def whole_documents(
    recognises: Callable[[Any], bool], read: Callable[[Any], Recording], **traits: Any
) -> Format:
    return Format(recognises, lambda document, _: [read(document)], **traits)


def joined_lines(recognises: Callable[[Any], bool], join: Join, **traits: Any) -> Format:
    return Format(recognises, lambda line, _: [line], join, **traits)
