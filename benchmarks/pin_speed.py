"""How long `relive pin` takes beside the release, and how `pin` and `run` grow with a session's turns."""

import io
import json
import os
import resource
import subprocess
import sys
import tarfile
import tempfile
from itertools import product
from pathlib import Path

from benchmarks import trials
from benchmarks.peers import ROOT

RELEASE = "7754de9"
AGENT = """
def answer(prompt, tools):
    order = prompt.split()[-1]
    if prompt.startswith("Yes"):
        tools["cancel_order"](order=order)
        return f"I have cancelled {order} for you."
    return f"It cost ${tools['get_order'](order=order)[10:-1]}. Shall I cancel {order}?"
"""


def cpu_seconds(*arguments, source=ROOT / "src", cwd=None):
    """Of one whole command, its start included."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = {**os.environ, "PYTHONPATH": str(source)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-m", "relive", *map(str, arguments)]
    subprocess.run(command, env=environment, cwd=cwd, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def released_source(folder):
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, check=True, capture_output=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder)
    return folder / "src"


def long_chat(name, turns):
    """The user has order after order looked up, and agrees to cancel each."""
    messages = []
    for number in range(turns):
        order, total = f"A{1000 + number // 2}", 40 + number // 2
        asked, tool, answer, reply = [
            (f"Cancel {order}", "get_order", json.dumps({"total": total}), f"Cancel {order} for ${total}?"),
            (f"Yes, {order}", "cancel_order", "cancelled", f"{order} is cancelled."),
        ][number % 2]
        call = {"id": f"c{number}", "function": {"name": tool, "arguments": json.dumps({"order": order})}}
        messages += [
            {"role": "user", "content": asked},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"c{number}", "content": answer},
            {"role": "assistant", "content": reply},
        ]
    return {"id": name, "messages": messages}


def measure(data, quick):
    rounds = range(1 if quick else 5)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        sources = {"now": ROOT / "src", "release": released_source(scratch)}
        times = {which: [] for which in sources}
        for number in rounds:
            for which, source in sources.items():
                to = scratch / f"{which}-{number}"
                times[which].append(
                    cpu_seconds("pin", trials.conversations_file(data), "--to", to, source=source)
                )
        now, release = (min(each) for each in times.values())
        beside = f"{release:.2f} s at {RELEASE}; {now / release:.2f} of it"
        yield f"| `pin` of the airline conversations | {now:.2f} s | {beside} | half |"

        (scratch / "desk.py").write_text(AGENT)
        costs = {command: {turns: [] for turns in (2, 102, 1002)} for command in ("pin", "run")}
        # In turns, since the machine's speed drifts.
        for number, turns in product(rounds, costs["pin"]):
            log, to = scratch / f"{turns}.json", scratch / f"{turns}-{number}"
            log.write_text(json.dumps([long_chat(f"s{each}", turns) for each in range(5)]))
            costs["pin"][turns].append(cpu_seconds("pin", log, "--to", to))
            costs["run"][turns].append(cpu_seconds("run", to, "--agent", "desk:answer", cwd=scratch))
        for command, by_turns in costs.items():
            start, usual, tenfold = map(min, by_turns.values())
            growth = f"{(tenfold - start) / (usual - start):.1f} times the time"
            yield f"| `{command}` of sessions with 1,000 turns | {growth} | 100 turns | at most 15 times |"
