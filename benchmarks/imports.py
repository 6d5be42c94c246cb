"""What importing costs, as whole processes, with Relive installed from its wheel beside pytest alone."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.peers import ROOT, gateway_python


def best_milliseconds(folder, rounds, *commands):
    """The commands take turns, so that a slow spell of the machine hits them alike."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

    def milliseconds(command):
        started = time.perf_counter()
        subprocess.run(command, check=True, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        return (time.perf_counter() - started) * 1000

    times = [[milliseconds(command) for command in commands] for _ in range(rounds)]
    return map(min, zip(*times, strict=True))


def measure(data, quick):
    rounds = 3 if quick else 40
    with TemporaryDirectory() as name:
        folder, python = Path(name), Path(name, ".venv/bin/python")
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--python", sys.executable, folder / ".venv"], check=True)
        install = [*uv, "pip", "install", "--compile", "--python", python]
        subprocess.run([*install, ROOT], check=True)
        packages = len(list(folder.glob(".venv/lib/*/site-packages/*.dist-info")))
        subprocess.run([*install, "pytest"], check=True)
        (folder / "test_unrelated.py").write_text("def test_sum(): assert 1 + 1 == 2")
        ours, loaded, theirs = best_milliseconds(
            folder,
            rounds,
            (python, "-c", "from relive import suite"),
            (python, "-c", "from relive import ReplaySuite"),
            (gateway_python(), "-c", "from gatewaysdk.replay import suite"),
        )
        pytest = (python, "-m", "pytest", "-q")
        with_plugin, without = best_milliseconds(folder, rounds, pytest, (*pytest, "-p", "no:relive"))
    for work, figure, target in (
        ("`from relive import suite`, whole process", ours, "twice as fast"),
        ("The same with all that a replay needs", loaded, ""),
    ):
        beside = f"gatewaysdk {theirs:.0f} ms: {theirs / figure:.1f} times faster"
        yield f"| {work} | {figure:.0f} ms | {beside} | {target} |"
    figure, beside = f"{with_plugin - without:+.0f} ms", f"{without:.0f} ms without"
    yield f"| The plugin in an unrelated pytest run | {figure} | {beside} | under 10 ms |"
    yield f"| Packages in the base install, with Relive | {packages} | | under 15 |"
