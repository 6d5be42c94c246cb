"""Everything that the server keeps, on SQLite or PostgreSQL."""
