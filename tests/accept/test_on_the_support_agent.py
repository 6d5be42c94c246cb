"""The figures of `benchmarks/accepting.py`, on a few cases."""

import shutil

import pytest

from benchmarks.accepting import DROPPED_DATE, DROPPED_IDS, prompt_edit, regression
from benchmarks.lifecycle import Behaviour, pin_suite, record_sessions


@pytest.fixture(scope="module")
def pinned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("support")
    pin_suite(record_sessions(8), folder, live=True)
    return folder


def test_one_accept_makes_the_recorded_model_green_again(pinned, tmp_path):
    folder = shutil.copytree(pinned, tmp_path / "suite")
    # One e-mail drops a date, and eight sessions are too few for `pin` to learn that it often lacks one.
    assert prompt_edit(folder, Behaviour(2), fetch=True, causes=[DROPPED_IDS]) == (8, 0, 7, 7)
    assert prompt_edit(folder, Behaviour(2), fetch=True, causes=[DROPPED_IDS, DROPPED_DATE]) == (8, 7, 1, 8)


def test_a_regression_survives_as_a_failure(pinned, tmp_path):
    folder = shutil.copytree(pinned, tmp_path / "suite")
    cases, before, accepted, after = regression(folder, Behaviour(3, regression="wrong_amount"))
    assert cases > 0
    assert (before, accepted, after) == (cases, 0, cases)
