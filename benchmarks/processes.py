"""What a whole Python process costs."""

import os
import subprocess
import sys


def seconds_and_megabytes(*arguments):
    """Its CPU time, and the most memory that it ever held.

    A child's peak starts at its parent's, so call this before the benchmark's own process has grown.
    """
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        complaints = process.stderr.read()
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0, complaints
    return used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6
