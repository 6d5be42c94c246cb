"""The HTTP client of a Relive or Gateway server."""
