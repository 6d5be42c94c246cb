"""Reading a request's body within the limits."""

import json
import re
import zlib
from typing import Any, TypeVar

import msgspec
from starlette.requests import ClientDisconnect, Request

from relive.data.limits import MAX_REQUEST_BYTES, MAX_VALUE_BYTES, MIB, TOO_DEEP, LimitError
from relive.formats.json_text import is_too_large
from relive.server.errors import Refusal, TooLarge, UnsupportedMedia
from relive.values.plain import check_depth

_REQUEST_TOO_LARGE = (
    f"the request is larger than {MAX_REQUEST_BYTES // MIB} MiB when inflated; send less at once"
)
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_PIECE = 2**14

_Shape = TypeVar("_Shape")


async def receive(
    request: Request, most: int = MAX_REQUEST_BYTES, too_large: str = _REQUEST_TOO_LARGE
) -> bytearray:
    """The body as it was sent. Reading stops as soon as it is too large."""
    declared = request.headers.get("content-length", "")
    if re.fullmatch(r"\d{1,30}", declared) and int(declared) > most:
        raise TooLarge(too_large)
    data = bytearray()
    try:
        async for chunk in request.stream():
            data += chunk
            if len(data) > most:
                raise TooLarge(too_large)
    except ClientDisconnect:
        raise Refusal("the connection ended before the body did; send it again") from None
    return data


def inflate(data: bytearray, encoding: str) -> bytes:
    encoding = encoding.strip().lower()
    if encoding in ("", "identity") or not data:
        return bytes(data)
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise UnsupportedMedia(f"Content-Encoding {encoding[:40]!r} is not supported; use gzip or none")
    parts, room = [], MAX_REQUEST_BYTES
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        for start in range(0, len(data), _PIECE):
            piece = bytes(data[start : start + _PIECE])
            while piece:
                # A gzip file may be several streams, one after another.
                stream = zlib.decompressobj(_GZIP_OR_ZLIB) if stream.eof else stream
                parts.append(stream.decompress(piece, room + 1))
                room -= len(parts[-1])
                if room < 0:
                    raise TooLarge(_REQUEST_TOO_LARGE)
                piece = stream.unused_data
    except zlib.error as error:
        raise Refusal(f"the body is not valid {encoding} ({error})") from None
    if not stream.eof:
        raise Refusal(f"the {encoding} body is cut short")
    return b"".join(parts)


def parse_json(data: bytes) -> Any:
    try:
        try:
            return msgspec.json.decode(data)
        except ValueError:
            # Slower, but it reads what Python writes: NaN, lone surrogates, and a BOM.
            return json.loads(data)
    except RecursionError:
        raise TooLarge(TOO_DEEP) from None
    except (json.JSONDecodeError, UnicodeError) as error:
        raise Refusal(f"the body is not JSON ({error})") from None
    except ValueError:
        raise Refusal(
            'an integer has too many digits to read quickly; send it as {"$int": "0x..."}'
        ) from None


def check_limits(value: Any, request_size: int, allowance: int) -> None:
    """`allowance` is how deep the body's own structure is, around the values in it."""
    try:
        check_depth(value, allowance)
    except LimitError as error:
        raise TooLarge(str(error)) from None
    if request_size > MAX_VALUE_BYTES and is_too_large(value):
        raise TooLarge(f"a value is larger than {MAX_VALUE_BYTES // MIB} MiB; record a reference to it")


def convert(value: Any, shape: type[_Shape]) -> _Shape:
    try:
        return msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Refusal(f"the body is not valid: {error}") from None
