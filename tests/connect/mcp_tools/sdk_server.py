"""A server on the real SDK, with a tool for each kind of answer."""

import anyio
from mcp import MCPError
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("shop", instructions="Look before you refund.")
orders = {"1042": "paid"}
arrived = []


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def get_order(order_id: str, verbose: bool = False) -> dict[str, str]:
    """Look an order up."""
    if order_id not in orders:
        raise ToolError("no such order")
    return {"id": order_id, "status": orders[order_id]}


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def refund(order_id: str, amount: float) -> str:
    orders[order_id] = "refunded"
    return f"refunded {amount}"


@server.tool()
def label():
    return ["Your label:", Image(data=b"\x89PNG\x00\xff", format="png")]


@server.tool()
def broken() -> str:
    raise MCPError(-32050, "the warehouse is down", {"retry": 5})


@server.tool()
async def meet(number: int) -> list[int]:
    """Answers only once two calls are in flight."""
    arrived.append(number)
    while len(arrived) < 2:
        await anyio.sleep(0.01)
    return [number, 0]


@server.tool()
async def hang() -> str:
    await anyio.sleep_forever()


server.run()
