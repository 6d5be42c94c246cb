"""What a text states: its facts, and whether two wordings say the same."""
