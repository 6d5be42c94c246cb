"""Uploading a live recording, or keeping it in a file if that fails."""

import logging
import os
import re
import shlex
import tempfile
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from relive.data.errors import ReliveError
from relive.formats.files import write_atomically
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.remote.connection import Connection
from relive.remote.settings import Settings, read_settings
from relive.remote.uploads import digest, store_new_session

_TIMEOUT_SECONDS = 10
# Windows has no user ids, and a temporary folder for each user.
_USER = os.geteuid() if os.name == "posix" else 0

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
    """Write it to the folder or, if that cannot be done, to the spare one."""
    # Not NAME.recording.json: `relive push` would take a folder of those for a suite.
    name = f"{re.sub(r'[^A-Za-z0-9_]+', '-', masked.session_id)[:80]}-{digest(masked.to_dict())}{suffix}"
    try:
        write_atomically(path := Path(folder, name).absolute(), to_bytes(masked))
    except (ReliveError, OSError):
        (spare := _spare_folder()).mkdir(mode=0o700, exist_ok=True)
        if not _is_private(spare):
            raise ReliveError(f"{folder} cannot be written, and others have access to {spare}") from None
        write_atomically(path := spare / name, to_bytes(masked))
        _warn_of_spare(str(folder), spare)
    return path


def spooled(folder: Path, suffix: str) -> list[Path]:
    """What this or an earlier process has left in the folder, or in the spare one."""
    folders = [folder]
    with suppress(FileNotFoundError):  # No temporary folder can be written either.
        folders += filter(_is_private, [_spare_folder()])
    return [path for each in folders for path in each.glob(f"*{suffix}")]


def _spare_folder() -> Path:
    """The same for all processes of a user, so that a later one finds it."""
    return Path(tempfile.gettempdir(), f"relive-unsent-{_USER}")


def _is_private(folder: Path) -> bool:
    """Anyone can make a folder of that name, to read the sessions or to have their own sent."""
    try:
        found = folder.lstat()
    except OSError:
        return False
    return found.st_uid == _USER and (os.name == "nt" or found.st_mode & 0o077 == 0)


@cache
def _warn_of_spare(folder: str, spare: Path) -> None:
    log.warning(
        "%s cannot be written, so sessions wait in %s, which a restart may empty; set RELIVE_SPOOL_DIR",
        folder,
        spare,
    )


def spool_and_warn(masked: Recording, folder: str | Path, cause: Exception) -> None:
    try:
        outcome = f"It is saved; send it with: relive push {shlex.quote(str(spool(masked, folder)))}"
    except Exception as error:
        outcome = f"It could not be saved either ({error}), and is only in session.recording"
    log.warning(
        "session %r was not uploaded: %s. %s", masked.session_id, str(cause) or type(cause).__name__, outcome
    )
