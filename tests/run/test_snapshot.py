import warnings

import pytest

from relive import ReplayCase, ReplaySuite, SuiteError, load_fixture, suite
from tests.remote.shop import agent, curious, session, verdicts


def cases(*names, **keys):
    return ReplaySuite(ReplayCase.from_recording(session("s"), name=name, **keys) for name in names)


def test_any_name_gets_a_file_of_its_own_inside_the_folder(tmp_path):
    names = ["../up", "a/b", "A/B", "con", ".hidden", "x" * 300, "same", "same", "✓"]
    paths = cases(*names).snapshot(tmp_path / "out")
    assert {path.parent for path in paths} == {tmp_path / "out"}
    assert len({path.name.casefold() for path in paths}) == len(names)
    assert sorted(case.name for case in suite(tmp_path / "out")) == sorted(names)


def test_pooled_recordings_are_written_once_and_are_no_cases(tmp_path):
    original = cases("a", "b", also=[session("s", "look elsewhere")])
    original.snapshot(tmp_path)
    assert [path.name for path in (tmp_path / "also").iterdir()] == ["s.recording.json"]
    assert verdicts(suite(tmp_path), curious) == verdicts(original, curious) == {"a": "PASS", "b": "PASS"}


def test_settings_that_differ_in_type_are_not_shared(tmp_path):
    one, other = (cases(name, tools={"x": {"returns": value}})[0] for name, value in (("a", 1), ("b", True)))
    ReplaySuite([one, other]).snapshot(tmp_path)
    assert [repr(case.stubs().as_registry()["x"]()) for case in suite(tmp_path)] == ["1", "True"]


def test_edits_stay_and_only_a_real_difference_is_reported(tmp_path):
    original = cases("a", "b", says=["40"], tools={"refund": {"writes": True}})
    original.snapshot(tmp_path)
    edits = {"a.case.toml": "# mine\nsays = [ '40' ]\n", "b.case.toml": "says = ['41']\n"}
    for name, text in edits.items():
        (tmp_path / name).write_text(text)
    with pytest.warns(UserWarning, match=r"b\.case\.toml differs .* left alone") as caught:
        original.snapshot(tmp_path)
    assert len(caught) == 1 and caught[0].filename == __file__
    assert {name: (tmp_path / name).read_text() for name in edits} == edits


@pytest.mark.parametrize("text", ['effects = "same"', "not toml ["])
def test_a_suite_file_that_changes_new_cases_is_reported(tmp_path, text):
    (tmp_path / "suite.toml").write_text(text)
    with pytest.warns(UserWarning, match=r"suite\.toml differs"):
        cases("a").snapshot(tmp_path)
    assert (tmp_path / "suite.toml").read_text() == text


def test_the_same_suite_gives_the_same_bytes_and_no_warning(tmp_path):
    original = cases("a", also=[session("more")], expect_tools=["refund", {"name": "get_order", "max": 1}])
    written = []
    with warnings.catch_warnings(action="error", category=UserWarning):
        for _ in range(2):
            original.snapshot(tmp_path)
            written.append({path: path.read_bytes() for path in tmp_path.rglob("*.*")})
    assert written[0] == written[1]
    assert verdicts(suite(tmp_path), agent) == {"a": "PASS"}


def test_another_sessions_recording_is_not_replaced(tmp_path):
    theirs = session("theirs").to_fixture(tmp_path / "a.recording.json")
    assert cases("a").snapshot(tmp_path) == [tmp_path / "a-2.recording.json"]
    assert load_fixture(theirs).session_id == "theirs"


def test_a_value_that_toml_cannot_hold_stops_before_any_write(tmp_path):
    with pytest.raises(SuiteError, match=r"a\.case\.toml: TOML cannot hold"):
        cases("a", expected={"note": None}).snapshot(tmp_path)
    assert list(tmp_path.iterdir()) == []
