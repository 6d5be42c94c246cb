"""What a case is, and where cases are kept: folders and scenario sets."""
