import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def relive(*arguments, cwd=None, env=None, input=None):
    """Run the real command line in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "relive", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT / "src"), str(ROOT)]), **(env or {})},
        input=input or "",
        capture_output=True,
        text=True,
        timeout=180,
    )
