"""MCP's JSON-RPC messages, and the lines that carry them on stdio."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

from relive.data.errors import FormatError
from relive.data.limits import MAX_DEPTH, MAX_REQUEST_BYTES

Json = dict[str, Any]

TOO_LONG = "a message is longer than the limit of 64 MiB"

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
# From this revision on there is no `initialize` and no session: every request names its version.
STATELESS_VERSION = "2026-07-28"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
UNSUPPORTED_VERSION = -32022


class RpcError(Exception):
    """Answers a request with a JSON-RPC error."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self._error = {"code": code, "message": message, **({} if data is None else {"data": data})}

    def reply(self, request_id: Any = None) -> Json:
        return {"jsonrpc": "2.0", "id": request_id, "error": self._error}


def table(value: Any) -> Json:
    """A field that should be an object, from a peer that may have sent anything."""
    return value if isinstance(value, dict) else {}


def is_id(value: Any) -> bool:
    return type(value) in (str, int, float)


def parse(data: bytes) -> Any:
    try:
        return json.loads(data)
    except RecursionError:
        raise FormatError(f"a message is nested more than {MAX_DEPTH} deep") from None
    except ValueError as error:
        raise FormatError(f"a message is not UTF-8 JSON ({error})") from None


def encode(message: Any) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode()


def lines(source: BinaryIO) -> Iterator[tuple[bytes, Iterator[bytes] | None]]:
    """Each line. One past the limit comes as its start and an iterator over the rest, to bound memory."""
    while line := source.readline(MAX_REQUEST_BYTES + 1):
        if len(line) <= MAX_REQUEST_BYTES or line.endswith(b"\n"):
            yield line, None
        else:
            rest = _rest_of_line(source)
            yield line, rest
            for _ in rest:
                pass


def _rest_of_line(source: BinaryIO) -> Iterator[bytes]:
    while piece := source.readline(2**20):
        yield piece
        if piece.endswith(b"\n"):
            return


def send(sink: BinaryIO, line: bytes, rest: Iterator[bytes] | None = None) -> None:
    sink.writelines(chain([line], rest or ()))
    sink.flush()


def standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Apart from `sys.stdin` and `sys.stdout`, which abort Python's exit if a thread is blocked on them."""
    return open(0, "rb", closefd=False), open(1, "wb", closefd=False)
