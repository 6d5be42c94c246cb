"""`relive record`: from the model traffic of any program to a fixture for each conversation."""
