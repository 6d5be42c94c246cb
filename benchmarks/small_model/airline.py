"""The shortest solved airline conversations, which have no agent, under `ModelAgent` on a real model.

    llama-server -m smol.gguf --host 127.0.0.1 --port 8080 --offline -c 8192 -np 1 -t 1 -n 300 --temp 0 \\
        --chat-template-file benchmarks/small_model/tools.jinja
    SMALL_MODEL_URL=http://127.0.0.1:8080/v1 python -m benchmarks.small_model.airline DATA [CASES]

All the conversations are pinned, so the model is offered every tool. Every finding is printed, to be read.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import relive
from benchmarks.trials import calls_of, conversations_file, read_trials
from relive.authoring.pin import pin


def shortest(trials, count):
    """One for each task, of those that were solved with a tool."""
    by_task = {}
    for trial in sorted(trials, key=lambda each: len(json.dumps(each["messages"]))):
        if trial["metadata"]["reward"] == 1 and calls_of(trial):
            by_task.setdefault(trial["metadata"]["task"], trial["id"])
    return list(by_task.values())[:count]


if __name__ == "__main__":
    data, count = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 3
    agent = relive.ModelAgent("smol", os.environ["SMALL_MODEL_URL"])
    with tempfile.TemporaryDirectory() as folder:
        pin(relive.import_sessions(conversations_file(data)), Path(folder))
        suite = relive.suite(folder)
        for name in shortest(read_trials(data), count):
            check = suite[name].run(agent)
            used = f"{check.calls} tool calls, {check.tokens:,} tokens, {check.seconds:.0f} s"
            print(f"{check.explain()}\n{used}\nlast reply: {check.output}\n", flush=True)
