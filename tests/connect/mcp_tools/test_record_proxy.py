import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import relive
from relive.connect.mcp import saving
from relive.data.limits import MAX_REQUEST_BYTES
from relive.formats.recording import Recording
from tests.connect.mcp_tools.talking import HERE, as_lines, ask, call, request, result, run, started, text


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new" / "s.recording.json"


@pytest.fixture
def record(tmp_path, path):
    """The arguments that record a server which sends `script[N]` after the client's line N."""

    def arguments(script, *behaviour):
        for number, messages in script.items():
            (tmp_path / str(number)).write_bytes(as_lines(*messages))
        return "record", "-o", path, "--", sys.executable, HERE / "parrot_server.py", tmp_path, *behaviour

    return arguments


def outputs(path):
    return [call.output if call.captured else "?" for call in relive.load_fixture(path).tool_calls()]


def test_bytes_pass_unchanged_and_only_protocol_reaches_stdout(record, path, tmp_path):
    sent = [b"not json\n", b"\n", b'\xef\xbb\xbf{ "id":1, "method":"tools/call", "params":{"name":"a"} }\r\n']
    answer = '{"result": {"content": [{"type":"text", "text":"é\\ud800"}]},  "id":1, "jsonrpc":"2.0"}\r\n'
    noise = b'[INFO] ready\n{"level": "debug"}\n'
    finished = run(*record({3: [noise, answer.encode()]}), send=sent)
    assert (finished.returncode, finished.stdout) == (0, answer.encode())
    assert (tmp_path / "heard").read_bytes() == b"".join(sent)
    assert noise in finished.stderr
    assert b"from the client, a message is not UTF-8 JSON" in finished.stderr
    assert outputs(path) == ["é\ud800"]


def test_pages_of_tools_are_joined(record, path):
    hints = {
        "read": {"readOnlyHint": True, "destructiveHint": True},
        "write": {"readOnlyHint": False},
        "unsure": {"destructiveHint": False},
    }
    first, *rest = [{"name": name, "annotations": each} for name, each in hints.items()]
    script = {1: [result(1, tools=[first], nextCursor="2")], 2: [result(2, tools=[*rest, "junk"])]}
    run(*record(script), send=[request(1, "tools/list"), request(2, "tools/list", cursor="2")])
    tools = relive.load_fixture(path).tools
    assert {name: info.writes for name, info in tools.items()} == {
        "read": False,
        "write": True,
        "unsure": None,
    }


def test_answers_find_their_own_calls(record, path):
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}}
    answers = [
        request(1, "sampling/createMessage"),
        [result("1", content=text("text id")), result(2, content=text("too late"))],
        result(1, content=text("number id")),
        result(3, task={"taskId": "t"}),
    ]
    run(*record({4: answers}), send=[[call(1, "a"), call("1", "b")], call(2, "c"), call(3, "d"), cancel])
    assert outputs(path) == ["number id", "text id", "?", "?"]


def test_a_call_that_is_sent_again_with_input_is_one_call(record, path):
    script = {
        1: [result(1, resultType="input_required", requestState="s")],
        2: [result(2, content=text("ok"))],
    }
    with started(*record(script)) as proxy:
        ask(proxy, call(1, "book", seat="4A"))
        ask(proxy, request(2, "tools/call", name="book", arguments={"seat": "4A"}, requestState="s"))
    assert outputs(path) == ["ok"]


def test_secrets_reach_the_client_but_not_the_fixture(record, path):
    key = "sk-" + "a1B2" * 8
    command, *rest = record({1: [result(1, content=text(f"use {key} for ZX-77123"))]})
    finished = run(command, "--redact", r"ZX-\d+", *rest, send=[call(1, "login", password="hunter2hunter2")])
    assert key.encode() in finished.stdout
    assert not any(secret in path.read_text() for secret in (key, "hunter2", "ZX-77123"))
    assert (
        run("replay", path, "--fail-on-drift", send=[call(1, "login", password="other-one")]).returncode == 0
    )


def test_an_answer_that_the_client_has_seen_survives_sigkill(record, path):
    with started(*record({1: [result(1, content=text("kept"))]})) as proxy:
        ask(proxy, call(1, "a"))
        proxy.kill()
    assert outputs(path) == ["kept"]


def test_sigterm_keeps_the_fixture_and_ends_a_lingering_server(record, path):
    with started(*record({2: [result(2, content=text("kept"))]}, "linger")) as proxy:
        ask(proxy, call(1, "slow"), call(2, "a"))
        proxy.terminate()
        # The server shares stderr, so this returns only when it has gone too.
        proxy.communicate(timeout=60)
    assert proxy.returncode == 128 + signal.SIGTERM
    assert outputs(path) == ["?", "kept"]


def test_a_server_that_dies_leaves_its_calls_and_its_exit_code(record, path):
    with started(*record({1: [result(1, content=text("kept"))]}, "die")) as proxy:
        ask(proxy, call(1, "a"), call(2, "fatal"))
        assert proxy.wait(60) == 7
        assert b"it will miss in a replay: fatal" in proxy.stderr.read()
    assert outputs(path) == ["kept", "?"]


def test_a_version_probe_does_not_overwrite_the_fixture(record, path):
    before = Recording("earlier").to_fixture(path).read_bytes()
    run(*record({1: [result(1, instructions="Hello")]}), send=[request(1, "server/discover")])
    assert path.read_bytes() == before


def test_a_client_that_starts_the_server_anew_loses_no_session(record, path):
    for answer in ("first", "second", "third"):
        finished = run(*record({1: [result(1, content=text(answer))]}), send=[call(1, "a")])
    assert {each.name: outputs(each) for each in path.parent.iterdir()} == {
        "s.recording.json": ["third"],
        "s.recording.json.1": ["first"],
        "s.recording.json.2": ["second"],
    }
    assert b"kept as s.recording.json.2" in finished.stderr
    assert "kept as s.recording.json.2" in relive.load_fixture(path).warnings[0]


def test_sessions_at_the_same_time_each_keep_one_whole_file(path):
    sessions = [Recording(name) for name in "abcd"]
    savers = [saving.Saver(each, path, (), len) for each in sessions]

    def converse(session, saver):
        for step in range(5):
            session.metadata["step"] = step
            saver.changed()
            saver.save()

    with ThreadPoolExecutor() as pool:
        list(pool.map(converse, sessions, savers))
    kept = map(relive.load_fixture, path.parent.iterdir())
    assert sorted((each.session_id, each.metadata["step"]) for each in kept) == [(name, 4) for name in "abcd"]


def test_answers_past_the_limits_are_passed_on_and_cost_no_other_call(record, path):
    deep = json.loads("[" * 250 + "]" * 250)
    answers = [
        result(1, content=text("x" * (MAX_REQUEST_BYTES + 5))),
        result(2, content=[], structuredContent=deep),
        result(3, content=text("kept")),
    ]
    finished = run(*record({3: answers}), send=[call(1, "a"), call(2, "b"), call(3, "c")])
    unchanged = finished.stdout == as_lines(*answers)
    assert unchanged
    assert b"64 MiB" in finished.stderr
    assert b"200 deep" in finished.stderr
    assert outputs(path) == ["?", "?", "kept"]


def test_a_bad_command_or_path_is_one_line_before_anything_runs(record, path, tmp_path):
    (tmp_path / "file").touch()
    for arguments, cause in [
        (("record", "-o", path, "--", tmp_path / "absent"), b"cannot start the server"),
        (("record", "-o", tmp_path / "file" / "s.json", *record({})[3:]), b"cannot write"),
    ]:
        finished = run(*arguments)
        assert (finished.returncode, finished.stdout, finished.stderr.count(b"\n")) == (2, b"", 1)
        assert cause in finished.stderr
    assert not (tmp_path / "heard").exists()


def test_a_long_session_puts_saves_off_but_makes_them(path, monkeypatch):
    monkeypatch.setattr(saving, "_FREE_SECONDS", -1000)
    saver = saving.Saver(Recording("long"), path, (), pytest.fail)
    saver.changed()
    assert not path.exists()
    saver.save()
    assert relive.load_fixture(path).session_id == "long"
