"""Other models' real runs, against what `pin` wrote and nothing else."""

from benchmarks.leave_one_out import count


def test_retail(shared_data):
    counts = count(shared_data, "retail")
    assert (counts["wrong"], counts["bad PASS"]) == (0, 0)
    assert counts["right"] >= 1605
    assert counts["good PASS"] >= 129


def test_telecom(shared_data):
    counts = count(shared_data, "telecom")
    assert counts["right"] >= 432
    assert counts["wrong"] <= 10
    assert counts["bad PASS"] <= 1
