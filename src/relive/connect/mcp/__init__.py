"""Recording and replaying an MCP server's tools. It speaks the protocol itself, so it needs no extra."""
