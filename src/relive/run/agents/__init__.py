"""Finding and calling the agent, in this process or outside it."""
