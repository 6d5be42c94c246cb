"""Chat logs. Each program's module rewrites its conversations as the plain log that `chat_log` reads."""
