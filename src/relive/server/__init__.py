"""The server: `api` and `web` over `store`. It needs the `server` extra."""
