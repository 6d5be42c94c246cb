"""A run under its suite's baseline."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner

import relive
from benchmarks.regression_gate import NOISES, simulate
from relive.cli import main
from relive.data.findings import ReplayCheck
from relive.data.gate.baseline import note_of
from relive.messages.apis.api import Wire
from relive.reports import json_report
from tests.support import commands
from tests.support.noisy_shop import AGENT, FLAKY, HANDING_OVER, noisy_shop  # noqa: F401
from tests.support.pages import Document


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


def test_a_known_slip_in_one_argument_excuses_none_in_another(shop):
    done = shop({"A0": ["overpays", "good"]}, {"A0": ["mistakes", "mistakes", "good"] * 6})
    assert (done.exit_code, list(done.report.gate.worse)) == (1, ["A0"])
    assert shop.run({"A0": ["overpays", "good"]}).exit_code == 0


def test_a_new_cause_that_comes_again_is_worse_though_the_case_passes_in_between(shop):
    done = shop(FLAKY, {"A0": ["drifts", "good"] * 8})
    assert (done.exit_code, list(done.report.gate.worse)) == (1, ["A0"])
    assert shop.run({"A0": ["drifts", "good"]}).exit_code == 0


@pytest.mark.parametrize(("fault", "code"), [("forgets", 1), ("drifts", 3)])
def test_a_case_that_never_passed_is_not_excused(shop, fault, code):
    done = shop({"A0": [fault]}, {"A0": [fault]})
    assert (done.exit_code, done.attempts["A0"], bool(done.report)) == (code, 1, False)


def test_where_cases_are_flaky_one_that_never_passed_gets_more_chances(shop):
    done = shop(FLAKY | {"A1": ["forgets"]}, {"A1": ["forgets"] * 3 + ["good"]})
    assert (done.exit_code, done.attempts["A1"]) == (0, 4)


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
    assert "not measured (1):\n  A0: its recording has changed" in done.output


def test_shards_rerun_by_themselves_and_merge_gives_the_verdict(shop, tmp_path):
    shop(FLAKY, {})
    for number in "12":
        shop.run({"A0": ["forgets", "good"], "A1": ["forgets"]}, "--shard", f"{number}/2")
        (tmp_path / "out.json").rename(f"{number}.json")
    assert (
        relive.ReplayReport.load("1.json")
        .explain()
        .startswith("Not worse than the baseline in shard 1 of 2:")
    )
    done = CliRunner().invoke(main, ["merge", "1.json", "2.json"])
    assert done.output.startswith("Worse than the baseline: A1")
    assert (
        done.exit_code == 1 and "worse (1):\n  A1" in done.output and "known flaky (1):\n  A0" in done.output
    )


def test_an_earlier_report_is_a_baseline_too(shop, tmp_path):
    shop.run({"A0": ["forgets"]})
    (tmp_path / "out.json").rename("main.json")
    flags = ("--baseline", "main.json", "--fail-on-regression")
    assert shop.run({"A0": ["forgets"], "A1": ["forgets", "good"]}, *flags).exit_code == 0
    assert shop.run({"A1": ["forgets"]}, *flags).exit_code == 1


def test_an_earlier_report_takes_the_place_of_the_suites_baseline(shop, tmp_path):
    shop(FLAKY, {"A1": ["forgets"]}, "--no-baseline")
    (tmp_path / "out.json").rename("main.json")
    flags = ("--baseline", "main.json", "--fail-on-regression")
    for more in ((), ("--no-baseline",), ("-k", "A1")):
        done = shop.run({"A1": ["forgets"]}, *flags, *more)
        assert (done.exit_code, done.report.status, list(done.report.gate.as_before)) == (0, "PASS", ["A1"])
    assert done.output.startswith("Not worse than the baseline in the chosen cases:")


def test_a_lapse_that_cannot_be_run_again_is_undecided(shop, tmp_path):
    before = shop.run({}).report
    before.save("main.json")
    assert not shop.run({"A0": ["forgets"]}).report.compare(before)
    done = CliRunner().invoke(main, ["merge", "out.json", "--baseline", "main.json", "--fail-on-regression"])
    assert (done.exit_code, done.output[:10]) == (3, "Undecided:")


@pytest.mark.parametrize("repeat", ["3", "5"])
def test_a_baseline_that_shows_no_noise_excuses_no_case_that_stopped_passing(shop, repeat):
    before = shop.run({"A1": ["forgets"]}).report
    comparison = shop.run({"A0": ["forgets"], "A1": ["forgets"]}, "--repeat", repeat).report.compare(before)
    assert not comparison and list(comparison.gate.as_before) == ["A1"]


@pytest.mark.parametrize("plan", [["drifts"], ["drifts", "good"]])
def test_a_new_cause_that_cannot_be_run_again_is_not_as_before(shop, plan):
    before = shop.run({"A0": plan}, "--repeat", "3").report
    comparison = shop.run({"A0": ["forgets"]}, "--repeat", "3").report.compare(before)
    assert not comparison and not comparison.gate.as_before


def test_a_released_report_shows_no_rise_in_what_it_did_not_count(shop):
    flags = ("--repeat", "3", "--baseline", "main.json", "--fail-on-regression")
    for before, code in ((HANDING_OVER, 0), ({}, 1)):
        results = json.loads(json_report.render(shop.run(before, "--repeat", "3").report))["results"]
        for result in results.values():
            result.pop("extra_writes", None), result.pop("notes")
        Path("main.json").write_text(json.dumps({"results": results}))
        assert shop.run(HANDING_OVER, *flags).exit_code == code


def test_a_released_report_may_word_a_cause_otherwise(shop):
    old = shop.run({"A0": ["forgets"]}, "--repeat", "3").report
    old.version, old.results["A0"].notes, old.results["A0"].findings[0].cause = 1, [], "in other words"
    old.save("main.json")
    assert shop.run({"A0": ["forgets"]}, "--baseline", "main.json", "--fail-on-regression").exit_code == 0


def test_a_crash_that_moved_to_another_line_has_the_same_cause(shop):
    shop({}, {})
    case, causes = relive.suite("./suite")["A0"], []
    for source in ("def agent(prompt): 1 / 0", "\n\ndef agent(prompt): 1 / 0", "def agent(prompt): {}[0]"):
        exec(compile(source, "app.py", "exec"), module := {})
        causes.append(note_of(case.run(module["agent"], baseline=False)).causes)
    assert causes[0] == causes[1] != causes[2]


def test_a_rise_fails_the_run_although_every_case_passed(shop):
    done = shop({}, HANDING_OVER, "--html", "out.html")
    report, sentence = done.report, done.output.splitlines()[0]
    assert (done.exit_code, report.passed, report.ok, bool(report)) == (1, 5, True, False)
    assert sentence.startswith("Worse than the baseline: an optional or unrecorded call of hand_over: 100%")
    assert sentence in Document(Path("out.html").read_text()).text and sentence in Path("out.xml").read_text()


def test_in_python_a_case_that_now_drifts_is_ok_and_yet_false(shop):
    shop({}, {})
    shop.agent({"A0": ["drifts"]})
    exec(AGENT, module := {})
    held, plain = (relive.suite("./suite").run(module["agent"], baseline=each) for each in (True, False))
    assert (held.gate.answer, held.ok, bool(held)) == ("worse", True, False)
    assert (plain.gate, plain.drifted, plain.ok, bool(plain)) == (None, 1, True, False)


def test_reruns_are_a_cost_and_bend_no_rate(shop):
    done = shop(FLAKY, {"A0": ["forgets", "forgets", "good"]}, "--repeat", "2")
    assert "attempts: 11, with 1 rerun" in done.output
    assert (done.report.pass_hat_k, done.report.results["A0"].flakiness) == ({1: 0.8, 2: 0.8}, 0)
    assert shop.run({"A0": ["forgets", "good"]}).report.pass_hat_k == {}


def test_each_rerun_asks_the_judge_anew(shop, tmp_path):
    shop(FLAKY, {})
    (tmp_path / "suite/A0.case.toml").write_text('judge = ["It is polite"]')
    asked = []

    def llm(messages):
        asked.append(messages)
        return json.dumps({"reason": "So it reads.", "verdict": len(asked) > 1})

    def agent(prompt, tools):
        return tools["refund"](order=prompt, amount=40) and "Done."

    assert relive.suite("./suite")["A0"].run(agent, llm=llm).attempts[:2] == ["FAIL", "PASS"]


def test_a_run_that_is_stopped_in_its_reruns_is_undecided(shop):
    done = shop(FLAKY, {"A4": ["forgets", "stops"]}, "--timeout", "0")
    assert (done.exit_code, done.report.not_run, bool(done.report)) == (130, ["A4"], False)
    assert done.output.startswith("Undecided: 1 case did not finish.")


def test_ray_makes_the_reruns_too(shop, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    shop(FLAKY, {})
    agent = shop.agent({"A0": ["forgets", "good"], "A1": ["forgets"]})
    done = commands.relive("run", "suite", "--agent", f"{agent}:agent", "--executor", "ray", "--workers", "1")
    assert done.returncode == 1 and "worse (1):\n  A1" in done.stdout and "known flaky (1)" in done.stdout


def test_a_case_that_kills_its_worker_is_worse(shop):
    assert list(shop({}, {"A0": ["dies"]}, "--workers", "1", "-k", "A0").report.gate.worse) == ["A0"]


def test_the_report_says_what_the_baseline_does_not_cover(shop, tmp_path):
    shop({}, {})
    (tmp_path / "suite/new.recording.json").write_text((tmp_path / "suite/A0.recording.json").read_text())
    assert "not measured (1):\n  new: the baseline lacks it" in shop.run({}).output
    other = shop.run({}, "--model", "recorded")
    assert other.report.gate is None and "not used, as it was measured with the live model" in other.output


@pytest.mark.parametrize("flags", [(), ("--no-baseline",)], ids=["another", "none"])
def test_shards_under_different_baselines_are_not_merged(shop, tmp_path, flags):
    shop({}, {}, "--shard", "1/2")
    (tmp_path / "out.json").rename("1.json")
    shop({} if flags else FLAKY, {}, "--shard", "2/2", *flags)
    done = CliRunner().invoke(main, ["merge", "1.json", "out.json"])
    assert done.exit_code == 2 and "different options (baseline)" in done.output


def test_a_snapshot_of_a_folder_has_its_baseline(shop):
    shop(FLAKY, {})
    relive.suite("./suite").snapshot("copy")
    assert Path("copy/baseline.json").read_text() == Path("suite/baseline.json").read_text()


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


def test_a_provider_that_is_down_makes_no_agent_worse(shop, model):
    model.script = lambda messages: Wire(401, {}, b"bad key")
    shop({}, {})
    agent = "--agent-model", "m", "--agent-model-url", model.env["OPENAI_BASE_URL"]
    done = commands.relive("run", "suite", *agent)
    assert done.returncode == 3 and done.stdout.startswith("Undecided"), done.stdout
    assert "the model's provider failed again and again" in done.stdout
