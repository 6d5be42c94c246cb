"""Running cases in other processes."""
