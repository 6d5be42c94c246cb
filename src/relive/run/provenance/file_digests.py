"""Digests of the files that a run depends on. They are kept, to spare the next run reading them again."""

import re
import time
from pathlib import Path

from relive.data.hashing import hash_file
from relive.run.cache import CACHE_FOLDER, read_cached, write_cached

SOURCES = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh")
# Each kind of report, and what `relive run` prints. A shard must know another shard's by its content.
_REPORT = re.compile(
    rb'(?m)^ "recording_errors": \[|^(?:<\?xml[^>]*>\s*)?<testsuites\b'
    rb"|^(?:[A-Z]+ +|\*\*|<title>)\d+ passed, \d+ failed, \d+ drifted"
)
_KNOWN = CACHE_FOLDER / "digests.json"
_MOST_BYTES = 2**24
# A file that changed more recently may change again within one tick of a coarse clock.
_SETTLED_SECONDS = 2


class Digests:
    """Reads a file only if its size or times have changed since `keep` last noted it."""

    def __init__(self) -> None:
        self._known, self._bytes_read = read_digests(_KNOWN), 0
        self._used: dict[str, str | None] = {}

    def of(self, path: Path) -> str | None:
        """It is empty for an empty file, and None for a report."""
        try:
            if not path.is_file():
                return "absent"
            stat = path.stat()
            key = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {path}"
            if key not in self._known:
                self._known[key] = _digest(path)
                self._bytes_read += stat.st_size
        except OSError:
            return "unreadable"
        if time.time() - stat.st_ctime >= _SETTLED_SECONDS:
            self._used[key] = self._known[key]
        return self._known[key]

    def keep(self) -> None:
        """Unless reading them again costs next to nothing."""
        if self._bytes_read > _MOST_BYTES:
            paths = {key.split(" ", 3)[3] for key in self._used}
            others = {
                key: each for key, each in read_digests(_KNOWN).items() if key.split(" ", 3)[-1] not in paths
            }
            write_cached(_KNOWN, others | self._used)


def _digest(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(_MOST_BYTES)
    if path.suffix not in SOURCES and _REPORT.search(start):
        return None
    return hash_file(path) if start else ""


def read_digests(path: Path) -> dict[str, str | None]:
    return read_cached(path, dict[str, str | None]) or {}
