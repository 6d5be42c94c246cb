"""How much memory `relive pin` needs for a large file of real conversations, as lines or as one array."""

import json
import tempfile
import time
from itertools import count, product
from pathlib import Path

from benchmarks import traffic, trials
from benchmarks.processes import seconds_and_megabytes


def chat_line(trial, session_id):
    return {**trial, "id": session_id}


def otlp_line(trial, session_id):
    spans = [
        {
            "traceId": trace.hex(),
            "spanId": span_id.hex(),
            "parentSpanId": parent.hex(),
            "name": name,
            "startTimeUnixNano": str(time.time_ns()),
            "attributes": [
                {"key": key, "value": {"stringValue": value}} for key, value in attributes.items()
            ],
        }
        for trace, span_id, parent, name, attributes in traffic.spans_of(trial, session_id)
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def write_log(data, path, megabytes, line, as_array):
    """Repeat the real conversations under new ids, and say how many it took."""
    real = trials.read_trials(data)
    with path.open("wb") as file:
        for number in count():
            if file.tell() >= megabytes * 10**6:
                file.write(b"]" if as_array else b"")
                return number
            text = json.dumps(line(real[number % len(real)], f"copy-{number}")).encode()
            file.write((b"," if number else b"[") + text if as_array else text + b"\n")


def measure(data, quick):
    megabytes = 10 if quick else 500
    kinds = (("chat logs", chat_line), ("OTLP spans", otlp_line))
    for (kind, line), as_array in product(kinds, (False, True)):
        name, layout = ("log.json", "one JSON array") if as_array else ("log.jsonl", "JSON Lines")
        with tempfile.TemporaryDirectory() as folder:
            log, suite = Path(folder, name), Path(folder, "suite")
            sessions = write_log(data, log, megabytes, line, as_array)
            started = time.perf_counter()
            _, peak = seconds_and_megabytes("-m", "relive", "pin", log, "--to", suite)
            seconds = time.perf_counter() - started
            assert sum(1 for _ in suite.glob("*.recording.json")) == sessions
        figure = f"{peak:.0f} MB; {sessions:,} sessions in {seconds:.0f} s"
        yield f"| `pin` of {megabytes} MB of {kind}, {layout} | {figure} | - | under 300 MB |"
