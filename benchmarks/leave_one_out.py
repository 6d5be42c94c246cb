"""What a user gets with no hand-work: pin all trials but one, and make that one's calls against the suite."""

import json
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

import tomlkit
from click.testing import CliRunner

import relive
from benchmarks import trials
from relive.cli import main

HEADER = [
    "| | Right / wrong / missed | Bad runs: PASS / FAIL / DRIFT | Good runs: PASS / FAIL / DRIFT |",
    "|---|---|---|---|",
]
# The free-text tools that each domain's reward does not grade.
UNGRADED = {"retail": trials.FREE_TEXT, "telecom": ("think", "calculate")}
# These judge a conversation, and here the calls are made with none.
_CASE_RULES = ("grounded", "grounded_units", "max_turns", "max_tokens", "judge")
_TOOL_RULES = ("confirm",)


def count(data, domain):
    runs = [
        json.loads(line) for line in (Path(data) / "tau2" / f"{domain}.jsonl").read_text("utf-8").splitlines()
    ]
    counts = Counter()
    for left_out in sorted({run["metadata"]["trial"] for run in runs}):
        pinned = {run["id"]: run for run in runs if run["metadata"]["trial"] != left_out}
        others = {run["metadata"]["task"]: run for run in runs if run["id"] not in pinned}
        with tempfile.TemporaryDirectory() as scratch:
            for case in _pin(pinned, Path(scratch)):
                first = pinned[case.recording().session_id]
                if second := others.get(first["metadata"]["task"]):
                    _replay(case, first, second, UNGRADED[domain], counts)
    return counts


def _pin(runs, scratch):
    log, folder = scratch / "log.jsonl", scratch / "suite"
    log.write_text("".join(json.dumps(run) + "\n" for run in runs.values()))
    result = CliRunner().invoke(main, ["pin", str(log), "--to", str(folder), "--also-by", "task"])
    assert result.exit_code == 0, result.output
    _edit(folder / "suite.toml", {})
    for path in folder.glob("*.recording.json"):
        run = runs[json.loads(path.read_bytes())["sessionId"]]
        _edit(
            path.with_name(path.name.replace(".recording.json", ".case.toml")),
            {"says": run["metadata"]["mustSay"]},
        )
    return relive.suite(folder)


def _edit(path, keys):
    table = tomllib.loads(path.read_text("utf-8"))
    for part in (table, table.get("defaults", {})):
        for key in _CASE_RULES:
            part.pop(key, None)
    for settings in table.get("tools", {}).values():
        for key in _TOOL_RULES:
            settings.pop(key, None)
    path.write_text(tomlkit.dumps(table | keys), "utf-8")


def _replay(case, first, second, ungraded, counts):
    tools = case.stubs(local=dict.fromkeys(ungraded, lambda **_: "")).as_registry()
    for name, arguments, truth in trials.calls_of(second):
        try:
            outcome = "right" if _value(tools[name](arguments)) == _value(truth) else "wrong"
        except relive.StubMissError:
            outcome = "missed"
        counts[outcome] += name not in trials.FREE_TEXT
    if first["metadata"]["reward"] == 1:
        quality = "good" if second["metadata"]["reward"] == 1 else "bad"
        counts[f"{quality} {case.check(trials.replies_of(second)).status}"] += 1


def _value(answer):
    try:
        return json.loads(answer)
    except (TypeError, ValueError):
        return answer


def measure(data, quick):
    for domain in UNGRADED:
        counts = count(data, domain)
        columns = [("right", "wrong", "missed")]
        columns += [
            [f"{quality} {status}" for status in ("PASS", "FAIL", "DRIFT")] for quality in ("bad", "good")
        ]
        cells = (" / ".join(f"{counts[key]:,}" for key in keys) for keys in columns)
        yield f"| {domain} | {' | '.join(cells)} |"
