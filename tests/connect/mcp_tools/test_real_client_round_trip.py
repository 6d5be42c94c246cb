import asyncio
import json
import sys

import anyio
import pytest
from mcp import MCPError

import relive
from tests.connect.mcp_tools.talking import HERE, stdio_client


async def shop(client):
    async with client:
        seen = [client.instructions, client.server_info.name, (await client.list_tools()).tools]
        for name, arguments in [
            ("get_order", {"order_id": "1042"}),
            ("refund", {"order_id": "1042", "amount": 40}),
            ("get_order", {"order_id": "1042"}),
            ("get_order", {"order_id": "9"}),
            ("label", None),
        ]:
            seen.append(await client.call_tool(name, arguments))
        seen += await asyncio.gather(*(client.call_tool("meet", {"number": n}) for n in (1, 2)))
        with pytest.raises(MCPError) as raised:
            await client.call_tool("broken")
        return [*seen, raised.value.error]


def without_meta(seen):
    return [each.model_dump(exclude={"meta"}) if hasattr(each, "model_dump") else each for each in seen]


@pytest.fixture(scope="module", params=["auto", "legacy"])
def recorded(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("mcp") / "shop.recording.json"
    client = stdio_client(
        "record", "-o", path, "--", sys.executable, HERE / "sdk_server.py", mode=request.param
    )
    return path, asyncio.run(shop(client))


def test_tools_are_recorded_with_schemas_and_annotations(recorded):
    tools = relive.load_fixture(recorded[0]).tools
    assert [tools[name].writes for name in ("get_order", "refund", "label")] == [False, True, None]
    assert tools["get_order"].description == "Look an order up."
    assert tools["get_order"].parameters["required"] == ["order_id"]
    assert tools["refund"].metadata["mcp"]["annotations"] == {"destructiveHint": True}


def test_outputs_are_what_the_functions_returned(recorded):
    (turn,) = relive.load_fixture(recorded[0]).turns()
    before, refund, after, unknown, label, one, two, broken = turn.tool_calls
    assert (before.input, before.output) == ({"order_id": "1042"}, {"id": "1042", "status": "paid"})
    assert (refund.output, after.output["status"]) == ("refunded 40.0", "refunded")
    assert "no such order" in unknown.error
    assert [block["type"] for block in label.output] == ["text", "image"]
    assert [each.output for each in (one, two)] == [[each.input["number"], 0] for each in (one, two)]
    assert one.start_time < two.start_time < one.end_time
    assert broken.error == "the warehouse is down"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_client_cannot_tell_the_replay_from_the_server(recorded, mode, tmp_path):
    path, live = recorded
    replayed = asyncio.run(shop(stdio_client("replay", path, "--json", tmp_path / "v.json", mode=mode)))
    assert without_meta(replayed) == without_meta(live)
    assert json.loads((tmp_path / "v.json").read_text())["results"]["shop"]["status"] == "PASS"


def test_a_python_agent_replays_the_same_fixture(recorded):
    def agent(prompt, tools):
        assert tools["get_order"](order_id="1042", verbose=False)["status"] == "paid"
        return tools["refund"](order_id="1042", amount=40)

    reads = {name: {"writes": False} for name in ("label", "broken", "meet")}
    case = relive.ReplayCase.from_recording(
        relive.load_fixture(recorded[0]), effects="same", says=["refunded"], tools=reads
    )
    assert relive.ReplaySuite([case]).run(agent).passed == 1


def test_a_call_that_the_client_gave_up_is_not_captured(tmp_path):
    path = tmp_path / "hang.recording.json"

    async def give_up():
        async with stdio_client("record", "-o", path, sys.executable, HERE / "sdk_server.py") as client:
            with anyio.move_on_after(1):
                await client.call_tool("hang")

    asyncio.run(give_up())
    (call,) = relive.load_fixture(path).tool_calls()
    assert (call.name, call.captured) == ("hang", False)
