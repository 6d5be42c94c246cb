"""The speed of stubs and of a large suite; and the size of fixtures."""

import json
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import relive
from benchmarks import trials
from benchmarks.peers import ROOT, on_gateway
from benchmarks.timing import best_seconds, lookups
from relive.authoring.pin import pin
from relive.formats.fixture_writer import to_bytes


def measure(data, quick):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        return [
            *large_suite(data, folder, 500 if quick else 10_000),
            *stubs(data),
            *pools(folder, 400 if quick else 2000),
            *busy_record(200 if quick else 1000),
            *sizes(data, folder),
        ]


def _stub_seconds(data, size):
    calls = lookups(data, size)
    observations = [
        relive.Observation(str(number), "TOOL", name, input=arguments, output=answer)
        for number, (name, arguments, answer) in enumerate(calls)
    ]
    recording = relive.Recording("s", traces=[relive.Turn("t", observations=observations)])
    settings = {name: {"writes": False} for name, _, _ in calls}
    case = relive.ReplayCase.from_recording(recording, tools=settings)

    def work(case):
        tools = case.stubs().as_registry()
        for name, arguments, _ in reversed(calls):
            tools[name](**arguments)

    first = best_seconds(lambda: work(relive.ReplayCase.from_recording(recording, tools=settings)))
    return best_seconds(lambda: work(case)) / size, first / size


def stubs(data):
    for size, target in ((10, "3 times faster"), (1000, "100 times faster"), (100_000, "flat")):
        # In turns, since the machine's speed drifts.
        rounds = [
            (*_stub_seconds(data, size), on_gateway("stub_speed", data, size) if size <= 1000 else 0)
            for _ in range(5 if size == 10 else 1)
        ]
        ours, first, theirs = map(min, zip(*rounds, strict=True))
        beside = f"gatewaysdk {theirs * 1e6:,.0f} µs: {theirs / ours:.1f} times faster" if theirs else "-"
        figure = f"{ours * 1e6:.1f} µs a call ({first * 1e6:.1f} µs with a new case and its index)"
        yield f"| Fresh stubs, then {size:,} calls in reverse | {figure} | {beside} | {target} |"


def large_suite(data, folder, size):
    pin(relive.import_sessions(trials.conversations_file(data)), folder / "pinned")
    (suite := folder / "large").mkdir()
    shutil.copy(folder / "pinned" / "suite.toml", suite)
    for copy in range(size // 100):
        for path in (folder / "pinned").glob("*.*.*"):
            shutil.copy(path, suite / f"{copy}-{path.name}")
    ours, floor, megabytes = _best_run(suite)
    figure = f"{ours / size * 1e3:.2f} ms a case, {megabytes:.0f} MB"
    beside = f"`json.loads` {floor / size * 1e3:.3f} ms: {ours / floor:.1f} times its time"
    yield f"| {size:,} cases from disk | {figure} | {beside} | at most 15 times; under 300 MB |"


def pools(folder, size):
    """Copies of the suite that `large_suite` pinned, in pools of 20 that each name the other 19."""
    stems = sorted(path.name.removesuffix(".case.toml") for path in (folder / "pinned").glob("*.case.toml"))
    names = [(f"{copy}-{stem}", stem) for copy in range(size // len(stems)) for stem in stems]
    figures = {}
    for pool in (1, 20):
        (suite := folder / f"pools-of-{pool}").mkdir()
        shutil.copy(folder / "pinned" / "suite.toml", suite)
        for at, (name, stem) in enumerate(names):
            shutil.copy(folder / "pinned" / f"{stem}.recording.json", suite / f"{name}.recording.json")
            also = [other for other, _ in names[at - at % pool :][:pool] if other != name]
            keys = (folder / "pinned" / f"{stem}.case.toml").read_text()
            (suite / f"{name}.case.toml").write_text(f"also = {json.dumps(also)}\n{keys}")
        figures[pool] = _best_run(suite)
    (alone, _, _), (pooled, _, megabytes) = figures.values()
    figure = f"{pooled / size * 1e3:.2f} ms a case, {megabytes:.0f} MB"
    beside = f"unpooled {alone / size * 1e3:.2f} ms: {pooled / alone:.1f} times its time"
    yield f"| {size:,} cases in pools of 20 | {figure} | {beside} | at most twice |"


def busy_record(size):
    orders = {
        "in order": lambda calls: calls,
        "after a moved write": lambda calls: calls[1:] + calls[:1],
        "in reverse": lambda calls: calls[::-1],
        "shuffled": lambda calls: random.Random(0).sample(calls, len(calls)),
    }
    for label, order in orders.items():
        few, many = (_write_seconds(count, order) for count in (size, 10 * size))
        beside = f"{size:,} writes {few * 1e3:.0f} ms: {many / few:.1f} times their time"
        work = f"{10 * size:,} writes to one record, {label}"
        yield f"| {work} | {many * 1e3:.0f} ms | {beside} | at most 15 times |"


def _write_seconds(count, order):
    calls = [{"ticket_id": "T2", "note": "elsewhere"}]
    calls += [{"ticket_id": "T1", "note": f"step {number}"} for number in range(count)]
    observations = [
        relive.Observation(str(number), "TOOL", "add_note", input=arguments, output="ok")
        for number, arguments in enumerate(calls)
    ]
    recording = relive.Recording("s", traces=[relive.Turn("t", observations=observations)])

    def once():
        started = time.process_time()
        case = relive.ReplayCase.from_recording(
            recording, tools={"add_note": {"writes": True}}, effects="same"
        )
        tools = case.stubs().as_registry()
        for arguments in order(calls):
            with suppress(relive.StubMissError):
                tools["add_note"](arguments)
        case.check("")
        return time.process_time() - started

    return min(once() for _ in range(3))


def _best_run(suite):
    command = [sys.executable, "-m", "benchmarks.replay_speed", suite]
    rounds = [json.loads(subprocess.check_output(command, cwd=ROOT)) for _ in range(3)]
    return [min(each) for each in zip(*rounds, strict=True)]


def _time_suite(folder):
    """In a process of its own, so that its peak memory is the run's."""
    current = pending = None

    def instant_agent(prompt, tools, case):
        nonlocal current, pending
        if case is not current:
            current, pending = case, iter(case.recording().turns())
        turn = next(pending)
        for call in turn.tool_calls:
            tools[call.name](call.input)
        return turn.output

    started = time.process_time()
    report = relive.suite(folder).run(instant_agent)
    ours = time.process_time() - started
    assert report.passed == len(report.results), report.explain()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    floor = 0
    for path in Path(folder).glob("*.recording.json"):
        data, started = path.read_bytes(), time.process_time()
        json.loads(data)
        floor += time.process_time() - started
    return ours, floor, megabytes


def sizes(data, folder):
    def ratio(repeats):
        logs = [
            {**each, "messages": each["messages"][:1] + each["messages"][1:] * repeats}
            for each in trials.read_trials(data)
        ]
        path = folder / "log.jsonl"
        path.write_text("".join(json.dumps(each) + "\n" for each in logs))
        return sum(len(to_bytes(each)) for each in relive.import_sessions(path)) / path.stat().st_size

    figure = f"{ratio(1):.2f} times; {ratio(10):.2f} at ten times the turns"
    yield f"| Fixture size | {figure} | the chat log | at most twice, and linear |"


if __name__ == "__main__":
    print(json.dumps(_time_suite(sys.argv[1])))
