"""A conversation, written down: as chat messages, as a session, and beside its recording."""
