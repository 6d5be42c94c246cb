"""Lossless values: copying, JSON, matching and redaction."""
