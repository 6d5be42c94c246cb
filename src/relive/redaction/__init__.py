"""Masking secrets and personal data, and matching real values to their placeholders."""
