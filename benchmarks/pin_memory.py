"""How much memory `relive pin` needs for a large JSON Lines file of real conversations."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

LIMIT_MB = 300
HEADER = ["| File | Conversations | Time | Peak memory | Limit |", "|---|---|---|---|---|"]


def write_log(data: Path, path: Path, megabytes: int) -> int:
    """Repeat the real conversations under new ids, and say how many it took."""
    with (data / "airline" / "conversations.jsonl").open(encoding="utf-8") as source:
        real = [json.loads(line) for line in source]
    with path.open("wb") as file:
        for number in count():
            if file.tell() >= megabytes * 10**6:
                break
            file.write(json.dumps({**real[number % len(real)], "id": f"copy-{number}"}).encode() + b"\n")
    return number


def peak_megabytes(*arguments: str | Path) -> float:
    """The most memory that the command's process ever held."""
    command = [sys.executable, "-m", "relive", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        complaints = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"relive {arguments[0]} failed: {complaints}")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6


def measure(data: Path, quick: bool) -> list[str]:
    """Rows under `HEADER`: one for a small file and one for a large one."""
    rows = []
    for megabytes in (2, 10) if quick else (10, 500):
        with tempfile.TemporaryDirectory() as folder:
            log, suite = Path(folder, "log.jsonl"), Path(folder, "suite")
            conversations = write_log(data, log, megabytes)
            started = time.perf_counter()
            peak = peak_megabytes("pin", log, "--to", suite)
            seconds = time.perf_counter() - started
            if sum(1 for _ in suite.glob("*.recording.json")) != conversations:
                raise RuntimeError(f"pin did not write all {conversations} recordings")
        verdict = "met" if peak < LIMIT_MB else "MISSED"
        cells = f"{megabytes} MB | {conversations:,} | {seconds:.1f} s | {peak:.0f} MB"
        rows.append(f"| {cells} | {LIMIT_MB} MB, {verdict} |")
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    default = os.environ.get("RELIVE_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data"
    parser.add_argument("--data", type=Path, default=default, help="the folder of real traces")
    parser.add_argument("--quick", action="store_true", help="small files only")
    options = parser.parse_args()
    print("\n".join([*HEADER, *measure(options.data, options.quick)]))
