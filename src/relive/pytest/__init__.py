"""Replaying a suite under pytest. This package loads in every pytest run, so it imports almost nothing."""

from collections.abc import Callable
from os import PathLike
from typing import Any

__all__ = ["replay_cases"]


def replay_cases(source: str | PathLike[str], **connection: Any) -> Callable[[Callable[..., Any]], Any]:
    """One test for each case of a suite, passed as `case`. Decorated tools are stubbed inside the test."""
    from relive.pytest.cases import parametrised

    return lambda test: parametrised(test, source, connection)
