"""Benchmarks on a real small model. They take many minutes, so `python -m benchmarks` leaves them out."""
