"""What several attempts at a case come to."""
