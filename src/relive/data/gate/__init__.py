"""Whether a noisy agent got worse: what a baseline holds, the noise that it shows, and the decision."""
