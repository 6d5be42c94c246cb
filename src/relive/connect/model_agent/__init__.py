"""A model as the whole agent: it gets the recording's prompt and tools, and its calls go to the stubs."""
