"""The pages of `relive serve`."""
