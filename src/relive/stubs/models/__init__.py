"""Answering model calls from recordings."""
