"""An agent that keeps its history in a global would start each replay in the middle of another."""

from collections import deque
from collections.abc import Iterable, Iterator

from relive.capture.leases import running_replays
from relive.data.findings import Finding
from relive.data.history import Message
from relive.data.recording import GENERATION, RecordingData
from relive.messages.asked.calls import messages_of, outer_steps
from relive.messages.message import ChatMessage

_Exchange = tuple[str, str]
"""A user's message, and a reply to it."""

# Of all the replays in this process.
_latest: deque[_Exchange] = deque(maxlen=256)


def remember(messages: list[Message], reply: Message) -> None:
    asked = next((each for each in reversed(messages) if each.get("role") == "user"), reply)
    _latest.extend(_exchanges([asked, reply]))


def carried_over(first_request: list[Message], recording: RecordingData) -> Finding | None:
    known = set(_exchanges(first_request)).intersection(list(_latest))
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
    if not is_mixed and known <= set(_exchanges(as_recorded)):
        return None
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
