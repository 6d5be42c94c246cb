"""Calls that pause for a person's decision, in a recording and in a replay."""
