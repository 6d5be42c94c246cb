"""One file for each rule that a replay is held to."""
