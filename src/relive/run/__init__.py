"""Running cases: one attempt, repeats, workers and the report. The command line and pytest both use it."""
