"""Reading each text once."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

Result = TypeVar("Result")

_MOST_CHARACTERS = 2_000_000
_COST_OF_AN_ENTRY = 50


def cached_by_text(read: Callable[[str], Result]) -> Callable[[str], Result]:
    """`lru_cache` counts entries, and one tool answer can be megabytes long. This counts characters."""
    results: dict[str, Result] = {}
    size = 0

    @wraps(read)
    def cached(text: str) -> Result:
        nonlocal size
        if (result := results.get(text)) is None:
            result = read(text)
            if size > _MOST_CHARACTERS:
                results.clear()
                size = 0
            results[text] = result
            size += len(text) + _COST_OF_AN_ENTRY
        return result

    return cached
