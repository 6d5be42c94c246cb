import pytest

from tests.support.commands import relive
from tests.support.sessions import call, session


def refunding(amount, *extra):
    return session([call("get_order", 40, id="A1")], [*extra, call("refund", "ok", id="A1", amount=amount)])


@pytest.mark.parametrize(
    ("other", "code", "lines"),
    [
        (refunding(40), 0, ['  get_order(id="A1")', "PASS  session"]),
        (
            refunding(4000),
            1,
            ['~ refund(id="A1", amount=4000)', "    amount: 40 -> 4000", "FAIL  session, turn 2"],
        ),
        (refunding(40, call("get_policy", "x")), 0, ["+ get_policy()", "DRIFT session, turn 2"]),
        (refunding(40, call("delete_user", "Error: no", user="u7")), 0, ["DRIFT session, turn 2"]),
        (refunding(40, call("delete_user", "gone", user="u7")), 1, ["FAIL  session, turn 2"]),
    ],
)
def test_the_verdict_on_one_session_against_another(tmp_path, other, code, lines):
    first = refunding(40).to_fixture(tmp_path / "a.recording.json")
    done = relive("diff", first, other.to_fixture(tmp_path / "b.recording.json"))
    assert done.returncode == code
    assert set(lines) <= set(done.stdout.splitlines())


def test_the_first_sessions_case_file_applies(tmp_path):
    path = refunding(40).to_fixture(tmp_path / "a.recording.json")
    (tmp_path / "a.case.toml").write_text('never_says = ["reply 1"]')
    assert relive("diff", path, path).returncode == 1
