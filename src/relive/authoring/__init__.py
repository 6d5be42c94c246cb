"""Making and mending suites."""
