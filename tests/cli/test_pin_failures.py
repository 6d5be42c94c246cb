import pytest

import relive
from relive.authoring.pin import pin
from relive.data.errors import ReliveError
from relive.formats.files import ABSENT
from tests.support.accepting import contents
from tests.support.sessions import call, session


def test_a_failed_status_is_a_failed_write_unless_the_call_set_it(tmp_path):
    marked, charged = {"job": "J1", "status": "failed"}, {"card": "C2"}
    calls = [
        relive.Observation("1", "TOOL", "set_job", input=marked, output=marked),
        relive.Observation("2", "TOOL", "charge", input=charged, output={"status": "failed"}),
    ]
    turn = relive.Turn("t", input="Close J1", output="Done.", observations=calls)
    pin([relive.Recording("s", traces=[turn])], tmp_path)
    [case] = relive.suite(tmp_path)
    assert case.run(lambda prompt, tools: tools["set_job"](marked) and "Done.").passed
    assert case.run(lambda prompt: "Done.").status == "FAIL"


def test_nothing_is_pinned_over_an_edit_that_was_made_meanwhile(tmp_path):
    def sessions():
        yield session([call("get_order", "ok", id="A1")])
        (tmp_path / "suite.toml").write_text(edit)

    edit = "[tools.get_order]\nwrites = true\n"
    with pytest.raises(ReliveError, match="changed meanwhile"):
        pin(sessions(), tmp_path)
    assert contents(tmp_path) == {"suite.toml": edit.encode()}


def test_the_suite_is_read_after_a_killed_command_is_completed(tmp_path):
    (tmp_path / ".accepted").mkdir()
    (tmp_path / f".accepted/0 {ABSENT} suite.toml").write_text('redact = ["email"]\n')
    pin([session([call("get_user", "kim@example.com", id="A1")])], tmp_path)
    assert not any(b"kim@example.com" in data for data in contents(tmp_path).values())
