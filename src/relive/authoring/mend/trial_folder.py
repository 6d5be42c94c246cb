"""A suite as it will be once some files are written, to try a change before making it."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from msgspec import structs

from relive.formats.files import staging
from relive.formats.fixture import SUFFIX
from relive.suites.case import Case
from relive.suites.folder import CASE_SUFFIX, SUITE_FILE, also_path, read_cases


@contextmanager
def cases_after(folder: Path, files: Mapping[Path, bytes]) -> Iterator[list[Case]]:
    """The cases, read from a copy of the folder that has these files."""
    pooled = {also_path(folder, entry, case.place) for case in read_cases(folder) for entry in case.keys.also}
    own = {path for end in (SUFFIX, CASE_SUFFIX, SUITE_FILE) for path in folder.glob(f"*{end}")}
    with staging(folder) as drafts:

        def copy_of(path: Path) -> Path:
            # Under its whole path, since `also` may lead out of the folder.
            copy = drafts.joinpath(*Path(os.path.normpath(path.absolute())).parts[1:])
            copy.parent.mkdir(parents=True, exist_ok=True)
            return copy

        for path in own | pooled:
            shutil.copyfile(path, copy_of(path))
        for path, data in files.items():
            copy_of(path).write_bytes(data)
        yield [structs.replace(case, folder=str(folder)) for case in read_cases(copy_of(folder))]
