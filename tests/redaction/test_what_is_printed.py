"""Nothing that a command prints or writes holds what the fixture masks."""

import json

import pytest

import relive
from relive.redaction.redactor import Redactor, redact_recording
from tests.support.chat_logs import answer, assistant, conversation, user, write_lines
from tests.support.commands import relive as command


def failed_login(session_id):
    arguments = json.dumps({"name": "ida", "password": "greenwalrus"})
    messages = [
        user("please unlock with greenwalrus for ticket orchid"),
        assistant(None, ("a", "unlock", arguments)),
        answer("a", "Error: greenwalrus does not open orchid"),
        assistant("Sorry, greenwalrus is wrong."),
    ]
    return {"id": session_id, "messages": messages}


def test_no_summary_of_sessions_holds_a_masked_word(tmp_path):
    write_lines(tmp_path / "kiln.jsonl", [conversation("kiln")])
    write_lines(tmp_path / "logins.jsonl", [failed_login(f"s{n}") for n in range(3)])
    write_lines(tmp_path / "one.jsonl", [failed_login("s9")])
    assert command("pin", "kiln.jsonl", "--to", "suite", "--redact", "orchi[d]", cwd=tmp_path).returncode == 0
    for words, hidden in [
        ("coverage suite logins.jsonl", ["greenwalrus", "orchid"]),
        ("pin logins.jsonl --pick 1 --to suite", ["greenwalrus", "orchid"]),
        ("diff kiln.jsonl one.jsonl", ["greenwalrus"]),
        ("diff one.jsonl kiln.jsonl", ["greenwalrus"]),
        ("show one.jsonl", ["greenwalrus"]),
    ]:
        done = command(*words.split(), cwd=tmp_path)
        assert "unlock" in done.stdout, done.stderr
        assert [word for word in hidden if word in done.stdout + done.stderr] == [], words


@pytest.mark.parametrize(
    ("kind", "recorded", "replayed"),
    [("email", "ida@example.org", "olaf@example.org"), ("phone", "+47 555 01 234", "+47 555 09 876")],
)
def test_a_case_masks_the_kinds_that_its_recording_masked(kind, recorded, replayed):
    call = relive.Observation("c", "TOOL", "page", input={"who": recorded, "floor": 1}, output="ok")
    session = relive.Recording("s", traces=[relive.Turn("t", input="Page them", observations=[call])])
    case, told = relive.ReplayCase.from_recording(redact_recording(session, [kind]), effects="same"), []

    def agent(prompt, tools):
        try:
            tools["page"](who=replayed, floor=2)
        except relive.StubMissError as miss:
            told.append(str(miss))
        return f"I paged {replayed}."

    check = case.run(agent)
    assert told and not check.passed
    assert replayed not in repr([told, check.explain(), check.conversations])


@pytest.mark.parametrize("name", ["token", "Token", "from_token", "quoteToken", "token_value"])
@pytest.mark.parametrize(
    "value", ["Tezos", "litecoin", "USD Coin", "stETH", "1INCH", "以太坊", 7, "204", 0.5]
)
def test_an_ordinary_value_under_a_doubtful_name_stays(name, value):
    assert Redactor().value({name: value}) == {name: value}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[
            (name, "Tezos")
            for name in ("password", "access_token", "GITHUB_TOKEN", "X-Vault-Token", "secret")
        ],
        *[(name, 482913) for name in ("passcode", "otp_token", "sessionToken")],
        *[
            ("token", value)
            for value in ("482913", "hunter2", "aKxPqZmwRt", "tok_visa", "9f8a7b6c5d4e", "Bearer abc")
        ],
    ],
)
def test_a_credential_is_masked_however_plain(name, value):
    assert "[REDACTED-secret-1]" in Redactor().value({name: value})[name]


def test_a_recording_masks_the_credentials_of_its_environment(monkeypatch):
    monkeypatch.setenv("KILN_PASSWORD", "Qw8rT5zLm2")
    with relive.record("s") as session, session.turn("Are you in?") as turn:
        turn.output = "I got in with Qw8rT5zLm2"
    assert session.recording.final_output() == "I got in with [REDACTED-secret-1]"
