"""What the user says next."""
