"""Credentials that only the environment, or a `.env` file, gives away."""

import os
from pathlib import Path

import pytest

import relive
from relive.authoring.picking.coverage import covered_by
from relive.data.dotenv import dotenv_variables
from relive.formats.fixture_writer import to_bytes
from relive.redaction.environment import environment_secrets
from relive.redaction.redactor import redact_recording
from tests.support.commands import relive as command
from tests.support.sessions import call, case_of, chat, judge

KEY, MASK = "Qw8rT5zLm2", "[REDACTED-secret-1]"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refused(key=KEY):
    calls = [call("get_stock", f"upstream rejected {key}", item="A1"), call("send_alert", "sent", about=key)]
    return chat("s", ("Is A1 in stock?", calls, "No answer."))


def reply_as_saved(reply):
    return relive.load_fixture(chat("s", ("Hi", [], reply)).to_fixture("out.json")).final_output()


@pytest.mark.parametrize(
    "words",
    [
        "convert s.json --to=relive --output=out/s.json",
        "pin s.json --to out",
        "pin s.json --to out --pick 1",
        "pin s.json --to out --bad --must-not-call send_alert",
        "show s.json",
    ],
)
def test_an_import_is_masked_for_the_environment(words):
    Path("s.json").write_bytes(to_bytes(refused()))
    done = command(*words.split(), env={"SHOP_API_KEY": KEY})
    assert done.returncode == 0, done.stderr
    written = done.stdout + done.stderr + "".join(each.read_text() for each in Path().glob("out/*.*"))
    assert f"upstream rejected {MASK}" in written
    assert KEY.lower() not in written.lower()


def test_masking_alone_takes_nothing_from_the_environment_which_on_a_server_is_not_the_users(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    assert redact_recording(refused()) == refused()


@pytest.mark.parametrize("place", ["environment", ".env", ".env.local"])
@pytest.mark.parametrize(
    ("name", "value"), [("SHOP_API_KEY", KEY), ("DATABASE_URL", f"postgres://shop:{KEY}@db/shop")]
)
def test_an_agent_that_reads_the_masked_credential_itself_passes(place, name, value, monkeypatch):
    if place == "environment":
        monkeypatch.setenv(name, value)
    else:
        Path(place).write_text(f"{name}={value}\n")
    saved = refused().to_fixture("s.json")
    assert KEY not in saved.read_text()
    case = relive.ReplayCase.from_recording(relive.load_fixture(saved))
    assert judge(case, *refused().tool_calls()).passed
    assert judge(case, *refused(MASK).tool_calls()).passed
    assert not judge(case, *refused("An0therKey9").tool_calls()).passed


def test_a_password_that_is_a_word_of_a_tools_name_leaves_the_tool_callable(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "inventory")
    saved = chat("s", ("Hi", [call("read_inventory", 3)], "3")).to_fixture("s.json")
    assert "REDACTED" not in saved.read_text()


def test_a_verdict_masks_what_a_dotenv_file_holds():
    Path(".env").write_text(f"SHOP_API_KEY={KEY}")
    check = judge(case_of(call("send_alert", "sent", about="stock")), call("send_alert", about=KEY))
    assert MASK in str(check.findings)
    assert KEY not in str(check.findings)


@pytest.mark.parametrize("secret", [KEY, "abcd efgh ijkl mnop", "aKxPqZmwRt", "correct-horse-battery-staple"])
def test_a_dotenv_file_gives_its_credentials_and_no_other_value(secret):
    Path(".env").write_text(f"MAIL_PASSWORD={secret}\nSHOP_ID=Zx81Kq02mv")
    Path(".env.example").write_text("SHOP_API_KEY=Ex4mpleKey1")
    assert reply_as_saved(f"{secret} for Zx81Kq02mv, Ex4mpleKey1") == f"{MASK} for Zx81Kq02mv, Ex4mpleKey1"


@pytest.mark.parametrize(
    "value",
    ["changeme", "your-key-here", "YOUR_API_KEY", "test", "bookshop", "book_shop", "123456", "${KEY}"],
)
def test_a_stand_in_or_a_word_in_a_dotenv_file_masks_nothing(value):
    Path(".env").write_text(f"SHOP_API_KEY={value}\nDATABASE_URL=postgres://shop:{value}@db/shop")
    assert reply_as_saved(f"The key is {value} now.") == f"The key is {value} now."


def test_a_stand_in_masks_nothing_once_the_agent_has_loaded_it(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "changeme")
    assert reply_as_saved("It says changeme.") == "It says changeme."


def test_the_spellings_of_a_dotenv_file():
    lines = [
        "\ufeffA=1",
        "# B=old",
        "  export B = two words # why",
        "C='a #\\n' # why",
        'D="say \\"x\\"\\nthen',
        'E=go"',
        "F=`a'b`",
        "G=a#b",
        "H= # none",
        "no variable",
        "I=a=b",
    ]
    Path(".env").write_bytes("\r\n".join(lines).encode() + b"\r\n\xff")
    assert dict(dotenv_variables()) == {
        "A": "1",
        "B": "two words",
        "C": "a #\\n",
        "D": 'say "x"\nthen\nE=go',
        "F": "a'b",
        "G": "a#b",
        "H": "",
        "I": "a=b",
    }


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_what_is_no_file_is_not_read(make):
    make(".env")
    assert dotenv_variables() == ()


def test_a_file_is_read_again_only_when_it_or_the_folder_changes(monkeypatch):
    Path(".env").write_text(f"SHOP_API_KEY={KEY}")
    assert KEY in environment_secrets()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_text", None)
        assert KEY in environment_secrets()
    Path(".env").write_text("SHOP_API_KEY=An0therKey99")
    assert "An0therKey99" in environment_secrets()
    Path("other").mkdir()
    monkeypatch.chdir("other")
    assert "An0therKey99" not in environment_secrets()


def test_the_summaries_that_pick_sessions_are_masked_too(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    assert covered_by([]).masked(refused()).tool_calls()[0].output == f"upstream rejected {MASK}"


def test_a_generated_key_is_masked_even_in_a_tools_name(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    assert KEY not in chat("s", ("Hi", [call(f"GET /{KEY}/stock", 3)], "3")).to_fixture("s.json").read_text()
