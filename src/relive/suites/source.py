"""Opening a suite from a folder or from the server. The replay machinery loads when one is opened."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relive.model.errors import SuiteError

if TYPE_CHECKING:
    from relive.suites.suite import ReplaySuite


def suite(source: str | os.PathLike[str], **connection: Any) -> "ReplaySuite":
    """A folder gives a local suite; any other string is the name or id of a scenario set on the server."""
    from relive.suites.folder import read_cases
    from relive.suites.suite import ReplaySuite

    if os.path.isdir(source):  # noqa: PTH112
        return ReplaySuite(read_cases(Path(source)), name=os.fspath(source))
    if not isinstance(source, str) or os.path.exists(source):  # noqa: PTH110
        raise SuiteError(f"{source}: not a folder; make a suite with: relive pin SOURCE --to FOLDER")
    return ReplaySuite.from_task_set(source, **connection)
