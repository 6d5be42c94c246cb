"""Real tools on disposable data, in place of recorded answers."""
