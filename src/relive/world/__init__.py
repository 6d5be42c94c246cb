"""What answers the agent in a replay: its tools, its model and its user."""
