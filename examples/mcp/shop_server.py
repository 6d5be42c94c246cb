"""An ordinary MCP server. It knows nothing of Relive."""

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("shop")
orders = {"1042": {"status": "paid", "total": 40}}


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def get_order(order_id: str) -> dict[str, str | int]:
    """Look an order up."""
    return orders[order_id]


@server.tool(annotations=ToolAnnotations(read_only_hint=False))
def refund(order_id: str, amount: int) -> str:
    """Pay an order's money back."""
    orders[order_id]["status"] = "refunded"
    return f"Refunded {amount} for order {order_id}."


if __name__ == "__main__":
    server.run()
