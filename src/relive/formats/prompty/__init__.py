"""Prompty's `SessionTrace`, and the JSON Lines journal of its turn runner."""
