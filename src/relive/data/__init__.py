"""Plain data. Nothing here imports another package of ours."""
