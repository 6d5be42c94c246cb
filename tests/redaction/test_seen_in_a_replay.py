"""A secret that a replay meets under its name is masked wherever its result repeats it."""

import contextlib
import pickle
from collections import namedtuple

import pytest

import relive
from relive.redaction.redactor import Redactor
from relive.run.attempt import Attempt
from relive.run.replay_case import case_behind
from relive.run.runner import masked_trace
from relive.stubs.tools.sources import StubOptions
from relive.values.plain import freeze
from relive.values.tagged import from_json, to_json

KEY = "dummy41Otter"
Login = namedtuple("Login", "user password")


def fetch(shelf):
    return {"api_key": KEY}


def refuse(shelf):
    raise PermissionError(f"denied, api_key={KEY}")


def case(**keys):
    calls = [
        relive.Observation(
            "a", "TOOL", "fetch", input={"shelf": 1}, output={"api_key": "[REDACTED-secret-1]"}
        ),
        relive.Observation("b", "TOOL", "jot", input={"text": "hello"}, output="ok"),
    ]
    session = relive.Recording("s", traces=[relive.Turn("t", input="Go", output="Done", observations=calls)])
    tools = {"fetch": {"writes": False}, "jot": {"writes": True}}
    return relive.ReplayCase.from_recording(session, **{"effects": "same", "tools": tools, **keys})


@pytest.mark.parametrize("tool", [fetch, refuse, lambda shelf: [Login("ann", KEY)]])
@pytest.mark.parametrize("source", ["local", "fallback", "sandbox"])
@pytest.mark.parametrize("use", ["reply", "crash", "argument", *range(45, 66, 5)])
def test_what_a_real_tool_gave_is_masked_where_the_agent_repeats_it(tool, source, use):
    def agent(prompt, tools):
        with contextlib.suppress(PermissionError):
            tools["fetch"](shelf=2 if source == "fallback" else 1)
        if use == "crash":
            raise ValueError(f"rejected {KEY}")
        # At some lengths the text is cut in the middle of the secret.
        padding = "y" * use if isinstance(use, int) else ""
        tools["jot"](text="hello" if use == "reply" else f"{padding} {KEY} {'z ' * 50}")
        return f"Done with {KEY}"

    options = {
        "local": {"fetch": tool},
        "fallback": lambda name, arguments: tool(2) if name == "fetch" else "ok",
        "sandbox": lambda case: contextlib.nullcontext(relive.Sandbox({"fetch": tool})),
    }
    assert "dummy" not in repr(case().run(agent, **{source: options[source]}))


def test_the_filed_trace_masks_what_only_the_replay_saw_marked():
    attempt = Attempt(case_behind(case()), StubOptions(local={"fetch": refuse}))
    attempt.stubs.saw([{"role": "system", "content": "password: dummy52Heron"}])
    attempt.answered("Go", "It is dummy52Heron")
    assert "dummy" not in repr(masked_trace(attempt))


def test_a_named_tuple_is_masked_by_its_fields_and_keeps_them(tmp_path):
    @relive.tool(writes=False)
    def logins(like):
        return {"all": [Login("ann", "pw")]}

    def agent(prompt):
        first = logins(Login("bo", KEY))["all"][0]
        user, _ = first
        return f"{user} is {first.user}"

    with relive.record("s") as session, session.turn("Go") as turn:
        turn.output = agent("Go")
    session.recording.to_fixture(path := tmp_path / "s.recording.json")
    assert KEY not in path.read_text()
    assert '"pw"' not in path.read_text()
    (tmp_path / "s.case.toml").write_text("exact = true\noutput_exact = true\n")
    [replayed] = relive.suite(tmp_path)
    assert replayed.run(agent).status == "PASS"


def test_a_named_tuple_stays_a_tuple():
    frozen = freeze(namedtuple("Row", "count index")(3, [4]))
    for copy in (frozen, from_json(to_json(frozen)), pickle.loads(pickle.dumps(frozen))):
        assert (copy, copy.count, copy.index) == ((3, [4]), 3, [4])
    assert KEY not in Redactor().value(freeze(namedtuple("Pair", "k v")("Authorization", KEY)))


@pytest.mark.parametrize(
    "text",
    [
        "aws configure set aws_secret_access_key {}",
        "FROM python\nENV API_KEY {}\nRUN make",
        'setx GITHUB_TOKEN "{}"',
        "machine example.com login ann password {}",
        "machine example.com\n\tlogin ann\n\tpassword\t{}\n",
        "sshpass -p {} ssh box",
    ],
)
@pytest.mark.parametrize("secret", [KEY, "dummy/K7+abc9Q=", "dummy-key-77abc"])
def test_a_value_after_a_name_and_a_space(text, secret):
    assert Redactor().text(text.format(secret)) == text.format("[REDACTED-secret-1]")


@pytest.mark.parametrize(
    "text",
    [
        "Your password expires in 30 days",
        "Keep the password sha256-hashed and the API_KEY base64-encoded.",
        "password VARCHAR(255) NOT NULL",
        "password 2024-05-01 reset, ticket password REQ-20931",
        "Boarding pass AB12CD34 and authorization 9f8a7b6c5d",
        "Our secret Santa2024 list",
        "kubectl get secret default-token-x7k2p",
        "Load the credentials prod2024.json",
    ],
)
def test_prose_after_a_name_stays(text):
    assert Redactor().text(text) == text
