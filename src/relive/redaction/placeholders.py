"""The spelling of a masked value, shared by redaction and by matching."""

import re

PREFIX = "[REDACTED-"
PLACEHOLDER = re.compile(r"\[REDACTED-([a-z]+)-(\d{1,9})\]")


def placeholder(kind: str, number: int) -> str:
    return f"{PREFIX}{kind}-{number}]"
