"""Lossless values: copying, JSON, equality and display."""
