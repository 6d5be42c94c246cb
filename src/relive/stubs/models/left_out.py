"""A conversation as the agent has it, when Relive answers some of its tools at the model."""

from collections.abc import Callable, Collection, Container
from difflib import SequenceMatcher

from relive.stubs.models.request_diff import RequestChange
from relive.stubs.models.requests import ComparedMessage
from relive.values.decoding import json_text
from relive.values.diff import ABSENT


def without_tools(
    messages: list[ComparedMessage], names: Collection[str], user_messages: Container[str | None]
) -> list[ComparedMessage]:
    """Without their calls and answers, or the words that a framework adds after an answer."""
    kept: list[ComparedMessage] = []
    waiting: list[tuple[object, bool]] = []
    follows_answer = False
    for message in messages:
        if calls := message.value.get("calls"):
            waiting = [(id, call["name"] in names) for id, call in zip(message.call_ids, calls, strict=True)]
            if any(is_left_out for _, is_left_out in waiting):
                stay = [call for call in calls if call["name"] not in names]
                ids = (id for id, is_left_out in waiting if not is_left_out)
                kept += [ComparedMessage.of("assistant", {"calls": stay}, ids)] if stay else []
                follows_answer = not stay
                continue
        elif message.role == "tool":
            if answered := next((each for each in waiting if each[0] == message.call_ids[0]), None):
                waiting.remove(answered)
                if answered[1]:
                    continue
        elif (
            follows_answer and message.role != "assistant" and message.value.get("text") not in user_messages
        ):
            continue
        kept.append(message)
        follows_answer = False
    return kept


def only_retells(change: RequestChange, is_retold: Callable[[str], bool]) -> bool:
    """Whether a message differs only by what a framework told of such calls, as to the next agent."""
    if not change.in_conversation:
        return False
    old, new = ([] if side is ABSENT else _lines(side) for side in (change.old, change.new))
    if change.old is ABSENT:
        # The agent was given the tool's answer as the model's reply.
        return change.new.role == "assistant" and not change.new.is_tool_traffic and is_retold("\n".join(new))
    edits = [
        each for each in SequenceMatcher(None, old, new, autojunk=False).get_opcodes() if each[0] != "equal"
    ]
    is_cut = (kind == "delete" and is_retold("\n".join(old[start:stop])) for kind, start, stop, _, _ in edits)
    return change.old.role == "user" and bool(edits) and all(is_cut)


def _lines(message: ComparedMessage) -> list[str]:
    return [line for each in message.value.values() for line in json_text(each).splitlines()]
