"""`relive check`: whether a suite's contracts would notice anything."""
