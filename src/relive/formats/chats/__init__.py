"""Other programs' conversations. Each module rewrites one kind as the plain log that `formats.chat` reads."""
