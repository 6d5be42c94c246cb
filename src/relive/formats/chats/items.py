"""The items of a plain chat log, for the readers that make one."""

from typing import Any

from relive.data.recording import APPROVAL_KEY, APPROVED, REJECTED
from relive.messages.apis.api import summed_usage
from relive.values.decoding import items

Item = dict[str, Any]

UNKNOWN_LINES = "its lines are events in no known format, with no message; export the sessions again"
MODEL_CALL_KEY = "relive.model_call"
"""On an assistant's message: the `model` and `usage` of the call that made it."""


def objects(value: Any) -> list[Item]:
    return [each for each in items(value) if type(each) is dict]


def decision(call_id: Any, approved: bool, reason: Any = None) -> Item:
    """What a person decided about a paused call. The tool's answer, if there is one, follows apart."""
    word = APPROVED if approved else REJECTED
    return {"role": "tool", "tool_call_id": call_id, APPROVAL_KEY: word, "reason": reason}


def context(content: Any) -> Item:
    """What a program put before the model in the user's name. It starts no turn."""
    return {"role": "system", "content": content}


def model_call(model: Any, read: list[Any], written: list[Any]) -> Item:
    """`read` and `written` are token counts, in as many parts as the provider reports."""
    return {MODEL_CALL_KEY: {"model": model, "usage": summed_usage(read, written)}}


def without(fields: Item, *keys: str) -> Item:
    return {key: value for key, value in fields.items() if key not in keys and value is not None}
