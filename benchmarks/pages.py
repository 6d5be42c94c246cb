"""How long Chromium takes to show the first screen of the largest pages."""

import base64
import json
import os
import statistics
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks import traffic, trials
from relive.data.findings import Change, Finding, ReplayCheck, Step, TraceDiff
from relive.data.report import ReplayReport
from relive.reports import html
from tests.support.browser import chromium, find_chromium, quiet_page, sign_in
from tests.support.server import Server

TARGET_SECONDS = 1.0
_LOADS = 5
_AFTER_PAINT = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def huge_session(conversations, turns):
    """Ten spans in each turn, and a 4 MB image in the first. A model call has the last 20 messages."""
    calls = cycle([call for trial in conversations for call in trials.calls_of(trial)])
    said = [each for trial in conversations for each in trial["messages"] if each["role"] == "user"]
    image = base64.b64encode(os.urandom(3 * 2**20)).decode()
    history = []
    for number, message in enumerate(islice(cycle(said), turns)):
        trace, root, reply = (
            os.urandom(16),
            os.urandom(8),
            {"role": "assistant", "content": f"Reply {number}"},
        )
        history = [*history[-19:], message]
        for step, (name, arguments, answer) in enumerate(islice(calls, 4)):
            yield _span(trace, root, "chat", "generation", json.dumps(history), json.dumps(reply))
            yield _span(trace, root, name, "tool", json.dumps(arguments), answer if number or step else image)
        yield _span(trace, root, "chat", "generation", json.dumps(history), json.dumps(reply))
        yield _turn(trace, root, "huge", message["content"], reply["content"])
        history.append(reply)


def many_sessions(conversations, total):
    openings = (next(each for each in trial["messages"] if each["role"] == "user") for trial in conversations)
    for number, message in enumerate(islice(cycle(openings), total)):
        yield _turn(os.urandom(16), os.urandom(8), f"session-{number}", message["content"], "Of course.")


def _span(trace, parent, name, kind, given, output):
    return trace, os.urandom(8), parent, name, traffic.attributes_of(kind, given, output)


def _turn(trace, root, session_id, given, output):
    return (
        trace,
        root,
        b"",
        "turn",
        traffic.attributes_of("agent", given, output) | {"session.id": session_id},
    )


def large_report(total):
    """Every tenth case fails."""
    same = [Step("same", f"look(id={n})", f"look(id={n})", 1, "recording") for n in range(12)]
    changes = [Change("amount", "40", "4000")]
    failing = (
        "FAIL",
        [Finding("violation", "changed_write", "refund differs", changes=changes, fix="mend the agent")],
        TraceDiff([*same, Step("changed", "refund(amount=40)", "refund(amount=4000)", 1, "miss", changes)]),
    )
    checks = (
        ReplayCheck(f"case-{n}", *(("PASS", [], TraceDiff(same)) if n % 10 else failing), "Done.")
        for n in range(total)
    )
    return ReplayReport({check.name: check for check in checks})


def _send(project, spans):
    while batch := list(islice(spans, traffic.BATCH)):
        traffic.send(project, traffic.encode(batch))


def _load_seconds(page, address, selector):
    """From the request until the whole page is loaded and painted, for each of several loads."""
    seconds = []
    for _ in range(_LOADS):
        page.goto("about:blank")
        started = time.perf_counter()
        page.goto(address)
        page.evaluate(_AFTER_PAINT)
        seconds.append(time.perf_counter() - started)
        if not page.locator(selector).count():
            raise RuntimeError(f"{address} does not show {selector}")
    return seconds


def _row(work, seconds, has_target=True):
    verdict = "met" if max(seconds) < TARGET_SECONDS else "MISSED"
    target = f"{TARGET_SECONDS:g} s, {verdict}" if has_target else ""
    return f"| {work} | {statistics.median(seconds):.2f} s (slowest {max(seconds):.2f} s) | | {target} |"


def measure(data: Path, quick: bool) -> list[str]:
    if find_chromium() is None:
        return ["| First screens | not measured: chromium is not on PATH | | |"]
    turns, sessions, cases = (150, 2_000, 1_000) if quick else (1_500, 100_000, 10_000)
    conversations = trials.read_trials(data)
    with tempfile.TemporaryDirectory() as folder, Server(folder, arguments=["--quiet"]) as server:
        _send(server, huge_session(conversations, turns))
        _send(server, many_sessions(conversations, sessions))
        report = Path(folder, "report.html")
        report.write_text(html.render(large_report(cases)), encoding="utf-8")
        huge = f"a session of {turns:,} turns, {turns * 10:,} spans and a 4 MB image"
        screens = {
            f"First screen of {huge}": ("/session?id=huge", ".call"),
            "The same, as a timeline": ("/session/timeline?id=huge", ".timeline rect"),
            f"First screen of a table of {sessions:,} sessions": ("/sessions", "tbody a"),
            "The same, searched for the oldest id": ("/sessions?q=session-0", "tbody a"),
        }
        with chromium() as browser, quiet_page(browser) as page:
            sign_in(page, server)
            rows = [
                _row(work, _load_seconds(page, server.url + path, selector), has_target="?q=" not in path)
                for work, (path, selector) in screens.items()
            ]
            work = f"Opening an HTML report of {cases:,} cases ({report.stat().st_size / 1e6:.1f} MB)"
            return [*rows, _row(work, _load_seconds(page, report.as_uri(), ".case"), has_target=False)]
