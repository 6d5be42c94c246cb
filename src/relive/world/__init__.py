"""The recorded world that answers tool calls in a replay."""
