"""Mending a suite after a change: `relive update` and `relive accept`."""
