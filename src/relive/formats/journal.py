"""Replacing several files of a folder as one step, even if the process is killed half-way.

The new files are gathered in a hidden folder, and one rename of it decides. From then on, whoever comes
next moves the rest into place.
"""

import hashlib
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from relive.data.errors import ReliveError
from relive.formats.files import drafts_folder, write_together

_JOURNAL = ".accepted"
ABSENT = "absent"
"""The fingerprint of a file that is not there."""


def fingerprint(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return ABSENT


def replace_all(folder: Path, files: Mapping[str, bytes], seen: Mapping[str, str]) -> None:
    """Write `files`, by name, unless a file no longer has the fingerprint that `seen` gives it."""
    with drafts_folder(folder) as drafts:
        (journal := drafts / "new").mkdir()
        write_together(
            {journal / f"{order:07} {seen[name]} {name}": files[name] for order, name in enumerate(files)}
        )
        with uninterrupted():
            finish_replacing(folder)
            if changed := [name for name, mark in seen.items() if fingerprint(folder / name) != mark]:
                raise ReliveError(
                    f"{folder / changed[0]} was changed meanwhile, so nothing was written; run it again"
                )
            journal.rename(folder / _JOURNAL)
            finish_replacing(folder)


def finish_replacing(folder: Path) -> None:
    """Complete what a killed process had decided. A file that was edited since then is left as it is."""
    journal = folder / _JOURNAL
    try:
        for draft in sorted(journal.iterdir()):
            _, mark, name = draft.name.split(" ", 2)
            # Another process may be doing the same.
            with suppress(FileNotFoundError):
                if fingerprint(folder / name) == mark:
                    draft.replace(os.path.realpath(folder / name))
                else:
                    draft.unlink()
        journal.rmdir()
    except (FileNotFoundError, NotADirectoryError):
        return
    except (OSError, ValueError) as error:
        raise ReliveError(
            f"{journal}: cannot move its files into the suite ({error}); mend that and run relive accept"
        ) from None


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
