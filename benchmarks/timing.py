"""Shared by the timed benchmarks, here and in peers' environments."""

import time
from itertools import count, islice

from benchmarks import trials


def best_seconds(work, budget=1.0, least=3):
    """The best of several rounds, since noise only ever adds time."""
    times, deadline = [], time.perf_counter() + budget
    while len(times) < least or time.perf_counter() < deadline:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def lookups(data, size):
    """`size` different calls: the conversations' real reads, each with a number added."""
    real = [
        call
        for trial in trials.read_trials(data)
        for call in trials.calls_of(trial)
        if call[0].startswith(trials.READS)
    ]
    numbered = ((real[number % len(real)], number) for number in count())
    return [
        (name, {**arguments, "n": number}, answer)
        for (name, arguments, answer), number in islice(numbered, size)
    ]
