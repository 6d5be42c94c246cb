"""Writing new cases so that nothing in the suite's folder changes until all of their files are ready."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from relive.data.errors import ReliveError
from relive.formats.files import drafts_folder
from relive.formats.fixture import SUFFIX
from relive.suites.folder import CASE_SUFFIX, SUITE_FILE


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A hidden folder inside the suite, so that files reach their places by renaming."""
    created = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with drafts_folder(folder) as stage:
            yield stage
    except OSError as error:
        raise ReliveError(
            f"{folder}: cannot write: {error.strerror}; free some space, or choose another folder"
        ) from None
    finally:
        for each in created:
            with suppress(OSError):
                each.rmdir()


def put(stage: Path, name: str, data: bytes) -> None:
    with (stage / name).open("wb") as file:
        file.write(data)
        # Syncing is half of the time, so it is kept for files that will replace something.
        if (stage.parent / name).exists():
            file.flush()
            os.fsync(file.fileno())


def publish(stage: Path, stems: Iterable[str]) -> None:
    # A case file with no recording is DRIFT, while a recording with no case file would check nothing.
    for name in (SUITE_FILE, *(stem + end for stem in stems for end in (CASE_SUFFIX, SUFFIX))):
        with suppress(FileNotFoundError):
            (stage / name).replace(stage.parent / name)
