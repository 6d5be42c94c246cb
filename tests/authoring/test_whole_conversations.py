"""Real runs with their own messages and replies, against what `pin` wrote for other runs of their tasks."""

from benchmarks.whole_conversations import OPTIONAL, count


def test_with_the_hand_over_optional(shared_data):
    statuses, codes = (each[OPTIONAL, "all three"] for each in count(shared_data, suites=[OPTIONAL]))
    assert statuses[True, "FAIL"] <= 30
    assert statuses[True, "PASS"] >= 185
    assert statuses[False, "PASS"] <= 2
    assert codes["changed_fact"] + codes["missing_facts"] <= 9
