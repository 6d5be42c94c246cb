"""A client may start its stdio server anew for each call, and the last start must not speak for all."""

import asyncio
import json
import shlex
import subprocess

import pytest

from tests.connect.mcp_tools.talking import (
    MCP,
    as_lines,
    ask,
    call,
    request,
    run,
    shop_fixture,
    started,
    stdio_client,
)

REFUND = call(1, "refund", order_id="1042", amount=40)


@pytest.fixture
def replay(tmp_path):
    return "replay", shop_fixture(tmp_path), "--json", tmp_path / "v.json"


def status(replay):
    return json.loads(replay[-1].read_text())["status"]


@pytest.mark.parametrize("first_amount", [4000, 40])
def test_a_start_for_each_call_hides_neither_a_wrong_nor_a_double_write(replay, first_amount):
    async def refund(amount):
        async with stdio_client(*replay) as client:
            await client.call_tool("refund", {"order_id": "1042", "amount": amount})

    asyncio.run(refund(first_amount))
    asyncio.run(refund(40))
    assert status(replay) == "DRIFT"
    assert "restarted_server" in replay[-1].read_text()


def test_starts_that_overlap_see_each_other(replay):
    with started(*replay) as one, started(*replay) as other:
        ask(one, REFUND)
        ask(other, REFUND)
        one.terminate()
        other.terminate()
        assert sorted([one.wait(60), other.wait(60)]) == [0, 3]
    assert status(replay) == "DRIFT"


def test_a_killed_start_leaves_no_pass_and_forgets_nothing(replay):
    assert run(*replay, send=[REFUND]).returncode == 0
    with started(*replay) as server:
        ask(server, request(1, "ping"))
    assert status(replay) == "INCOMPLETE"
    assert run(*replay, send=[REFUND]).returncode == 3


def test_a_start_that_only_listed_the_tools_does_not_count(replay):
    run(*replay, send=[request(1, "tools/list")])
    run(*replay, send=[REFUND])
    assert status(replay) == "PASS"


def test_a_new_task_begins_with_another_client_another_fixture_or_no_file(replay, tmp_path):
    command = shlex.join(map(str, [*MCP, *replay]))
    for _ in range(2):
        subprocess.run(["sh", "-c", f"{command}; exit $?"], input=as_lines(REFUND), check=True)
    assert run(*replay, send=[REFUND]).returncode == 0
    replay[-1].unlink()
    assert run(*replay, send=[REFUND]).returncode == 0
    (tmp_path / "other").mkdir()
    assert run("replay", shop_fixture(tmp_path / "other"), *replay[2:], send=[REFUND]).returncode == 0
