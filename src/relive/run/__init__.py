"""Running cases: one attempt, repeats, workers and filing. The command line and pytest both use it."""
