"""Environments of their own for third-party SDKs, whose dependencies would clash with ours."""

import fcntl
import hashlib
import subprocess
import sys

from tests.support.commands import MACHINE_ENV, ROOT

HOME = ROOT / ".venv-peers"


def peer_python(*requirements):
    """The interpreter of an environment with just these packages. It is built once and kept."""
    folder = HOME / hashlib.sha256(" ".join(requirements).encode()).hexdigest()[:12]
    python = folder / "bin" / "python"
    HOME.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            uv = [sys.executable, "-m", "uv", "--quiet"]
            subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
            # Not compiled ahead, since a test imports little of what is installed.
            subprocess.run(
                [*uv, "pip", "install", "--python", python, *requirements], env=MACHINE_ENV, check=True
            )
            (folder / "ready").touch()
    return python
