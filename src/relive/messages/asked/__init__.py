"""The tool calls that a model asked for, and what became of each."""
