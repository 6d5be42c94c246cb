import re

import pytest

from relive.values.failures import ERROR_PATTERNS, looks_failed, matches_error, read_error_when


@pytest.mark.parametrize(
    "answer",
    [
        "Error: gone",
        {"error": "gone"},
        '{"error":{"code":1}}',
        {"success": False},
        {"ok": False},
        {"status": "ERROR"},
    ],
)
def test_an_error_answer_has_a_pattern_that_finds_it(answer):
    assert looks_failed(answer)
    assert any(matches_error(each, answer) for each in [*ERROR_PATTERNS, '$.status == "ERROR"'])


@pytest.mark.parametrize("answer", ["No error", {"error": None}, {"error": ""}, {"ok": True}, None, [1]])
def test_other_answers_did_not_fail(answer):
    assert not looks_failed(answer)
    assert not any(matches_error(each, answer) for each in ERROR_PATTERNS)


@pytest.mark.parametrize(
    ("error_when", "answer", "matches"),
    [
        ("$.ok == false", {"log": [{"x": "}"}], "ok": False}, True),
        ("$.ok == false", '{\n  "ok" : false}', True),
        ("$.ok == false", {"ok": 0}, False),
        ("$.ok == false", {"ok": True, "last": {"ok": False}}, False),
        ("$.ok == false", [{"ok": False}], False),
        ("$.result.code == 402", {"result": {"code": 402}}, True),
        ("$.error|^Error", "Error: full", True),
        ("^Error|$.error", {"error": "full"}, True),
        ("^Error|$.error|^Failed", "Failed: full", True),
        ("$.error|$.fault", "anything", False),
        ('"ok":false', {"last": {"ok": False}}, True),
        (r"costs \$.", "costs $5", True),
    ],
)
def test_a_field_test_holds_only_at_its_path_and_a_pattern_anywhere(error_when, answer, matches):
    assert matches_error(error_when, answer) is matches


@pytest.mark.parametrize("error_when", ["$.", "$.ok = false", "$.status == failed", "$.error|("])
def test_a_misspelled_field_test_is_refused(error_when):
    with pytest.raises(re.error):
        read_error_when(error_when)
