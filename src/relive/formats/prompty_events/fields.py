"""Prompty's fields. Payloads are free-form, so a value of another type than expected counts as absent."""

from typing import Any

from relive.data.errors import FormatError

PARTS = ("events", "checkpoints", "trajectory", "files", "refs")
USAGE_NAMES = {"input": "promptTokens", "output": "completionTokens", "total": "totalTokens"}

OWN_KEY = "relive"
NO_TIME = "1970-01-01T00:00:00Z"
"""The schema demands a timestamp of every event, also where the source had none."""


def records(holder: dict[str, Any], key: str) -> list[dict[str, Any]]:
    found = holder.get(key)
    if found is None:
        return []
    if not isinstance(found, list) or not all(isinstance(record, dict) for record in found):
        raise FormatError(f"{key} is not a list of objects; mend the SessionTrace")
    return found


def table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
