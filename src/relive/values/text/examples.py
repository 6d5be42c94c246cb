"""Made-up values that only show a format, as in "your order number (e.g. #W0000000)"."""

import re

# Both signs must be there: a model that invents a reference is also fond of 12345.
_EXAMPLE = re.compile(
    r"(?P<cue>\b(?:e\.g\.|for example|for instance|example|such as|like|format)[ ,:]{1,3}"
    r"[\"'`*\u2018\u201c]{0,2})"
    r"(?P<value>[#\w@.+-]{3,60}+)",
    re.IGNORECASE,
)
_MADE_UP = re.compile(r"\D*+(?:0*+1234?5?6?7?8?9?0?|(\d)\1{2,}+)(?:\D++|$)")
_EXAMPLE_ADDRESS = re.compile(r"[a-z._]++@(?:example\.(?:com|org|net)|domain\.com|email\.com)\.?")


def without_examples(text: str) -> str:
    return _EXAMPLE.sub(lambda found: found["cue"] if _is_made_up(found["value"]) else found[0], text)


def _is_made_up(value: str) -> bool:
    return bool(_MADE_UP.fullmatch(value) or _EXAMPLE_ADDRESS.fullmatch(value))
