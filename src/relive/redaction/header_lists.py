"""Headers as one flat list of names and values, as Node's `rawHeaders` has them."""

from collections.abc import Sequence

from relive.redaction.secret_names import is_secret_name
from relive.redaction.spans import compiled

_NAME = r":?[A-Za-z]{1,24}+\d{0,3}+(?>[-_][A-Za-z]{0,24}+\d{0,3}+){0,8}+"
_HEADER = r":?[A-Za-z][\w.-]{0,63}+"
_ONE_WORD_HEADERS = ("host", "authorization", "cookie")


def secret_headers(words: Sequence[str]) -> dict[int, str]:
    """The places of the values that are credentials, each with its header's name."""
    names = words[::2]
    if len(words) < 4 or len(words) % 2 or not all(map(compiled(_HEADER).fullmatch, names)):
        return {}
    has_header = any("-" in name or name.lower() in _ONE_WORD_HEADERS for name in names)
    # Without a word that can only be a value, it is a list of names, such as the headers that CORS allows.
    if not has_header or all(map(compiled(_NAME).fullmatch, words[1::2])):
        return {}
    return {2 * at + 1: name for at, name in enumerate(names) if is_secret_name(name)}
