import json

import pytest
from click.testing import CliRunner

from relive import ReplayCheck, ReplayReport
from relive.cli import main
from relive.data.gate.noise import Count
from relive.data.statistics import pass_hat_k
from relive.reports import json_report


def test_pass_hat_k():
    assert pass_hat_k([Count(3, 3), Count(2, 3)]) == pytest.approx({1: 5 / 6, 2: 2 / 3, 3: 1 / 2})


@pytest.fixture
def gate(tmp_path):
    def saved(name, passes, **fields):
        checks = [
            ReplayCheck(case, "PASS" if n == 3 else "FAIL", attempts=["PASS"] * n + ["FAIL"] * (3 - n))
            for case, n in passes.items()
        ]
        (tmp_path / name).write_text(json_report.render(ReplayReport({c.name: c for c in checks}, **fields)))
        return str(tmp_path / name)

    def gate(before, now, **fields):
        flags = [
            "--baseline",
            saved("before", before),
            "--fail-on-regression",
            "--json",
            str(tmp_path / "out"),
        ]
        return CliRunner().invoke(main, ["merge", saved("now", now, **fields), *flags])

    return gate


STEADY = {f"case-{number}": 3 for number in range(30)}


def test_failures_within_noise_do_not_fail_the_run(gate):
    done = gate(STEADY | {"case-0": 2}, STEADY | {"case-1": 2, "case-2": 2})
    assert done.exit_code == 0 and "98.9% -> 97.8% (-1.1 points, 95% interval" in done.output


def test_one_case_that_collapses_fails_it_by_name(gate, tmp_path):
    done = gate(STEADY, STEADY | {"case-7": 0})
    assert done.exit_code == 1 and "worse beyond noise (1): case-7" in done.output
    assert json.loads((tmp_path / "out").read_text())["baseline"]["pass_rate"]["regressed_cases"] == [
        "case-7"
    ]


def test_many_small_falls_fail_it(gate):
    assert gate(STEADY, dict.fromkeys(STEADY, 2)).exit_code == 1


def test_nothing_to_compare_and_an_unfinished_run_are_never_green(gate):
    assert gate({"other": 3}, STEADY).exit_code == 2
    assert gate(STEADY, {"case-0": 3}, unfinished=29).exit_code == 130
