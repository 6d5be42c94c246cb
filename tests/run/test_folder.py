import pytest

import relive
from relive import SuiteError
from tests.support.agents import repeating
from tests.support.sessions import call, session


@pytest.fixture
def folder(tmp_path):
    session([call("get", 1, id="a")]).to_fixture(tmp_path / "one.recording.json")
    return tmp_path


@pytest.mark.parametrize("text", ['says = ["sorry"]', '[defaults]\nsays = ["sorry"]'])
def test_a_recording_with_no_case_file_has_the_suites_defaults(folder, text):
    (folder / "suite.toml").write_text(text)
    assert relive.suite(folder).run(repeating()).failed == 1
    (folder / "one.case.toml").write_text('name = "a/b?"\nsays = ["reply"]')
    suite = relive.suite(str(folder))
    assert suite["a/b?"] is suite["one"]
    assert suite.run(repeating()).passed == 1


def test_files_as_windows_saves_them(folder):
    (folder / "one.case.toml").write_bytes('\ufeff\r\n# é\r\nsays = ["reply"]\r\n\r\n'.encode())
    assert relive.suite(folder).run(repeating()).passed == 1


def test_also_names_paths_or_cases(folder):
    session([call("get", 2, id="b")]).to_fixture(folder / "pool" / "b.recording.json")
    session([call("get", 3, id="c")]).to_fixture(folder / "two.recording.json")
    (folder / "one.case.toml").write_text('also = ["pool/b.recording.json", "two"]')
    get = relive.suite(folder)["one"].stubs().as_registry()["get"]
    assert [get(id=id) for id in "abc"] == [1, 2, 3]


def test_a_case_whose_session_is_missing_is_drift(folder):
    (folder / "gone.case.toml").write_text('effects = "same"\nexpect_tools = ["get"]')
    report = relive.suite(folder).run(repeating())
    assert (report.results["gone"].status, report.passed) == ("DRIFT", 1)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("one.case.toml", 'expect_tool = ["a"]', "unknown key 'expect_tool'; did you mean 'expect_tools'"),
        ("one.case.toml", 'expect_tools = [{name = "a", mx = 1}]', "did you mean 'max'"),
        ("one.case.toml", 'says = "sorry"', "says: Expected `array`"),
        ("one.case.toml", 'effects = "equal"', 'write "any", "same" or "state"'),
        ("one.case.toml", "says = [", "not valid TOML"),
        ("one.case.toml", 'also = ["nowhere"]', "also names 'nowhere'"),
        ("one.case.toml", 'expect_tools = [{name = "a", min = 2, max = 1}]', "min is above max"),
        ("suite.toml", "[tools.get]\nwrite = true", r"in \[tools.get\]; did you mean 'writes'"),
        ("suite.toml", '[tools.get]\nstate = "strict"', "move it above"),
        ("suite.toml", '[tools.get]\nerror_when = "("', "not a regular expression"),
        ("suite.toml", "tools = 1", "must be a table"),
    ],
)
def test_a_mistake_names_its_file_and_cure(folder, file, text, message):
    (folder / file).write_text(text)
    error = pytest.raises(SuiteError, relive.suite, folder)
    assert error.match(message)
    assert str(error.value).startswith(str(folder / file))
