"""The calls that a turn's model asked for, with the answers that it was given."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from msgspec import Struct

from relive.data.history import History, Message
from relive.data.recording import GENERATION, Observation
from relive.data.text import text_of
from relive.messages.asked.roles import is_output_tool
from relive.messages.content import has_attachment
from relive.messages.message import calls_in
from relive.values.decoding import structured

# Google's ADK tells an agent in the user's role what other agents did.
_RELAYED = "For context:"
_AGENT_DID = re.compile(r"\[[\w-]+\] (said|thought|called tool|`)")


class Request(Struct, eq=False):
    id: str | None
    name: str
    arguments: Any
    generation: Observation
    answer: Message | None = None
    paired: Observation | None = None
    in_history: bool = False
    """It was made before the model call in whose messages it was seen."""

    @property
    def key(self) -> str:
        return self.id or self.name.rpartition(".")[2]

    @property
    def is_reply(self) -> bool:
        """Frameworks ask for structured output by offering a tool that nothing runs."""
        asker = self.generation
        # An agent's own transcript may end on the framework's word that it took the reply.
        is_last = asker.type != GENERATION and last_message(asker) is self.answer
        return is_output_tool(self.name, asker.request, was_run=self.answer is not None and not is_last)


def newest_first(generation: Observation) -> Iterator[Message]:
    """A model call's messages from the last, without relayed ones. Empty where its input is no chat."""
    sent = generation.stored_input
    messages: Iterator[Any] = reversed(sent if isinstance(sent, History | list) else [])
    return without_relayed(takewhile(_is_message, messages))


def last_message(generation: Observation) -> Message:
    return next(newest_first(generation), {})


def last_said(backwards: Iterable[Message]) -> str | None:
    """The user's last words."""
    return next(filter(None, (text_of(each) for each in backwards if each["role"] == "user")), None)


def _is_message(value: Any) -> bool:
    return type(value) is dict and type(value.get("role")) is str and "content" in value


def without_relayed(backwards: Iterable[Message]) -> Iterator[Message]:
    """Leave out what only travels in the user's role, such as a tool's image right after its answer."""
    held: list[Message] = []
    for message in backwards:
        if message["role"] == "user" and has_attachment(message["content"]):
            held.append(message)
            continue
        if message["role"] != "tool":
            yield from held
        held = []
        if message["role"] != "user" or not _is_from_another_agent(message):
            yield message
    yield from held


def _is_from_another_agent(message: Message) -> bool:
    content = message["content"]
    text = content if type(content) is str else text_of(content) or ""
    return text.startswith(_RELAYED) and bool(_AGENT_DID.search(text))


def requests_in(message: Any, generation: Observation) -> list[Request]:
    is_reply = type(message) is dict and message.get("role") == "assistant"
    calls = calls_in(message) if is_reply else ()
    return [
        Request(call.id, call.qualified_name, decoded_arguments(call.arguments), generation) for call in calls
    ]


def requests_of(generations: list[Observation]) -> list[Request]:
    requests: list[Request] = []
    waiting: dict[str, deque[Request]] = defaultdict(deque)

    def note(asked: list[Request]) -> None:
        for request in asked:
            if request.id:
                waiting.pop(request.id, None)  # An id that is used again belongs to the newer call.
        for request in asked:
            waiting[request.key].append(request)
        requests.extend(asked)

    for generation in generations:
        messages = newest_first(generation)
        first = generation is generations[0]
        for message in _since_user(messages) if first else _since_waiting(messages, waiting):
            if message["role"] == "tool":
                _give_answer(message, waiting)
            elif first:
                note(earlier := requests_in(message, generation))
                for request in earlier:
                    request.in_history = True
        note(requests_in(generation.output, generation))
    return requests


def decoded_arguments(arguments: Any) -> Any:
    """A model may write arguments that nest too deep, and its span is stored by then."""
    try:
        return {} if arguments == "" else structured(arguments)
    except (ValueError, RecursionError):
        return None


def _since_user(messages: Iterator[Message]) -> list[Message]:
    return [*takewhile(lambda message: message["role"] != "user", messages)][::-1]


def _since_waiting(messages: Iterator[Message], waiting: dict[str, deque[Request]]) -> list[Message]:
    """The end of a history, back to the calls that still wait. Older answers may bear the same ids."""
    unseen = {key: len(queue) for key, queue in waiting.items()}
    news = []
    for message in messages:
        if not unseen:
            break
        if message["role"] == "assistant":
            keys = [call.id or call.name.rpartition(".")[2] for call in calls_in(message)]
            if not any(key in unseen for key in keys):
                break
            for key in keys:
                if (count := unseen.pop(key, 0)) > 1:
                    unseen[key] = count - 1
        news.append(message)
    return news[::-1]


def _give_answer(message: Message, waiting: dict[str, deque[Request]]) -> None:
    match message["content"]:
        case [{"type": "tool_approval_response"}, *_]:
            return  # A person's decision. The answer follows it.
    marks = [mark for mark in (message.get("tool_call_id"), message.get("name")) if type(mark) is str]
    key = next((it for mark in marks for it in (mark, mark.rpartition(".")[2]) if it in waiting), None)
    if not marks and len(waiting) == 1:
        key = next(iter(waiting))
    if key is not None:
        waiting[key].popleft().answer = message
        if not waiting[key]:
            del waiting[key]
