"""What every finder of secrets gives, and how it gets its patterns."""

import re
from functools import cache
from typing import NamedTuple


class Span(NamedTuple):
    """Where a value stands in a text. `quote` goes around the placeholder of a bare number."""

    start: int
    end: int
    value: str
    kind: str = "secret"
    quote: str = ""


compiled = cache(re.compile)
