"""Finding secrets that were seen once in places where nothing marks them."""

from collections.abc import Iterator
from urllib.parse import quote, quote_plus

from relive.redaction.secret_names import is_common_word
from relive.redaction.spans import Span, compiled

_SHORTEST = 6
_GRAM = 4
_STRIDE = _SHORTEST - _GRAM + 1
# Up to this many, one search for each is quicker than the index.
_FEW = 48
_AROUND = "*_~`'\"“”\u2018\u2019«»()[]{}<>.,;:!?"
_INTRODUCED = (
    r"(?i)(?:pass(?:word|code|phrase)|secret|token|key)(?: is| was| to|:)? ['\"]?([^\s'\",.;]{3,64})"
)


def spellings(secret: str) -> set[str]:
    """A secret as it reads in a URL, a repr, and JSON that was encoded once or twice."""
    if compiled(r"(?a)[\w.-]*").fullmatch(secret):
        return {secret}
    import json

    escaped = {json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1], repr(secret)[1:-1]}
    raw = secret.encode(errors="replace")
    in_urls = {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    return {secret, *escaped, *(json.dumps(each)[1:-1] for each in escaped), *in_urls}


class KnownSecrets:
    def __init__(self) -> None:
        self._spellings: dict[str, tuple[str, str]] = {}
        self._ordinary: dict[str, str] = {}
        # A piece of a spelling's end -> how far before the piece the spelling starts, and its length.
        self._index: dict[str, set[tuple[int, int]]] = {}

    def add(self, secret: str, kind: str) -> None:
        is_word = secret.isalpha() and secret[1:].islower() and len(secret) < 8
        if len(secret) < _SHORTEST or is_word or is_common_word(secret):
            if not is_common_word(secret):
                self._ordinary[secret] = kind
            return
        # Markup or punctuation may have been taken for a part of it, and other places lack that.
        core = secret.strip(_AROUND)
        is_telling = _is_distinctive(core) and any(map(str.isdigit, core))
        for spelling in spellings(secret) | (spellings(core) if is_telling and core != secret else set()):
            self._spellings.setdefault(spelling, (secret, kind))
            for offset in range(len(spelling) - _SHORTEST, len(spelling) - _GRAM + 1):
                self._index.setdefault(spelling[offset : offset + _GRAM], set()).add((offset, len(spelling)))
        self._spellings[secret] = (secret, kind)

    def find(self, text: str) -> list[Span]:
        spans = [
            Span(start, start + len(spelling), *self._spellings[spelling])
            for start, spelling in self._occurrences(text)
            if _is_distinctive(spelling) or _stands_alone(text, start, start + len(spelling))
        ]
        if self._ordinary and " " in text:
            # A short value or a word could be ordinary text, except in "my password is ...".
            for found in compiled(_INTRODUCED).finditer(text):
                if found[1] in self._ordinary:
                    spans.append(Span(*found.span(1), found[1], self._ordinary[found[1]]))
        return spans

    def _occurrences(self, text: str) -> Iterator[tuple[int, str]]:
        if len(self._spellings) <= _FEW:
            for spelling in self._spellings:
                start = text.find(spelling)
                while start >= 0:
                    yield start, spelling
                    start = text.find(spelling, start + len(spelling))
            return
        index = self._index
        for position in range(0, len(text) - _GRAM + 1, _STRIDE):
            for offset, length in index.get(text[position : position + _GRAM], ()):
                start = position - offset
                if start >= 0 and (spelling := text[start : start + length]) in self._spellings:
                    yield start, spelling


def _is_distinctive(spelling: str) -> bool:
    return len(spelling) >= 16 or (len(spelling) >= 8 and not spelling.isalpha() and not spelling.isdigit())


def _stands_alone(text: str, start: int, end: int) -> bool:
    before = text[max(0, start - 3) : start]
    begins = not before[-1:].isalnum() or before[-2:-1] == "\\" or before[-3:-2] == "%"
    return begins and not text[end : end + 1].isalnum()
