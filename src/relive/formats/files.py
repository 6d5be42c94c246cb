"""Writing files whole or not at all: one file, or several of a folder as one step.

Each is written as a draft and renamed. Several are gathered in a hidden folder, the stage, and one rename
of that decides. From then on it is a journal, and whoever comes next moves the rest into place.
"""

import os
import re
import shutil
import signal
import stat
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

from relive.data.errors import ReliveError
from relive.data.hashing import hash_file

_STAGE = re.compile(r"\.pin-[a-z0-9_]{8}")
_JOURNAL = ".accepted"
# A draft's name has every other % escaped, so these can stand before it.
_REMOVAL, _SUMMARY = "%-", "%="
_DAY = 24 * 3600
ABSENT = "absent"
"""The fingerprint of a file that is not there."""


def write_atomically(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file() and not path.is_dir():
        # A pipe or a device, such as /dev/stdout, must not be replaced by a file.
        path.write_bytes(data)
        return
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{os.urandom(8).hex()}.tmp"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _write_draft(draft, target, data, sync=True)
        draft.replace(target)
    except OSError as error:
        raise ReliveError(f"{path}: cannot write: {error.strerror}; the file is as it was") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_together(
    files: Mapping[Path, bytes | None],
    folder: Path,
    seen: Mapping[str, str] | None = None,
    summary: Path | None = None,
) -> None:
    """Write files of `folder`, or below it, as one step. None removes one. `seen` is as for `publish`.

    `summary` is the one that tells of the others. It is written last. If one of them cannot be, since
    it was edited after a kill, neither the old summary nor the new is true, and both go.
    """
    if not files:
        return
    with staging(folder) as stage:
        for path, data in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            role = _REMOVAL if data is None else _SUMMARY if path == summary else ""
            draft = stage / (role + _escaped(os.path.relpath(path, folder)))
            _write_draft(draft, path, data or b"", sync=True)
        publish(stage, seen)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A stage for `put` and `publish`. If the run is killed, the next one clears it."""
    created = [each for each in (folder, *folder.parents) if not each.exists()]
    stage = folder / f".pin-{os.urandom(4).hex()}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        finish_replacing(folder)
        with ExitStack() as in_use:
            with locked(folder) as has_locks:
                _clear_abandoned(folder, has_locks)
                stage.mkdir()
                in_use.enter_context(locked(stage))
            yield stage
    except OSError as error:
        raise ReliveError(
            f"{folder}: cannot write: {error.strerror}; free some space, or choose another folder"
        ) from None
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        for each in created:
            with suppress(OSError):
                each.rmdir()


def put(stage: Path, name: str, data: bytes) -> None:
    """Until it is published, a file with a plain name can be read at `stage / name`."""
    _write_draft(stage / _escaped(name), stage.parent / name, data, sync=False)


def publish(stage: Path, seen: Mapping[str, str] | None = None) -> None:
    """Move all that was put into place, unless a file no longer has the fingerprint that `seen` gives it."""
    folder = stage.parent
    with locked(folder), uninterrupted():
        _move_into_place(folder)
        if changed := [name for name, mark in (seen or {}).items() if fingerprint(folder / name) != mark]:
            raise ReliveError(
                f"{folder / changed[0]} was changed meanwhile, so nothing was written; run it again"
            )
        for order, name in enumerate(sorted(os.listdir(stage))):  # noqa: PTH208
            (stage / name).rename(stage / f"{order} {fingerprint(_target(folder, name))} {name}")
        stage.rename(folder / _JOURNAL)
        _move_into_place(folder)


def finish_replacing(folder: Path) -> None:
    """Complete what a killed process had decided."""
    if (folder / _JOURNAL).is_dir():
        with locked(folder):
            _move_into_place(folder)


def fingerprint(path: Path) -> str:
    try:
        return hash_file(path)[:16]
    except OSError:
        return ABSENT


def _escaped(name: str) -> str:
    return name.replace("%", "%25").replace(os.sep, "%2F")


def _target(folder: Path, draft_name: str) -> Path:
    return folder / unquote(draft_name.removeprefix(_REMOVAL).removeprefix(_SUMMARY))


def _write_draft(draft: Path, target: Path, data: bytes, *, sync: bool) -> None:
    """With the permissions of the file that it will replace, from before its first byte."""
    old = target.stat() if target.exists() else None
    if old and stat.S_ISDIR(old.st_mode):
        raise IsADirectoryError(0, f"{target.name} is a folder")
    with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600 if old else 0o666)) as file:
        if old:
            with suppress(OSError, AttributeError):
                os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
            with suppress(OSError):
                draft.chmod(stat.S_IMODE(old.st_mode))
        file.write(data)
        # Syncing is half of the time of `pin`, and a new file has no old content to lose.
        if sync or old:
            file.flush()
            os.fsync(file.fileno())


def _move_into_place(folder: Path) -> None:
    """Empty the journal. A file that was edited since it was decided is left as it is."""
    journal = folder / _JOURNAL
    try:
        entries = {journal / entry: entry.split(" ", 2) for entry in os.listdir(journal)}  # noqa: PTH208
        summaries = [draft for draft, (_, _, name) in entries.items() if name.startswith(_SUMMARY)]
        # In a fixed order, so that what a kill leaves does not depend on the file system.
        for draft in sorted(entries, key=lambda each: (each in summaries, entries[each][2])):
            _, mark, name = entries[draft]
            target = _target(folder, name)
            # Where there are no locks, another process may be doing the same.
            with suppress(FileNotFoundError):
                if (found := fingerprint(target)) != mark:
                    is_done = found == (ABSENT if name.startswith(_REMOVAL) else fingerprint(draft))
                    for summary in () if is_done else summaries:
                        _target(folder, entries[summary][2]).unlink(missing_ok=True)
                        summary.unlink(missing_ok=True)
                    draft.unlink()
                elif name.startswith(_REMOVAL):
                    target.unlink(missing_ok=True)
                    draft.unlink()
                elif target.parent == folder and not target.is_symlink():
                    draft.replace(target)
                else:
                    # It may be on another disk, which no rename reaches.
                    write_atomically(target, draft.read_bytes())
                    draft.unlink()
        journal.rmdir()
    except (FileNotFoundError, NotADirectoryError):
        return
    except (OSError, ValueError, ReliveError) as error:
        raise ReliveError(
            f"{journal}: cannot move its files into the suite ({error}); mend that and run it again"
        ) from None


def _clear_abandoned(folder: Path, has_locks: bool) -> None:
    for stage in filter(lambda path: _STAGE.fullmatch(path.name), folder.glob(".pin-*")):
        with suppress(OSError), locked(stage, wait=False) as is_free:
            if is_free or (not has_locks and time.time() - stage.stat().st_mtime > _DAY):
                shutil.rmtree(stage)


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[bool]:
    """Says whether the lock is held. The system drops it however the run ends; some systems have none."""
    with ExitStack() as stack:
        is_held = False
        with suppress(OSError, ImportError):
            import fcntl

            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_held = True
        yield is_held


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C and a polite kill take effect once the block is over."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived: list[int] = []
    handlers = {
        each: signal.signal(each, lambda number, _: arrived.append(number))
        for each in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        for number in arrived[:1]:
            signal.raise_signal(number)
