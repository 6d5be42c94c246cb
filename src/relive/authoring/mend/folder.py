"""Writing accepted cases into a suite folder."""

from pathlib import Path

from relive.authoring.mend.contract import Amendment
from relive.authoring.mend.plan import Review
from relive.formats.files import ABSENT, fingerprint, finish_replacing, write_together
from relive.formats.fixture import SUFFIX
from relive.suites.folder import CASE_SUFFIX, SUITE_FILE, read_text
from relive.suites.suite_file import rewritten, table_in, toml_bytes


class SuiteFolder:
    """Make it before the cases are read, so that it can tell an edit that comes after."""

    def __init__(self, folder: Path) -> None:
        finish_replacing(folder)
        self._folder = folder
        paths = (path for end in (SUFFIX, ".toml") for path in folder.glob(f"*{end}"))
        self._seen = {path.name: fingerprint(path) for path in paths}

    def write(self, reviews: list[Review]) -> None:
        files, read = {}, [SUITE_FILE]
        for review in reviews:
            assert review.recording is not None
            recording, case_file = review.case.id + SUFFIX, review.case.id + CASE_SUFFIX
            # The recording goes first: beside its old rules it can only fail, and never pass unchecked.
            files[recording] = review.recording
            if review.amendment:
                files[case_file] = _amended(self._folder / case_file, review.amendment)
            read += [recording, case_file]
        write_together(
            {self._folder / n: d for n, d in files.items()},
            self._folder,
            {name: self._seen.get(name, ABSENT) for name in read},
        )


def _amended(path: Path, amendment: Amendment) -> bytes:
    """The case file, with its comments and layout."""
    old = read_text(path) if path.exists() else ""
    return toml_bytes(rewritten(old, amendment.applied_to_table(table_in(old, path)), path), path)
