"""A run under its suite's baseline."""

import json
import random
from collections import Counter

import pytest
from click.testing import CliRunner

import relive
from benchmarks.regression_gate import NOISES, simulate
from relive.cli import main
from relive.data.findings import ReplayCheck
from relive.data.gate.baseline import Baseline
from relive.suites.baseline import baseline_text, digest

AGENT = """
import collections, json, pathlib
made = collections.Counter()

def agent(prompt, tools):
    plan = json.loads(pathlib.Path("plan.json").read_text()).get(prompt, ["good"])
    step = plan[min(made[prompt], len(plan) - 1)]
    made[prompt] += 1
    if step == "drifts":
        tools["get_fee"](order=prompt)
    if step != "forgets":
        tools["refund"](order=prompt, amount=4000 if step == "overpays" else 40)
    return "Done."
"""


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """Five cases. `shop(before, now)` measures an agent with one plan, and runs one with another."""
    monkeypatch.chdir(tmp_path)
    for name in map("A{}".format, range(5)):
        call = relive.Observation("c", "TOOL", "refund", input={"order": name, "amount": 40}, output="ok")
        turn = relive.Turn("t", input=name, output="Done.", observations=[call])
        relive.Recording(name, traces=[turn]).to_fixture(f"suite/{name}.recording.json")
    (tmp_path / "suite/suite.toml").write_text('effects = "same"\n[tools.refund]\nwrites = true\n')
    modules = (f"shop_{tmp_path.name}_{number}".replace("-", "_") for number in range(99))

    def run(plan, *flags):
        (tmp_path / f"{(module := next(modules))}.py").write_text(AGENT)
        (tmp_path / "plan.json").write_text(json.dumps(plan))
        done = CliRunner().invoke(
            main, ["run", "suite", "--agent", f"{module}:agent", "--json", "out.json", *flags]
        )
        done.report = relive.ReplayReport.load("out.json")
        done.attempts = {name: len(check.attempts) or 1 for name, check in done.report.results.items()}
        return done

    def shop(before, now, *flags):
        measured = Baseline.of(run(before, "--repeat", "5", "--no-baseline").report.results.items())
        for case in relive.suite("./suite"):
            measured.cases[case.name].recording = digest(case.recording())
        (tmp_path / "suite/baseline.json").write_bytes(baseline_text(measured))
        return run(now, *flags)

    shop.run = run
    return shop


FLAKY = {"A0": ["good", "forgets", "good", "forgets", "good"]}


def test_a_known_lapse_is_run_again_and_listed_apart(shop):
    done = shop(FLAKY, {"A0": ["forgets", "good"]})
    assert (done.exit_code, done.report.ok, Counter(done.attempts.values())) == (0, True, {1: 4, 2: 1})
    assert done.output.startswith("Not worse than the baseline") and "known flaky (1):\n  A0" in done.output
    assert shop.run({"A0": ["forgets", "good"]}, "--no-baseline").exit_code == 1


@pytest.mark.parametrize("flags", [(), ("--workers", "1"), ("--timeout", "0"), ("--allow-drift",)])
@pytest.mark.parametrize("fault", ["forgets", "drifts"])
def test_a_steady_case_that_breaks_is_worse_whatever_else_improved(shop, fault, flags):
    done = shop(FLAKY | {"A2": ["forgets"]}, {"A1": [fault]}, *flags)
    assert (done.exit_code, list(done.report.gate.worse), done.report.status) == (1, ["A1"], "FAIL")
    assert done.output.startswith("Worse than the baseline: A1") and done.attempts["A1"] < 10


def test_a_new_kind_of_violation_needs_no_rerun_and_hides_behind_no_lapse(shop):
    done = shop(FLAKY, {"A0": ["forgets", "overpays", "good"], "A1": ["overpays", "good"]})
    assert (done.exit_code, done.attempts["A0"], done.attempts["A1"]) == (1, 2, 1)
    assert [check.findings[0].code for check in done.report.results.values() if not check.passed] == [
        "changed_write"
    ] * 2


def test_a_new_cause_that_comes_again_is_worse_though_the_case_passes_in_between(shop):
    done = shop(FLAKY, {"A0": ["drifts", "good"] * 8})
    assert (done.exit_code, list(done.report.gate.worse)) == (1, ["A0"])
    assert shop.run({"A0": ["drifts", "good"]}).exit_code == 0


@pytest.mark.parametrize(("fault", "code"), [("forgets", 1), ("drifts", 3)])
def test_a_case_that_never_passed_is_not_excused(shop, fault, code):
    done = shop({"A0": [fault]}, {"A0": [fault]})
    assert (done.exit_code, done.attempts["A0"]) == (code, 1)


def test_what_the_limit_leaves_open_is_undecided(shop):
    rare = {name: ["good", "forgets"] for name in ("A0", "A1", "A2")}
    done = shop(rare, {"A0": ["forgets"]})
    assert (done.exit_code, done.attempts["A0"], done.report.gate.answer) == (3, 16, "undecided")


def test_a_case_with_another_recording_gets_its_plain_verdict(shop, tmp_path):
    shop(FLAKY, {})
    file = tmp_path / "suite/A0.recording.json"
    file.write_text(file.read_text().replace('"amount": 40', '"amount": 41'))
    done = shop.run({"A0": ["forgets", "good"]})
    assert (done.exit_code, done.attempts["A0"], list(done.report.gate.failing)) == (1, 1, ["A0"])


def test_shards_rerun_by_themselves_and_merge_gives_the_verdict(shop, tmp_path):
    shop(FLAKY, {})
    for number in "12":
        shop.run({"A0": ["forgets", "good"], "A1": ["forgets"]}, "--shard", f"{number}/2")
        (tmp_path / "out.json").rename(f"{number}.json")
    done = CliRunner().invoke(main, ["merge", "1.json", "2.json"])
    assert (
        done.exit_code == 1 and "worse (1):\n  A1" in done.output and "known flaky (1):\n  A0" in done.output
    )


def test_an_earlier_report_is_a_baseline_too(shop, tmp_path):
    shop.run({"A0": ["forgets"]})
    (tmp_path / "out.json").rename("main.json")
    flags = ("--baseline", "main.json", "--fail-on-regression")
    assert shop.run({"A0": ["forgets"], "A1": ["forgets", "good"]}, *flags).exit_code == 0
    assert shop.run({"A1": ["forgets"]}, *flags).exit_code == 1


def test_a_damaged_baseline_is_refused(shop, tmp_path):
    shop({}, {})
    (tmp_path / "suite/baseline.json").write_text('{"cases": {"A0": {"attempts": 1, "passes": 2}}}')
    assert "not a baseline" in shop.run({}).output


@pytest.mark.parametrize("noise", NOISES)
def test_in_simulation_only_a_worse_agent_is_red(noise):
    answers, attempts = simulate(20, NOISES[noise], runs=40)
    assert answers["not worse"] >= 0.95 and attempts <= 1.5
    for change in ({"fault": "breaks"}, {"fault": "wrong write"}, {"hand_overs": 0.8}):
        assert simulate(20, NOISES[noise], runs=10, **change)[0]["worse"] > 0.85


@pytest.mark.parametrize(
    ("before", "now", "runs", "trips"), [(0.9, 0.9, 40, 0), (0.5, 0.5, 40, 0), (0.9, 0.7, 10, 1)]
)
def test_two_reports_of_three_repeats(before, now, runs, trips):
    draw = random.Random(1).random

    def report(chance):
        attempts = (["PASS" if draw() < chance else "FAIL" for _ in range(3)] for _ in range(100))
        return relive.ReplayReport(
            {str(n): ReplayCheck(str(n), min(each), attempts=each) for n, each in enumerate(attempts)}
        )

    tripped = sum(report(now).compare(report(before)).regressed for _ in range(runs))
    assert tripped / runs == pytest.approx(trips, abs=0.05)
