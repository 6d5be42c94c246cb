import json

import pytest

import relive
from relive.redaction.redactor import Redactor


@pytest.mark.parametrize(
    "command", ["mysql -u ann -p{} shop", "mysqldump -p'{}' shop", "curl -u ann:{} localhost"]
)
def test_a_password_on_a_command_line_is_masked(command):
    assert Redactor().text(command.format("Tr0ub4dor")) == command.format("[REDACTED-secret-1]")


def test_a_prompt_for_one_is_left_alone():
    assert Redactor().text("mysql -u ann -p shop --port 3306") == "mysql -u ann -p shop --port 3306"


MASK = "[REDACTED-secret-1]"
FORMS = {
    "list": list,
    "tuple": tuple,
    "repr": lambda words: f"Command '{words}' returned non-zero exit status 1.",
    "json": json.dumps,
    "json in json": lambda words: json.dumps({"arguments": json.dumps({"run": words}, indent=2)}),
    "program apart": lambda words: {"command": words[0], "args": words[1:]},
    "container": lambda words: [{"command": words[:1], "args": words[1:]}] * 2,
}


def words(command, secret):
    return [word.format(secret) for word in command.split()]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("secret", ["Tr0ub4dor", "horse battery; staple"])
@pytest.mark.parametrize(
    "command",
    [
        "docker login -u ann -p {} registry.example.com",
        "/usr/bin/mysql -p{} shop",
        "curl -u ann:{} localhost",
        "sshpass -p {} ssh host",
        "redis-cli -a {} ping",
        "deploy --password {} --now",
    ],
)
def test_a_list_of_words_is_a_command_line(command, secret, form):
    masked = Redactor().value(form(words(command, secret)))
    assert masked == form(words(command, MASK)) == Redactor().value(masked)


def test_a_command_with_no_option_is_known_by_its_place():
    command = "aws configure set aws_secret_access_key {}"
    assert Redactor().value({"cmd": words(command, "wJa1rXUtnF3MI7MDENG")}) == {"cmd": words(command, MASK)}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    "command", ["mkdir -p build2/out", "docker run -p 8080:80 web", "mysql -p shop", "docker login -p $PASS"]
)
def test_other_lists_of_words_are_left_alone(command, form):
    assert Redactor().value(form(command.split())) == form(command.split())


def test_a_word_that_is_a_script_loses_only_its_secret():
    script = "mysql -p{} shop < dump.sql"
    assert Redactor().value(["sh", "-c", script.format("Tr0ub4dor")]) == ["sh", "-c", script.format(MASK)]


def test_what_else_is_asked_for_is_masked_beside_the_password():
    masked = Redactor(["email"]).value(["curl", "-u", "ann@example.com:Tr0ub4dor"])
    assert masked == ["curl", "-u", f"[REDACTED-email-1]:{MASK}"]


def test_a_masked_list_of_words_replays():
    @relive.tool(writes=True)
    def run_program(argv):
        return "ok"

    def agent(prompt):
        return run_program(["mysql", "-pTr0ub4dor", "shop"])

    with relive.record("s") as session, session.turn("go") as turn:
        turn.output = agent("go")
    assert session.recording.tool_calls()[0].input == {"argv": ["mysql", f"-p{MASK}", "shop"]}
    assert relive.ReplayCase.from_recording(session.recording, effects="same").run(agent).passed
