"""AWS's binary event stream.

A frame is its length, the length of its headers and a CRC of those two; then headers, a payload and a CRC of
all that.
"""

import struct
from collections.abc import Iterator
from zlib import crc32

_LENGTHS = struct.Struct("!II")
_PRELUDE_SIZE = 12
_CRC_SIZE = 4
_STRING = 7
# The size of a header's value, by its type. Bytes (6) and strings give their own.
_VALUE_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


def write_frame(headers: dict[str, str], payload: bytes) -> bytes:
    head = b"".join(
        _counted(name, 1) + bytes([_STRING]) + _counted(value, 2) for name, value in headers.items()
    )
    size = _PRELUDE_SIZE + len(head) + len(payload) + _CRC_SIZE
    return _with_crc(_with_crc(_LENGTHS.pack(size, len(head))) + head + payload)


def read_frames(stream: bytes) -> Iterator[tuple[dict[str, str], bytes]]:
    """Each frame's text headers and payload. A frame that was cut short is left out."""
    start = 0
    while len(prelude := stream[start : start + _PRELUDE_SIZE]) == _PRELUDE_SIZE:
        size, head_size = _LENGTHS.unpack(_checked(prelude))
        if len(frame := stream[start : start + size]) < size:
            return
        content = _checked(frame)[_PRELUDE_SIZE:]
        yield dict(_text_headers(content[:head_size])), content[head_size:]
        start += size


def from_first_frame(piece: bytes) -> bytes:
    """A piece of a stream, less the end of a frame that began before it."""
    starts = range(len(piece) - _PRELUDE_SIZE)
    return next((piece[at:] for at in starts if _is_sound(piece[at : at + _PRELUDE_SIZE])), b"")


def _text_headers(head: bytes) -> Iterator[tuple[str, str]]:
    while head:
        end = 1 + head[0]
        name, kind, head = head[1:end], head[end], head[end + 1 :]
        size = _VALUE_SIZES.get(kind, 2 + int.from_bytes(head[:2]))
        if kind == _STRING:
            yield name.decode(), head[2:size].decode()
        head = head[size:]


def _counted(text: str, width: int) -> bytes:
    return len(text.encode()).to_bytes(width) + text.encode()


def _with_crc(data: bytes) -> bytes:
    return data + crc32(data).to_bytes(_CRC_SIZE)


def _is_sound(data: bytes) -> bool:
    return _with_crc(data[:-_CRC_SIZE]) == data


def _checked(data: bytes) -> bytes:
    if not _is_sound(data):
        raise ValueError("a frame of the event stream fails its CRC")
    return data[:-_CRC_SIZE]
