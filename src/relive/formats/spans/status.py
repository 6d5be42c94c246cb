"""Reading a span's level, and how it failed."""

import re
from typing import Any

from relive.data.recording import LEVELS, Observation, Raised
from relive.formats.spans import dialects
from relive.formats.spans.pauses import PAUSING_ERRORS
from relive.formats.spans.raw import Attributes, RawSpan
from relive.values.decoding import from_literal, label

UNEXPLAINED = "failed with no message"

_TRACEBACK = "Traceback (most recent call last)"
_REPR = re.compile(r"(\w+)\((.*)\)", re.DOTALL)


def read_status(observation: Observation, attributes: Attributes, raw: RawSpan) -> None:
    level = str(attributes.take(dialects.LEVEL)).strip().upper()
    message = label(attributes.take(dialects.STATUS_MESSAGE)) or raw.error
    kind = label(attributes.left.get(dialects.ERROR_TYPE))
    is_failed = raw.error is not None or level == "ERROR" or kind is not None
    if is_failed or attributes.take(dialects.TOOL_FAILED) in (True, "error"):
        observation.level = "ERROR"
        observation.error, observation.raised = _failure(message, dict(raw.events).get("exception", {}), kind)
        return
    observation.level = level if level in LEVELS else "DEFAULT"
    if message:
        observation.metadata["statusMessage"] = message


def _failure(
    message: str | None, thrown: dict[str, Any], error_type: str | None
) -> tuple[str, Raised | None]:
    kind, text = label(thrown.get("exception.type")), label(thrown.get("exception.message"))
    # LangChain reports an exception's repr and then its traceback, which the agent never saw.
    head, traceback, _ = (message or text or "").partition(_TRACEBACK)
    # Another language's class is not the Python class of the same name.
    is_python = traceback or _TRACEBACK in str(thrown.get("exception.stacktrace"))
    if is_python and kind and text and _TRACEBACK not in text:
        return text, Raised(kind)
    if traceback and (found := _REPR.fullmatch(head.strip())):
        match from_literal(f"[{found[2]}]"):
            case [str(said)] if said:
                return said, Raised(found[1])
    # A pause is told by its class, which a status message would hide.
    if kind and kind.rpartition(".")[2] in PAUSING_ERRORS:
        return kind, None
    return message or ": ".join(filter(None, (kind, text))) or error_type or UNEXPLAINED, None
