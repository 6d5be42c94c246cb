"""A command that is given as a list of words holds the credentials that it would hold as one line."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from relive.redaction.header_lists import secret_headers
from relive.redaction.kept_fields import field_key
from relive.redaction.secret_names import is_secret_name
from relive.redaction.secret_shapes import find_credentials, under_name, unescape
from relive.redaction.spans import Span, compiled

_WORD = r""""(?>[^"\\\n]++|\\.)*+"|'(?>[^'\\\n]++|\\.)*+'"""
_LIST = rf"[\[(]\s*+(?:{_WORD})(?>\s*+,\s*+(?>{_WORD}|\d++))++"


def secret_arguments(words: Sequence[str], kept: frozenset[str]) -> dict[int, int]:
    """For each word that only the others give away, where its secret starts. It runs to the word's end."""
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    found: dict[int, int] = {}
    for span in find_credentials(" ".join(words), kept)[0]:
        at = bisect_right(starts, span.start) - 1
        if at not in found and not find_credentials(words[at], kept)[0]:
            found[at] = span.start - starts[at]
    for at, (option, word) in enumerate(pairwise(words), 1):
        is_named = option.startswith("--") and is_secret_name(option) and field_key(option) not in kept
        if is_named and "=" not in option and word[:1] != "-" and (spans := under_name(option, word)):
            found[at] = spans[0].start
    return found


def in_written_lists(text: str, kept: frozenset[str]) -> Iterator[Span]:
    """Commands and headers in source code, in JSON, or in an error."""
    for written in compiled(_LIST).finditer(text):
        literals = [*compiled(_WORD).finditer(text, *written.span())]
        words = [each[0][1:-1] for each in literals]
        if any(word.startswith("-") for word in words):
            for at, start in secret_arguments(words, kept).items():
                literal = literals[at]
                yield Span(literal.start() + 1 + start, literal.end() - 1, unescape(words[at][start:]))
        for at, name in secret_headers(words).items():
            start = literals[at].start() + 1
            for span in under_name(name, words[at]) if field_key(name) not in kept else ():
                yield Span(start + span.start, start + span.end, unescape(span.value))
