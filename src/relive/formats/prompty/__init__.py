"""Prompty's `SessionTrace`, and the JSON Lines journal of its turn runner."""

from relive.formats.prompty.session import from_prompty, recognises, to_prompty

__all__ = ["from_prompty", "recognises", "to_prompty"]
