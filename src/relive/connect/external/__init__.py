"""Agents in any language, behind a URL or a command."""
