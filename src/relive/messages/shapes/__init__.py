"""How each provider or framework spells the parts of a message."""
