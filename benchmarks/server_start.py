"""The time from `relive serve` to its first healthy reply, and its memory when idle."""

import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.server import Server


def start(folder):
    """(seconds, resident megabytes)"""
    started = time.perf_counter()
    with Server(folder) as server:
        seconds = time.perf_counter() - started
        kilobytes = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(server.process.pid)]))
    return seconds, kilobytes * 1024 / 1e6


def measure(data, quick):
    with TemporaryDirectory() as name:
        folders = [Path(name, str(number)) for number in range(2 if quick else 5)]
        first, later = min(map(start, folders)), min(map(start, folders))
    return [
        f"| Server start | {later[0]:.2f} s | {first[0]:.2f} s on a new database | 1.5 s |",
        f"| Idle memory | {later[1]:.0f} MB | {first[1]:.0f} MB on a new database | 120 MB |",
    ]
