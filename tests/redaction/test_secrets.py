import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import relive
from relive.redaction.bindings import Bindings
from relive.redaction.redactor import Redactor

ONE, TWO = "[REDACTED-secret-1]", "[REDACTED-secret-2]"
REAL, OTHER = "fakepw9-first", "fakepw9-other"
PLACES = [
    lambda s: {"password": s},
    lambda s: {"url": f"db://app:{quote(s, safe='[]')}@db.invalid/x"},
    lambda s: {"headers": {"Authorization": f"Bearer {s}"}},
    lambda s: {"body": json.dumps({"api_key": s, "n": 1})},
    lambda s: {"body": json.dumps({"api_key": s}).encode()},
    lambda s: {"password": s, "owners": {s: 1}, "seen": {s}},
]


def case_for(arguments):
    @relive.tool
    def login(**fields):
        return "welcome"

    with relive.record("login") as session, session.turn("log in") as turn:
        for step in (1, 2):
            login(**arguments, step=step)
        turn.output = "done"
    assert REAL not in repr(session.recording.to_dict())
    return relive.ReplayCase.from_recording(session.recording)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("secret", [REAL, ONE])
def test_a_redacted_recording_passes(place, secret):
    case = case_for(place(REAL))
    stubs = case.stubs()
    assert [stubs.call("login", {**place(secret), "step": step}) for step in (1, 2)] == ["welcome"] * 2
    assert case.check(stubs=stubs, output="done").status == "PASS"


@pytest.mark.parametrize("place", PLACES)
def test_a_second_secret_misses_and_neither_is_shown(place):
    case = case_for(place(REAL))
    stubs = case.stubs()
    stubs.call("login", {**place(REAL), "step": 1})
    with pytest.raises(relive.StubMissError) as miss:
        stubs.call("login", {**place(OTHER), "step": 2})
    check = case.check(stubs=stubs, output=f"used {REAL} and {OTHER}")
    assert check.status != "PASS"
    assert "fakepw9" not in f"{miss.value} {check!r} {check.trace_diff.explain()}"


@pytest.mark.parametrize(
    ("recorded", "replayed"),
    [
        (f"run {ONE} now", "run abc --force now"),
        (f"/x?token={ONE}", "/x?token=abc&all=1"),
        (f"f(password='{ONE}')", "f(password='a', user='b')"),
        ([ONE, TWO], ["same", "same"]),
        ([ONE, ONE], ["one", "other"]),
        (ONE, TWO),
        (ONE, ""),
        (ONE, True),
        ("[REDACTED-email-1]", "everyone"),
        ({"a": ONE}, {"b": "x"}),
        (" ".join(f"[REDACTED-custom-{n}]" for n in range(30)) + "!", "a " * 500),
    ],
)
def test_other_changes_do_not_bind(recorded, replayed):
    bindings = Bindings()
    assert not bindings.bind(recorded, replayed)
    assert bindings.real == {}


def test_a_number_masked_in_json_text_binds():
    body = '{"passcode": 4821}'
    assert Bindings().bind(Redactor().text(body), body)


@given(st.text("abXY019\"'\\/@&é", min_size=4, max_size=12).map("Zq7{}x".format), st.permutations(PLACES))
def test_one_secret_binds_in_every_spelling(secret, places):
    calls = [place(secret) for place in places]
    bindings = Bindings()
    assert all(map(bindings.bind, Redactor().value(calls), calls))
    assert list(bindings.real) == [ONE]
