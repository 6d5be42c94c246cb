"""Plain data shared by files, the client, the server and the pages."""
