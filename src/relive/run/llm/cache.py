"""Usable answers on disk, one file for each request, so that workers can share them."""

import json
import os
from contextlib import suppress
from pathlib import Path

from relive.data.errors import ReliveError
from relive.data.hashing import hash_text
from relive.formats.files import write_atomically

CACHE_VARIABLE = "RELIVE_LLM_CACHE"
DEFAULT_FOLDER = ".relive_cache"


class CachedAnswer:
    """The place of one request's answer. A cache that cannot be read or written is only a slower run."""

    def __init__(self, request: object) -> None:
        folder = os.environ.get(CACHE_VARIABLE) or DEFAULT_FOLDER
        self._path = None if folder == "off" else Path(folder, f"{hash_text(json.dumps(request))}.json")

    def read(self) -> str | None:
        with suppress(OSError, ValueError):
            if self._path and type(answer := json.loads(self._path.read_bytes())) is str:
                return answer
        return None

    def write(self, answer: str) -> None:
        if self._path is not None:
            with suppress(OSError, ReliveError):
                if self._path.parent == Path(DEFAULT_FOLDER) and not self._path.parent.exists():
                    write_atomically(self._path.with_name(".gitignore"), b"*\n")
                write_atomically(self._path, json.dumps(answer).encode())
