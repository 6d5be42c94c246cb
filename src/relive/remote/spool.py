"""Uploading a live recording, or keeping it in a file if that fails."""

import logging
import os
import re
import shlex
import tempfile
from pathlib import Path

from relive.formats.files import write_atomically
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.model.errors import ReliveError
from relive.remote.connection import Connection
from relive.remote.uploads import digest, store_session

# The agent's program waits for the upload.
_TIMEOUT_SECONDS = 10

# Not `warnings`, which a program may have turned into exceptions.
_log = logging.getLogger("relive")


def upload_or_spool(masked: Recording) -> None:
    """Raises nothing but an interrupt, and that only after the recording is safe."""
    try:
        stored = store_session(Connection(timeout_seconds=_TIMEOUT_SECONDS), masked)
    except BaseException as error:
        reason = str(error) or type(error).__name__
        _log.warning("session %r was not uploaded: %s. %s", masked.session_id, reason, _spool(masked))
        if not isinstance(error, Exception):
            raise
    else:
        if stored.beside is not None:
            message = "the server has another session %r, so this one is stored as %r"
            _log.warning(message, stored.beside, stored.session_id)


async def upload_off_loop(masked: Recording) -> None:
    """The same without blocking asyncio's loop. If the task is cancelled, the upload still goes on."""
    import asyncio

    try:
        upload = asyncio.get_running_loop().run_in_executor(None, upload_or_spool, masked)
    except RuntimeError:
        # Another kind of loop, or one that is shutting down.
        upload_or_spool(masked)
    else:
        await asyncio.shield(upload)


def _spool(masked: Recording) -> str:
    """Write the file, and say how to send it."""
    try:
        # Not NAME.recording.json: `relive push` would take a folder of those for a suite.
        name = f"{re.sub(r'[^A-Za-z0-9_]+', '-', masked.session_id)[:80]}-{digest(masked.to_dict())}.json"
        try:
            path = Path(os.environ.get("RELIVE_SPOOL_DIR") or ".relive/unsent", name).absolute()
            write_atomically(path, to_bytes(masked))
        except (ReliveError, OSError):
            path = Path(tempfile.mkdtemp(prefix="relive-unsent-"), name)
            write_atomically(path, to_bytes(masked))
    except Exception as error:
        return f"It could not be saved either ({error}), and is only in session.recording"
    return f"It is saved; send it with: relive push {shlex.quote(str(path))}"
