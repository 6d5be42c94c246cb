"""Whether two runs tested the same thing."""
