"""Until `pin` imports these from `formats.files`."""

from pathlib import Path

from relive.formats import files
from relive.formats.files import put, staging

__all__ = ["publish", "put", "staging"]


def publish(stage: Path, _stems: object) -> None:
    files.publish(stage)
