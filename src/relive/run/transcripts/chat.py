"""A conversation with its tool calls and answers, as chat messages that a provider accepts."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any

from relive.data.history import Message
from relive.data.recording import FETCHED_KEY, Observation, Turn
from relive.messages.message import ChatMessage, ToolCall, calls_in, reply_text
from relive.suites.start import prompt_of, turn_messages
from relive.values.decoding import json_text

# What OpenAI and Anthropic both allow in a tool's name and in a call's id.
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST_ID = 40


class Transcript:
    """Every call has an id of its own, and is followed by its answer as text."""

    def __init__(self, recorded: Iterable[Turn] = ()) -> None:
        self.messages: list[Message] = []
        self._ids: set[str] = set()
        for turn in recorded:
            tools = {call.id for call in turn.tool_calls}
            calls = [
                call
                for call in turn.tool_calls
                if call.parent_id not in tools and not call.metadata.get(FETCHED_KEY)
            ]
            self.add(prompt_of(turn), calls, turn.generations, turn.output)

    def add(self, prompt: Any, calls: list[Observation], generations: list[Observation], reply: Any) -> None:
        """One turn. Calls that one model reply asked for stay together, with its words and ids."""
        asked, *answered = turn_messages(prompt, reply)
        if not isinstance(prompt, str | list):
            asked["content"] = json_text(prompt)
        self.messages.append(asked)
        requests = _requests(generations)
        asking, last_generation = ChatMessage("assistant"), None
        answers: list[ChatMessage] = []
        for call in calls:
            generation, request = _take(requests[call.name], call)
            if generation is None or generation is not last_generation:
                self._close(asking, answers)
                text = reply_text(generation.output) if generation else None
                asking, answers, last_generation = ChatMessage("assistant", text or None), [], generation
            id = self._unused_id((request and request.id) or call.call_id)
            arguments = request.arguments if request and request.input is not None else call.input or {}
            asking.tool_calls.append(ToolCall.new(id, _UNSAFE.sub("_", call.name), arguments))
            answer = call.error if call.output is None and call.error else call.output
            answers.append(ChatMessage("tool", json_text(answer), tool_call_id=id))
        self._close(asking, answers)
        self.messages += answered

    def _close(self, asking: ChatMessage, answers: list[ChatMessage]) -> None:
        if answers:
            self.messages += [each.stored() for each in (asking, *answers)]

    def _unused_id(self, id: str | None) -> str:
        number = len(self._ids)
        while not id or id in self._ids or len(id) > _LONGEST_ID or _UNSAFE.search(id):
            number += 1
            id = f"call_{number}"
        self._ids.add(id)
        return id


_Requests = deque[tuple[Observation, ToolCall]]


def _requests(generations: list[Observation]) -> dict[str, _Requests]:
    requests: dict[str, _Requests] = defaultdict(deque)
    for generation in generations:
        for request in calls_in(generation.output):
            requests[request.qualified_name].append((generation, request))
    return requests


def _take(requests: _Requests, call: Observation) -> tuple[Observation | None, ToolCall | None]:
    """The model's request for a call. Parallel calls may run in any order, and may gain defaults."""
    for place, (generation, request) in enumerate(requests):
        given = request.input or {}
        if all(key in (call.input or {}) and call.input[key] == value for key, value in given.items()):
            del requests[place]
            return generation, request
    return None, None
