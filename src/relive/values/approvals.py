"""What a person decided about a paused call, in the words that frameworks resume a run with."""

from typing import Any

from relive.data.recording import APPROVED, REJECTED

_WORDS = {
    **dict.fromkeys(("true", "y", "yes", "accept", "approve", "approved", "continue", "edit"), APPROVED),
    **dict.fromkeys(("false", "n", "no", "reject", "rejected", "deny", "denied", "cancel"), REJECTED),
    **dict.fromkeys(("decline", "declined", "ignore", "respond", "response"), REJECTED),
}
_DECISION_KEYS = ("decisions", "decision", "type", "action", "approved", "approve", "confirmed")


def is_approval(answer: Any) -> bool | None:
    """None for an answer that is neither yes nor no."""
    decisions = approvals_in(answer)
    return APPROVED in decisions if len(decisions) == 1 else None


def approvals_in(value: Any) -> set[str]:
    """What a resumption's value plainly decides. It may hold a decision for each of several calls."""
    if type(value) is dict:
        named = [value[key] for key in _DECISION_KEYS if key in value]
        # With several pauses at once, each answer stands under its pause's id.
        value = named[:1] or [item for key, item in value.items() if len(str(key)) >= 32]
    if type(value) is list:
        return set().union(*map(approvals_in, value))
    word = str(value).strip(" .!").lower() if type(value) in (bool, str) else ""
    return {_WORDS[word]} if word in _WORDS else set()
