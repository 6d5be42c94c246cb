"""One chat message type, and a codec for each provider's shape."""
