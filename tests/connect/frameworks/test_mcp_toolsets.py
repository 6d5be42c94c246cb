"""The MCP clients of Pydantic AI and LangChain, which are built on FastMCP."""

import fastmcp
import pytest
from mcp.types import ToolAnnotations

import relive
from relive.data.text import text_of
from tests.connect.frameworks.kits import CreateAgent, PydanticAI, wait
from tests.connect.frameworks.shop import GET, REFUND, ask, clerk, either_model, record, replay


async def with_pydantic_ai(server, prompt):
    from pydantic_ai.mcp import MCPToolset

    kit = PydanticAI()
    return await kit.run(relive.attach(kit.build([], toolsets=[MCPToolset(server)])), prompt)


async def with_langchain(server, prompt):
    from langchain.mcp import MCPAdapter

    kit = CreateAgent()
    async with MCPAdapter(server) as adapter:
        return await kit.run(relive.attach(kit.build(await adapter.list_tools())), prompt)


@either_model
@pytest.mark.filterwarnings("ignore:`langchain.mcp` is in beta")
@pytest.mark.parametrize("agent", [with_pydantic_ai, with_langchain])
def test_a_servers_tools_are_declared_recorded_and_stubbed(agent, shop, model, mode):
    server = fastmcp.FastMCP("shop")
    server.tool(shop.get_order, annotations=ToolAnnotations(read_only_hint=True))
    server.tool(shop.refund.__wrapped__, annotations=ToolAnnotations(destructive_hint=True))
    model.script = lambda sent: clerk([{**each, "content": text_of(each)} for each in sent])

    def run(prompt):
        return wait(agent(server, prompt))

    recording = record(run, ask(GET, ("get_order", {"order_id": "0"}), REFUND))
    check = replay(recording, run, model=mode)

    assert {name: tool.writes for name, tool in recording.tools.items()} == {
        "get_order": False,
        "refund": True,
    }
    assert [call.level for call in recording.tool_calls()] == ["DEFAULT", "ERROR", "DEFAULT"]
    assert (check.status, len(shop.ran)) == ("PASS", 3), check.explain()
