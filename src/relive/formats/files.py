"""Writing a file whole or not at all."""

import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from relive.data.errors import ReliveError

_DRAFT = re.compile(r"\.pin-[a-z0-9_]{8}")
_DAY = 24 * 3600


def write_atomically(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file() and not path.is_dir():
        # A pipe or a device, such as /dev/stdout, must not be replaced by a file.
        path.write_bytes(data)
    else:
        write_together({path: data})


def write_together(files: Mapping[Path, bytes], within: Path | None = None) -> None:
    """No file is replaced until all are on disk, so a full disk changes nothing.

    The drafts stand beside their files, or `within` a `drafts_folder`.
    """
    drafts = {path: (within or path.resolve().parent) / f".{os.urandom(8).hex()}.tmp" for path in files}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("xb") as file:
                file.write(files[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path.resolve())
    except OSError as error:
        raise ReliveError(f"{path}: cannot write: {error.strerror}; the file is as it was") from error
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


@contextmanager
def drafts_folder(folder: Path) -> Iterator[Path]:
    """A hidden folder for files that are not ready yet. If the run is killed, the next one clears it."""
    try:
        with writing_in(folder), tempfile.TemporaryDirectory(prefix=".pin-", dir=folder) as drafts:
            yield Path(drafts)
    except OSError as error:
        raise ReliveError(
            f"{folder}: cannot write: {error.strerror}; free some space, or choose another folder"
        ) from None


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Mark a suite's folder as in use, after clearing what killed runs left in it.

    Every run holds a shared lock on the folder, which the system drops however the run ends. So whoever
    gets the lock alone knows that no draft has an owner.
    """
    if sys.platform == "win32":
        _clear_drafts(folder, _DAY)
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _clear_drafts(folder, 0)
        with suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_SH)
        yield
    finally:
        os.close(handle)


def _clear_drafts(folder: Path, older_than: float) -> None:
    for path in folder.iterdir():
        with suppress(OSError):
            if _DRAFT.fullmatch(path.name) and (
                not older_than or time.time() - path.stat().st_mtime > older_than
            ):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
