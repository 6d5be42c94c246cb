"""The HTTP API. Each module lists its routes in `ROUTES`."""
