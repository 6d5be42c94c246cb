"""Standing between another process and its model's provider, for a replay or for `relive record`."""
