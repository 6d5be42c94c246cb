"""SQL and command lines: whether one only reads, and the form in which two are compared."""
