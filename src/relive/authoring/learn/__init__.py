"""What `pin` learns from sessions. Each learner sees one session at a time, in bounded memory."""
