"""Opening a suite from a folder or from the server. The replay machinery loads when one is opened."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from relive.run.replay_suite import ReplaySuite


def suite(source: str | os.PathLike[str], **connection: Any) -> "ReplaySuite":
    """A folder gives a local suite; any other string is the name or id of a scenario set on the server."""
    from relive.run.replay_suite import ReplaySuite
    from relive.suites.suite import open_suite

    return ReplaySuite(open_suite(source, **connection))
