"""Uploading a live recording, or keeping it in a file if that fails."""

import logging
import os
import re
import shlex
import tempfile
from functools import lru_cache
from pathlib import Path

from relive.data.errors import ReliveError
from relive.formats.files import write_atomically
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.remote.connection import Connection
from relive.remote.settings import Settings, read_settings
from relive.remote.uploads import digest, store_new_session

_TIMEOUT_SECONDS = 10

# Not `warnings`, which a program may have turned into exceptions.
log = logging.getLogger("relive")


def upload_or_spool(masked: Recording) -> None:
    try:
        upload(read_settings(None, None, None), masked)
    except Exception as error:
        spool_and_warn(masked, spool_folder(), error)


def upload(settings: Settings, masked: Recording) -> None:
    stored = store_new_session(_connection(settings, os.getpid()), masked)
    if stored.beside is not None:
        log.warning(
            "the server has another session %r, so this one is stored as %r", stored.beside, stored.session_id
        )


@lru_cache(maxsize=4)
def _connection(settings: Settings, pid: int) -> Connection:
    """Making one costs more than an upload. A forked child must not share its parent's sockets."""
    return Connection(settings=settings, timeout_seconds=_TIMEOUT_SECONDS)


def spool_folder() -> str:
    return os.environ.get("RELIVE_SPOOL_DIR") or ".relive/unsent"


def spool(masked: Recording, folder: str | Path, suffix: str = ".json") -> Path:
    """Write it to the folder or, if that cannot be done, to a temporary one."""
    # Not NAME.recording.json: `relive push` would take a folder of those for a suite.
    name = f"{re.sub(r'[^A-Za-z0-9_]+', '-', masked.session_id)[:80]}-{digest(masked.to_dict())}{suffix}"
    try:
        write_atomically(path := Path(folder, name).absolute(), to_bytes(masked))
    except (ReliveError, OSError):
        write_atomically(path := _spare_folder(tempfile.gettempdir()) / name, to_bytes(masked))
    return path


@lru_cache
def _spare_folder(parent: str) -> Path:
    return Path(tempfile.mkdtemp(prefix="relive-unsent-", dir=parent))


def spool_and_warn(masked: Recording, folder: str | Path, cause: Exception) -> None:
    try:
        outcome = f"It is saved; send it with: relive push {shlex.quote(str(spool(masked, folder)))}"
    except Exception as error:
        outcome = f"It could not be saved either ({error}), and is only in session.recording"
    log.warning(
        "session %r was not uploaded: %s. %s", masked.session_id, str(cause) or type(cause).__name__, outcome
    )
