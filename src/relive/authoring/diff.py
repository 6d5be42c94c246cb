"""The case that `relive diff` judges a session by."""

from pathlib import Path

from relive.authoring.proposer import propose_keys
from relive.formats.fixture import SUFFIX
from relive.formats.recording import Recording
from relive.suites.case import Case
from relive.suites.folder import CASE_SUFFIX, read_cases


def case_for(path: Path, recording: Recording, other: Recording) -> Case:
    """The recording's own case if it has a case file, and otherwise the one that `pin` would write."""
    stem = path.name.removesuffix(SUFFIX)
    if path.name.endswith(SUFFIX) and path.with_name(stem + CASE_SUFFIX).exists():
        return next(case for case in read_cases(path.parent) if case.id == stem)
    return Case.of_recording(recording, None, propose_keys(recording, other))
