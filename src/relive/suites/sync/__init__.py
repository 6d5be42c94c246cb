"""Keeping a suite folder and a scenario set in step, when people change both."""
