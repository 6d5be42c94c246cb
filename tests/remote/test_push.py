import gzip
import json
import shutil
from pathlib import Path

import pytest
from msgspec import structs

import relive
from relive import load_session, suite
from relive.run.replay_case import case_behind
from tests.remote.shop import agent, curious, greedy, listed, run_items, session, verdicts
from tests.support.agents import repeating

SUITE_TOML = """
state = "strict"
[defaults]
effects = "same"
never_says = ["sorry"]
[tools.refund]
writes = true
ignore = ["meta.nonce"]
[tools.get_order]
writes = false
guessed = true
[tools.reset_password]
error_when = "^Error"
renamed_from = "new_password"
renamed_args = { api_key = "key" }
"""
CASE_FILES = {
    "plain": "",
    "rules": """
name = "Refund / order #1: ✓?"
expect_tools = ["get_order", { name = "refund", args = { amount = 40 }, max = 1, after = "get_order" }]
must_not_call = [{ name = "refund", args = { order_id = "Z9" } }]
says = ["40"]
exact = true
pass_threshold = 0.5
""",
    "twin": """
name = "plain"
effects = "any"
also = ["plain", "more/twin.recording.json"]
redact = ["email"]
""",
    "prompted": """
prompt = "look A1"
expected = "look A1: 40"
output_exact = true
effects = "any"
[tools.get_order]
returns = { total = 40, on = 2031-05-04, rate = inf }
[tools.refund]
raises = "closed"
""",
    "later": "start_at = 1",
}


@pytest.fixture
def folder(project):
    """Every key and setting, on recordings that all have one session id."""
    folder = Path("checkout")
    for stem, text in CASE_FILES.items():
        session("s", *["look B2"] * (stem == "later"), "refund A1").to_fixture(
            folder / f"{stem}.recording.json"
        )
        (folder / f"{stem}.case.toml").write_text(text, encoding="utf-8")
    session("s", "look elsewhere").to_fixture(folder / "more" / "twin.recording.json")
    (folder / "suite.toml").write_text(SUITE_TOML)
    return folder


def meanings(cases):
    return [
        [case.name, structs.replace(case_behind(case).keys, name=None, also=[])]
        + [each.traces for each in (case.recording(), *case_behind(case).loaded().recordings.also)]
        for case in cases
    ]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_a_folder_pushed_and_snapshotted_gives_the_same_verdicts(folder, cli):
    assert "5 added" in cli("push", folder, "--name", "team/checkout").output
    cli("snapshot", "team/checkout", "--to", "again")
    original, *copies = suite(folder), suite("team/checkout"), suite("again")
    seen = set()
    for copy in copies:
        assert meanings(copy) == meanings(original)
        for each in (agent, greedy, curious):
            expected = verdicts(original, each)
            assert verdicts(copy, each) == expected
            seen |= {*expected.values()}
    assert seen == {"PASS", "FAIL", "DRIFT"}
    assert verdicts(original, curious)["plain (2)"] == "PASS"
    for path in folder.glob("*.recording.json"):
        assert Path("again", path.name).read_bytes() == path.read_bytes()


def test_a_snapshot_onto_the_pushed_folder_changes_nothing(folder, cli):
    (folder / "twin.case.toml").write_text('also = ["plain"]  # pooled')
    shutil.rmtree(folder / "more")
    cli("push", folder)
    before = contents(folder)
    assert "warning" not in cli("snapshot", "checkout", "--to", folder).output
    assert contents(folder) == before


def test_pushing_twice_changes_nothing(folder, relay, cli):
    cli("push", folder)
    relay.requests.clear()
    assert cli("push", folder).output.endswith(": 5 unchanged\n")
    assert relay.count("GET ") == len(relay.requests)


def test_a_push_follows_the_folder_and_spares_what_others_added(folder, project, cli):
    cli("push", folder, "--name", "set")
    before = suite("set")
    before.run(agent, run_name="earlier")
    task, add = before["later"].task, {"datasetName": "set"}
    project.api.post(
        "/dataset-items", json={**add, "id": task.id, "metadata": {**task.metadata, "owner": "kim"}}
    )
    project.api.post("/dataset-items", json={**add, "id": "by-hand", "input": "look A1"})
    session("s", "look C3", "look D4").to_fixture(folder / "later.recording.json")
    for path in folder.glob("prompted.*"):
        path.rename(path.name)
    (folder / "suite.toml").write_text("# No settings.")

    output = cli("push", folder, "--name", "set").output
    assert "1 changed, 1 removed, 3 unchanged; suite.toml sent" in output and "by-hand was added on" in output
    after = suite("set")
    assert "prompted" not in after and "by-hand" in after
    assert (after["later"].prompt, after["later"].task.metadata["owner"]) == ("look D4", "kim")
    assert case_behind(after["later"]).keys.tools == {}
    assert load_session(task.source_session_id).user_messages()[0] == "look B2"
    assert len(run_items(project, "earlier", "set")) == 5

    for path in Path().glob("prompted.*"):
        path.rename(folder / path.name)
    assert "1 added" in cli("push", folder, "--name", "set").output
    assert "prompted" in suite("set")


def test_a_case_without_its_recording_stays_drift(folder, cli):
    (folder / "later.recording.json").unlink()
    assert "later.recording.json is missing" in cli("push", folder, "--name", "set").output
    assert verdicts(suite("set"), agent) == verdicts(suite(folder), agent)


def test_a_broken_folder_makes_no_set(folder, project, cli):
    (folder / "twin.recording.json").write_text("{")
    assert "twin.recording.json" in cli("push", folder, exits=2).output
    assert listed(project, "/v2/datasets") == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nope"], "no such file"),
        ([".", "--name", "x"], "one suite folder"),
        ([".", "--redact", "("], "pattern"),
    ],
)
def test_wrong_arguments_get_one_line(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (line,) = cli("push", *arguments, exits=2).output.splitlines()
    assert message in line


def test_files_become_sessions_and_a_bad_line_costs_only_itself(project, relay, cli):
    def chat(text):
        return json.dumps(
            {"messages": [{"role": "user", "content": text}, {"role": "assistant", "content": "ok"}]}
        )

    Path("chats.jsonl").write_text(
        "\n".join([chat("too big"), chat("I am kim@example.com"), "{", chat("hi")])
    )
    relay.fail("PUT", 413)
    output = cli("push", "chats.jsonl", "--redact", "email", exits=2).output
    assert "line 3" in output and "HTTP 413" in output and "2 sent" in output
    asked = {load_session(each["id"]).user_messages()[0] for each in listed(project, "/sessions")}
    assert asked == {"I am [REDACTED-email-1]", "hi"}


def test_real_conversations_keep_their_verdicts(project, shared_data, cli):
    source = min((shared_data / "airline").glob("*.jsonl"))
    Path("few.jsonl").write_text("".join(source.read_text().splitlines(keepends=True)[:6]))
    cli("pin", "few.jsonl", "--to", "pinned")
    cli("push", "pinned", "--name", "airline")
    assert "0 sent, 6 unchanged" in cli("push", "few.jsonl").output
    cli("snapshot", "airline", "--to", "again")
    for each in (repeating(), repeating(lambda name, arguments: [(name, arguments)] * 2)):
        expected = verdicts(suite("pinned"), each)
        assert verdicts(suite("airline"), each) == verdicts(suite("again"), each) == expected


def test_a_secret_leaves_by_no_door(project, relay, cli):
    secret = "sk-" + "FAKEfake0123456789" * 2
    with relive.record("live", upload=True) as recorder, recorder.turn(f"look {secret}") as turn:
        turn.output = agent(f"look {secret}")
    raw = json.dumps(session("raw", "look MARK").to_dict()).replace("MARK", secret)
    Path("loose.json").write_text(raw.replace('"raw"', '"loose"'))
    Path("suite").mkdir()
    Path("suite/raw.recording.json").write_text(raw)
    Path("suite/raw.case.toml").write_text(f'prompt = "look {secret}"\n[tools.x]\nraises = "bad {secret}"')
    assert "a secret in it was masked" in cli("push", "loose.json", "suite", "--name", "set").output
    report = suite("set").run(lambda prompt: agent(f"look {secret}"))
    # It was shown a placeholder, which stands for nothing else, so its own secret is another value.
    assert (report.drifted, report.recording_errors) == (1, [])
    suite("set").snapshot("out/server")
    relay.fail("PUT", 500)
    session("spooled", f"look {secret}", upload=True)
    suite("suite").snapshot("out/local")

    sent = [gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body for body in relay.bodies]
    written = [*contents(Path("out")).values(), *contents(Path(".relive")).values()]
    assert relay.count("PUT") == 5 and len(written) == 8 and contents(Path(".relive"))
    assert not [each for each in sent + written if secret.encode() in each]

    Path("suite/raw.case.toml").write_text(f'never_says = ["{secret}"]')
    refusal = cli("push", "suite", exits=2).output
    assert "never_says holds a credential" in refusal and secret not in refusal
