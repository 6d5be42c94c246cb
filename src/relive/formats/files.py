"""Writing a file whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path

from relive.model.errors import ReliveError


def write_atomically(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise ReliveError(f"{path}: cannot write: {error.strerror}; the file is as it was") from error
    finally:
        with suppress(OSError):
            draft.unlink()
