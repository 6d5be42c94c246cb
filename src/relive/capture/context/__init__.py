"""What a tool reads and changes besides its arguments: its framework's context, and a method's `self`."""
