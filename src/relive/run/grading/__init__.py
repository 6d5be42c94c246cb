"""Judges, scorers and assertions: the code that grades a finished conversation."""
