"""Answers that report an error in place of raising one."""

import json
import re
from typing import Any

from relive.data.recording import Observation
from relive.values.decoding import from_payload
from relive.values.tagged import to_json

ERROR_TEXT = r"(?i)^\s*error\b"
ERROR_FIELD = r'"error":\s*(?!\s|null|false|0\b|""|\{\}|\[\])'
NOT_SUCCESS = r'"success":\s*false'
NOT_OK = r'"ok":\s*false'
ERROR_STATUS = r'(?i)"status":\s*"error"'
FAILED_STATUS = r'(?i)"status":\s*"fail(ed|ure)?"'
IS_ERROR = r'"is(E|_e)rror":\s*true'
ERROR_PATTERNS = (ERROR_TEXT, ERROR_FIELD, NOT_SUCCESS, NOT_OK, ERROR_STATUS, FAILED_STATUS, IS_ERROR)
"""What `looks_failed` looks for, each as a value for `error_when`."""


def answer_text(answer: Any) -> str:
    """What `error_when` is tried against: text as it is, and any other answer as JSON."""
    if isinstance(answer, str):
        return answer
    try:
        return json.dumps(answer, ensure_ascii=False)
    except (TypeError, ValueError):
        return json.dumps(to_json(answer), ensure_ascii=False)


def matches_error(pattern: str, answer: Any) -> bool:
    """Whether `error_when` holds. JSON is tried with and without a space after each colon and comma."""
    if re.search(pattern, answer_text(answer)):
        return True
    if isinstance(answer, str):
        return False
    compact = json.dumps(json.loads(answer_text(answer)), ensure_ascii=False, separators=(",", ":"))
    return re.search(pattern, compact) is not None


def failure_pattern(answer: Any) -> str | None:
    """The one of `ERROR_PATTERNS` by which an answer reports an error. Only its own top fields count."""
    answer = from_payload(answer)
    if isinstance(answer, str):
        return ERROR_TEXT if re.match(ERROR_TEXT, answer) else None
    if not isinstance(answer, dict):
        return None
    if answer.get("error"):
        return ERROR_FIELD
    if answer.get("success") is False:
        return NOT_SUCCESS
    if answer.get("ok") is False:
        return NOT_OK
    if answer.get("isError") is True or answer.get("is_error") is True:
        return IS_ERROR
    status = answer.get("status")
    if isinstance(status, str) and status.lower() in ("fail", "failed", "failure"):
        return FAILED_STATUS
    return ERROR_STATUS if isinstance(status, str) and status.lower() == "error" else None


def looks_failed(answer: Any) -> bool:
    """Whether an answer reports an error, as text or as data."""
    return failure_pattern(answer) is not None


def has_failed(observation: Observation) -> bool:
    """Whether a recorded call raised, or answered with an error."""
    return observation.error is not None or looks_failed(observation.output)
