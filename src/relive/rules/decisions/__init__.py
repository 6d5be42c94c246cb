"""`decisions`: what an agent decides without a write."""
