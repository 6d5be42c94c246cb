import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
STARTUP = ROOT / "tests" / "support" / "startup"
# For a process that imports from the tests too.
PYTHONPATH = os.pathsep.join(map(str, [STARTUP, ROOT / "src", ROOT]))
# For an installer, which needs the machine's certificates: it is copied before the tests change it.
MACHINE_ENV = dict(os.environ)


def relive(*arguments, cwd=None, env=None, input=None):
    """Run the real command line in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "relive", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": PYTHONPATH, **(env or {})},
        input=input or "",
        capture_output=True,
        text=True,
        timeout=180,
    )
