"""Cases, suite folders and the runner."""
