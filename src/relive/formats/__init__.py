"""Reading and writing sessions, one module for each format."""
