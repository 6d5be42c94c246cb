"""How values are spelled in the database, so that both databases give back what they were given."""

import re
import threading
from functools import lru_cache
from typing import Any

import msgspec
import zstandard
from sqlalchemy import Dialect, LargeBinary, Text, TypeDecorator

from relive.data import times
from relive.server.errors import Refusal
from relive.values.tagged import from_json, to_json

# PostgreSQL indexes about 2,700 bytes of a value, and a character takes up to five here.
MAX_ID_LENGTH = 500

_UNSTORABLE = re.compile("[\x00\x1b\ud800-\udfff]")
_ESCAPED = re.compile("\x1b([0-9a-f]{4})")
_TAG = b'{"$'
_LATEST = 2**63 - 1
# As Relive writes times. Those of one request share a few seconds, which are parsed once.
_OWN_TIME = re.compile(r"(?a)(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.(\d{9})Z")
_whole_second = lru_cache(maxsize=1024)(times.to_nanos)

_per_thread = threading.local()


class AnyText(TypeDecorator[str]):
    """Text that may hold NUL and lone surrogates, which are stored as ESC and four hex digits."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        # The pattern is slow beside these checks, which most text passes.
        if value is None or (value.isascii() and "\x00" not in value and "\x1b" not in value):
            return value
        return _UNSTORABLE.sub(lambda found: f"\x1b{ord(found[0]):04x}", value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        if value and "\x1b" in value:
            return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)
        return value


class AnyValue(TypeDecorator[Any]):
    """Any plain value, as compressed strict JSON."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes | None:
        return None if value is None else compress(encode(value))

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        return None if value is None else decode(zstandard.decompress(value))


def compress(data: bytes) -> bytes:
    # Making a compressor costs as much as using it on a trace, and threads cannot share one.
    if not hasattr(_per_thread, "compressor"):
        _per_thread.compressor = zstandard.ZstdCompressor(level=1)
    packed: bytes = _per_thread.compressor.compress(data)
    return packed


def encode(value: Any) -> bytes:
    """Strict JSON, with tags for what JSON lacks."""
    # Most values need no tag, and a round trip shows that several times faster than a search for one.
    try:
        text = msgspec.json.encode(value)
        # A table of texts, as most messages are, needs no round trip.
        if type(value) is dict and {*map(type, value), *map(type, value.values())} == {str}:
            if not text.startswith(_TAG):
                return text
        elif _TAG not in text and msgspec.json.decode(text) == value:
            return text
    except (TypeError, ValueError):
        pass
    return msgspec.json.encode(to_json(value))


def decode(text: bytes) -> Any:
    value = msgspec.json.decode(text)
    return from_json(value) if _TAG in text else value


def to_nanos(text: str) -> int:
    """A time for sorting and filtering. One outside the years 1678 to 2262 counts as the nearest inside."""
    own = _OWN_TIME.fullmatch(text)
    nanos = _whole_second(own[1]) + int(own[2]) if own else times.to_nanos(text)
    return max(-_LATEST, min(nanos, _LATEST))


def check_id(noun: str, value: str | None) -> None:
    if value is not None and len(value) > MAX_ID_LENGTH:
        raise Refusal(f"{noun} is longer than {MAX_ID_LENGTH} characters; shorten it")
