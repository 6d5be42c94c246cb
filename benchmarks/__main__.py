"""Run every benchmark, or the named ones, and print Markdown tables."""

import argparse
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).parent
NAMES = sorted(path.stem for path in HERE.glob("[a-z]*.py") if "\ndef measure(" in path.read_text())
HEADER = ["| Work | Relive | Beside | Target |", "|---|---|---|---|"]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
parser.add_argument("--quick", action="store_true", help="small sizes, to see that they run")
parser.add_argument(
    "--data", type=Path, default=os.environ.get("RELIVE_TEST_DATA", HERE.parents[1] / "shared/data")
)
options = parser.parse_args()
if unknown := set(options.names) - set(NAMES):
    parser.error(f"no benchmark is named {unknown.pop()}; there are {', '.join(NAMES)}")
if not (options.data / "airline").is_dir():
    parser.error(f"no airline conversations in {options.data}; pass --data")
if len(options.names) == 1:
    module = import_module(f"benchmarks.{options.names[0]}")
    rows = module.measure(options.data.resolve(), options.quick)
    print(f"\n### {options.names[0]}\n", *getattr(module, "HEADER", HEADER), *rows, sep="\n")
else:
    # Each in a process of its own, since a child's peak memory starts at its parent's.
    flags = ["--data", options.data, *(["--quick"] if options.quick else [])]
    for name in options.names or NAMES:
        subprocess.run([sys.executable, "-m", "benchmarks", name, *flags], check=True)
