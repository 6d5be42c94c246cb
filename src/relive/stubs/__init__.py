"""What answers the agent in a replay: tools, the model, sandboxes and the clock."""
