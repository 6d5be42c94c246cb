"""The limits on what Relive reads, and the errors for input past them."""

from relive.data.errors import FormatError

MIB = 2**20
MAX_DEPTH = 200
MAX_VALUE_BYTES = 32 * MIB
MAX_REQUEST_BYTES = 64 * MIB
"""For one request to the server or to a loopback listener, and for one MCP message."""

TOO_DEEP = f"a value is nested more than {MAX_DEPTH} deep; flatten it"


class LimitError(FormatError):
    """Input that is well formed, but past a limit. The server answers it with 413."""
