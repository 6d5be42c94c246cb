"""A fixture's name, which becomes that of its case: the first words of the user's first message."""

import re
import secrets
from pathlib import Path

from relive.formats.fixture import SUFFIX
from relive.formats.recording import Recording

_MOST_WORDS, _MOST_LETTERS = 5, 40
_NO_WORDS = "conversation"
_WORD = re.compile(r"(?<!\S)([^\W\d_]++(?:'[a-z]++)?)[^\w\s]*+(?!\S)")


def fixture_path(folder: Path, masked: Recording, earlier: Path | None) -> Path:
    """`earlier` is where it was saved before. That stays, unless a word of it has since proved a secret."""
    words = _first_words(masked.traces[0].user_message() or "")
    if earlier and earlier.name.rpartition("-")[0] in (words, _NO_WORDS):
        return earlier
    # The ending keeps it apart from those of other runs too, whose folders may be pinned to one suite.
    while (path := folder / f"{words}-{secrets.token_hex(3)}{SUFFIX}").exists():
        pass
    return path


def _first_words(message: str) -> str:
    """Only plain words, so no id, address or mask."""
    plain = [word.replace("'", "") for word in _WORD.findall(message.lower())]
    return "-".join(plain[:_MOST_WORDS])[:_MOST_LETTERS].rstrip("-") or _NO_WORDS
