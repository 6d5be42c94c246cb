"""Answering tool calls from recordings."""
