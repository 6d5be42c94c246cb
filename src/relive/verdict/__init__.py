"""From findings to a status, with the alignment and wording that explain it."""
