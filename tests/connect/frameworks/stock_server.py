"""An MCP server that counts its calls in the file that it is given."""

import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("stock")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def get_stock(item: str) -> str:
    with Path(sys.argv[1]).open("a") as log:
        log.write("call\n")
    return f"3 of {item}"


server.run()
