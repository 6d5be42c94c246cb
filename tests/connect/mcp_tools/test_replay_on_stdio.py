import json

import pytest

from relive.connect.mcp.wire import MAX_REQUEST_BYTES, VERSION_KEY
from tests.connect.mcp_tools.talking import ask, call, replies, request, run, shop_fixture, started, text

READ = call(1, "get_order", order_id="1042")
REFUND = call(2, "refund", order_id="1042", amount=40)


@pytest.fixture
def path(tmp_path):
    return shop_fixture(tmp_path)


@pytest.mark.parametrize(
    ("calls", "options", "status", "code", "explanation"),
    [
        ([READ, REFUND], ["--fail-on-drift"], "PASS", 0, "PASS  shop"),
        ([READ], [], "FAIL", 1, "was not made"),
        ([call(1, "refund", order_id="1042", amount=4000)], ["--fail-on-drift"], "FAIL", 1, "40 -> 4000"),
        ([REFUND, call(3, "get_order", order_id="7")], ["--allow-drift"], "DRIFT", 0, "never recorded"),
        ([REFUND, request(3, "resources/read", uri="a:b")], [], "DRIFT", 3, "only tools"),
    ],
)
def test_verdicts_and_exit_codes(path, tmp_path, calls, options, status, code, explanation):
    finished = run("replay", path, "--json", tmp_path / "v.json", *options, send=calls)
    report = json.loads((tmp_path / "v.json").read_text())
    assert (finished.returncode, report["results"]["shop"]["status"]) == (code, status)
    assert report["ok"] is (status != "FAIL")
    assert explanation in finished.stderr.decode()
    assert len(replies(finished)) == len(calls)


def test_a_fixture_from_elsewhere_is_listed_and_served_in_its_state(path):
    calls = [request(0, "tools/list"), REFUND, READ, call(3, "get_order", order_id="7")]
    listed, refund, read, miss = [each["result"] for each in replies(run("replay", path, send=calls))]
    properties = {"order_id": {"type": "string"}, "amount": {"type": "number"}}
    assert listed["tools"][1] == {
        "name": "refund",
        "description": "Pay money back.",
        "inputSchema": {"type": "object", "properties": properties},
        "annotations": {"readOnlyHint": False},
    }
    assert refund == {"content": text("refunded")}
    assert read["structuredContent"] == {"status": "refunded"}
    assert miss["isError"]
    assert "get_order was never recorded with these arguments" in miss["content"][0]["text"]


def test_the_suite_and_case_files_apply(path, tmp_path):
    (tmp_path / "suite.toml").write_text(
        '[tools.fetch]\nrenamed_from = "get_order"\nrenamed_args = { order_id = "id" }\n'
        '[tools.clock]\nreturns = "noon"\n[tools.mail]\nraises = "TimeoutError: slow"\n'
    )
    (tmp_path / "shop.case.toml").write_text(
        'name = "Look only"\nmust_not_call = ["refund"]\nsays = ["paid"]'
    )
    calls = [request(0, "tools/list"), call(1, "fetch", id="1042"), call(2, "clock"), call(3, "mail")]
    finished = run("replay", path, "--fail-on-drift", send=calls)
    listed, *answers = [each["result"] for each in replies(finished)]
    assert [tool["name"] for tool in listed["tools"]] == ["fetch", "refund", "clock", "mail"]
    assert list(listed["tools"][0]["inputSchema"]["properties"]) == ["id"]
    assert [each["content"][0]["text"] for each in answers] == ['{"status": "paid"}', "noon", "slow"]
    assert finished.returncode == 0
    assert b"PASS  Look only" in finished.stderr
    assert b"says cannot be checked" in finished.stderr
    assert run("replay", path, send=[REFUND]).returncode == 1


def test_an_idle_client_does_not_pass_a_fixture_with_no_writes(path):
    path.write_text(path.read_text().replace('"writes": true', '"writes": false'))
    finished = run("replay", path, send=[request(0, "tools/list")])
    assert finished.returncode == 1
    assert b"called no tool" in finished.stderr


def test_a_version_probe_gets_no_verdict_and_leaves_no_old_one(path, tmp_path):
    (tmp_path / "v.json").write_text('{"ok": true}')
    finished = run("replay", path, "--json", tmp_path / "v.json", send=[request(0, "server/discover")])
    assert finished.returncode == 2
    assert not (tmp_path / "v.json").exists()


def test_sigterm_writes_the_verdict(path, tmp_path):
    with started("replay", path, "--json", tmp_path / "v.json") as server:
        ask(server, REFUND)
        server.terminate()
        assert server.wait(60) == 0
    assert json.loads((tmp_path / "v.json").read_text())["passed"] == 1


def test_malformed_messages_get_errors_and_cost_nothing_else(path):
    future = request(5, "tools/list", _meta={VERSION_KEY: "2999-01-01"})
    bad = [b"{nope\n", b"\xff\n", b"[" * 100_000 + b"\n", 5, [], {"id": 4}, request(6, "nope"), future]
    ignored = [b"\r\n", {"jsonrpc": "2.0", "method": "notifications/initialized"}]
    finished = run("replay", path, "--fail-on-drift", send=[*bad, *ignored, [READ, REFUND]])
    *errors, batch = replies(finished)
    assert [each["error"]["code"] for each in errors] == [*[-32700] * 3, *[-32600] * 3, -32601, -32022]
    assert [each["id"] for each in batch] == [1, 2]
    assert finished.returncode == 0


@pytest.mark.parametrize("flaw", ["64 MiB", "200 deep", "an object"])
def test_a_call_that_cannot_be_read_is_drift(path, flaw):
    arguments = {
        "64 MiB": lambda: {"a": "x" * (MAX_REQUEST_BYTES + 2**21)},
        "200 deep": lambda: {"a": json.loads("[" * 250 + "]" * 250)},
        "an object": lambda: [1],
    }[flaw]()
    unreadable = request(1, "tools/call", name="refund", arguments=arguments)
    finished = run("replay", path, "--fail-on-drift", send=[unreadable, REFUND])
    error, answer = replies(finished)
    assert flaw in error["error"]["message"]
    assert (answer["result"], finished.returncode) == ({"content": text("refunded")}, 3)


def test_bad_paths_are_one_line(path, tmp_path):
    for arguments, cause in [
        ([tmp_path / "absent.json"], b"cannot read"),
        ([path, "--json", path], b"overwrite"),
    ]:
        finished = run("replay", *arguments)
        assert (finished.returncode, finished.stdout, finished.stderr.count(b"\n")) == (2, b"", 1)
        assert cause in finished.stderr
    assert path.exists()
