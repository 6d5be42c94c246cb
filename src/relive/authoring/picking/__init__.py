"""Choosing the sessions that add most to a suite, and finding what a suite leaves untested."""
