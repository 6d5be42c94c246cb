"""Runs at the start of each Python process that a test starts, as this folder is on its PYTHONPATH.

Most of such a process's life is importing, and a quarter of that would go to looking for garbage.
"""

import atexit
import gc
import sys

gc.set_threshold(50_000)


@atexit.register
def spare_the_last_collections():
    """Only under an SDK, whose heap is large. A plain `relive` command ends just as a user's does."""
    if "pydantic" in sys.modules:
        gc.freeze()
