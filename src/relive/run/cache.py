"""What a run keeps on disk for the next. An entry that is lost makes a run slower, and never green."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from relive.data.errors import ReliveError
from relive.formats.files import write_atomically

CACHE_FOLDER = Path(".relive_cache")

_Value = TypeVar("_Value")


def read_cached(path: Path, kind: type[_Value]) -> _Value | None:
    try:
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    except (OSError, ValueError):
        return None


def write_cached(path: Path, value: object) -> None:
    with suppress(OSError, ReliveError):
        if path.parent == CACHE_FOLDER and not path.with_name(".gitignore").exists():
            write_atomically(path.with_name(".gitignore"), b"*\n")
        write_atomically(path, json.dumps(value).encode())
