"""Writing a file whole or not at all."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from relive.model.errors import ReliveError


def write_atomically(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file() and not path.is_dir():
        # A pipe or a device, such as /dev/stdout, must not be replaced by a file.
        path.write_bytes(data)
    else:
        write_together({path: data})


def write_together(files: Mapping[Path, bytes]) -> None:
    """No file is replaced until all are on disk, so a full disk changes nothing."""
    drafts = {path: path.resolve().with_name(f".{os.urandom(8).hex()}.tmp") for path in files}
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
