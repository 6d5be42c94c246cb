"""The shop agent that `relive demo` records and replays."""
