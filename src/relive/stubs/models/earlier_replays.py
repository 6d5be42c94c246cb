"""An agent that keeps its history in a global would start each replay in the middle of another."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

from relive.capture.leases import running_replays
from relive.data.findings import Finding
from relive.data.history import Message
from relive.data.recording import GENERATION, RecordingData
from relive.messages.apis.api import Body
from relive.messages.asked.calls import messages_of, outer_steps
from relive.messages.message import ChatMessage
from relive.stubs.models.requests import conversation_id, previous_reply_id
from relive.values.decoding import label

_Exchange = tuple[str, str]
"""A user's message, and a reply to it."""

# Of all the replays in this process.
_latest: deque[_Exchange] = deque(maxlen=256)
_latest_ids: deque[str] = deque(maxlen=4096)
# Room for a label such as "Assistant:" in a history that is written into a prompt.
_BETWEEN = r"(?s:.{0,40})"


class HeldConversations:
    """The ids under which the provider holds one replay's conversations."""

    def __init__(self) -> None:
        self._own: set[str] = set()

    def remember(self, response: Body) -> None:
        self._add(label(response.get("id")))

    def carried_over(self, request: Body, model: str) -> Finding | None:
        # The recorded model reaches no conversation, and gives each replay the same ids.
        conversation = None if model == "recorded" else conversation_id(request)
        held = label(previous_reply_id(request)) or conversation
        if held and held not in self._own and held in _latest_ids.copy():
            return _finding()
        self._add(conversation)
        return None

    def _add(self, id: str | None) -> None:
        if id and id not in self._own:
            self._own.add(id)
            _latest_ids.append(id)


def remember(messages: list[Message], reply: Message) -> None:
    asked = next((each for each in reversed(messages) if each.get("role") == "user"), reply)
    _latest.extend(_exchanges([asked, reply]))


def carried_over(first_request: list[Message], recording: RecordingData) -> Finding | None:
    known = _held_in(first_request, set(_latest.copy()))
    running = [each.recording for each in running_replays()]
    if not known and len(running) < 2:
        return None
    recorded = [each for each in outer_steps(recording.traces) if each.observation.type == GENERATION]
    if not recorded:
        return None
    as_recorded = messages_of(recorded[0].observation)
    # A replay beside this one may have added its message, and have no reply yet.
    prompts = {each.traces[0].user_message() or "" for each in running if each.traces} - {""}
    is_mixed = len(running) > 1 and _count(prompts, first_request) > max(_count(prompts, as_recorded), 1)
    if not is_mixed and known == _held_in(as_recorded, known):
        return None
    return _finding()


def _held_in(messages: list[Message], exchanges: set[_Exchange]) -> set[_Exchange]:
    """As messages of their own, or written into another."""
    text = "\n".join(ChatMessage.of(each).text for each in messages)
    return exchanges.intersection(_exchanges(messages)) | {
        (asked, reply)
        for asked, reply in exchanges
        if reply in text and asked in text and re.search(re.escape(asked) + _BETWEEN + re.escape(reply), text)
    }


def _finding() -> Finding:
    message = "the agent sent its model the conversation of an earlier replay"
    fix = "give the agent's function the parameter history, and clear the agent's memory when that is empty"
    return Finding("drift", "carried_over", message, 1, fix=fix)


def _count(prompts: set[str], messages: list[Message]) -> int:
    texts = (ChatMessage.of(each).text for each in messages if each.get("role") == "user")
    return sum(any(prompt in text for prompt in prompts) for text in texts)


def _exchanges(messages: Iterable[Message]) -> Iterator[_Exchange]:
    asked = ""
    for message in map(ChatMessage.of, messages):
        if message.role == "user":
            asked = message.text
        elif message.role == "assistant" and asked and message.text:
            yield asked, message.text
