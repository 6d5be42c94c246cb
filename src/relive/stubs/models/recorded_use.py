"""What the recorded agent did with a tool's answer. It cannot do so with one that it never gets."""

import operator
import re
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any, Literal

from relive.data.history import Message
from relive.data.recording import GENERATION, TOOL, RecordingData
from relive.messages.asked.calls import AskedCall, Step, asked_calls, messages_of, outer_steps
from relive.messages.asked.offers import offered_tools
from relive.messages.asked.recording import is_the_reply
from relive.messages.asked.roles import system_prompt, words_in
from relive.messages.message import ChatMessage, calls_in
from relive.stubs.models.requests import is_held

Form = Literal["calls", "words"]
_Reader = tuple[frozenset[str], frozenset[str]]
"""An agent or a step of one: the names of its tools, and the words of its instructions."""

# An answer with fewer letters, such as "ok", may be in a text by chance.
_TELLING_LENGTH = 8


class RecordedUse:
    def __init__(self, recordings: Iterable[RecordingData]) -> None:
        self._recordings = recordings
        self._forms: dict[tuple[str, _Reader], Form | None] = {}

    @cached_property
    def _steps(self) -> list[tuple[RecordingData, list[Step]]]:
        return [(each, outer_steps(each.traces)) for each in self._recordings]

    @cached_property
    def _calls(self) -> dict[str, list[tuple[AskedCall, RecordingData]]]:
        calls: dict[str, list[tuple[AskedCall, RecordingData]]] = {}
        for recording, steps in self._steps:
            for asked in asked_calls(steps):
                calls.setdefault(asked.name, []).append((asked, recording))
        return calls

    def ends_turn(self, name: str) -> bool:
        """Whether the agent replies with this tool's answer, and does not go back to its model."""
        calls = self._calls.get(name, [])
        if any(asked.was_answered_in_turn or _is_held(asked) for asked, _ in calls):
            return False
        return any(is_the_reply(*each) for each in calls)

    def opens_tools(self, name: str) -> bool:
        """Whether it led to the use of a tool that the model had not been offered."""
        for asked, _ in self._calls.get(name, ()):
            if asked.shown_to and asked.was_answered_in_turn:
                before, after = (offered_tools(each.setup.request) for each in (asked.asker, asked.shown_to))
                if before and any(each in self._calls for each in after.keys() - before.keys()):
                    return True
        return False

    def starts_a_stage(self, name: str) -> bool:
        """Whether its answer went to a model with other instructions and other tools."""
        for asked, _ in self._calls.get(name, ()):
            if asked.shown_to and asked.was_answered_in_turn:
                steps = (asked.asker.setup, asked.shown_to.setup)
                before, after = (_reader(messages_of(each), each.request) for each in steps)
                if all(map(operator.ne, before, after)):
                    return True
        return False

    def hides_an_agent(self, name: str) -> bool:
        """Whether a model inside this tool had tools called."""
        return name in self._with_agents

    @cached_property
    def _with_agents(self) -> set[str]:
        found = set()
        for turn in (turn for recording in self._recordings for turn in recording.traces):
            tools = {each.id: each.name for each in turn.observations if each.type == TOOL}
            inner = {(each.parent_id, each.name) for each in turn.observations if each.type == TOOL}
            for step in (each for each in turn.generations if each.parent_id in tools):
                if any((step.parent_id, call.qualified_name) in inner for call in calls_in(step.output)):
                    found.add(tools[step.parent_id or ""])
        return found

    def shown_as(self, name: str, messages: list[Message], request: dict[str, Any]) -> Form | None:
        """How this tool's answers got into the recorded requests that are most like this one."""
        own = _reader(messages, request)
        reader = max(self._readers, key=lambda each: list(map(_likeness, each, own)), default=own)
        if (name, reader) not in self._forms:
            pairs = (
                (asked, ChatMessage.of(message))
                for step, home in self._readers.get(reader, ())
                for asked, recording in self._calls.get(name, ())
                if recording is home and asked.asker.place < step.place
                for message in messages_of(step.observation)
            )
            self._forms[name, reader] = next(filter(None, (_form(*each) for each in pairs)), None)
        return self._forms[name, reader]

    def is_retold(self, text: str, names: Collection[str]) -> bool:
        """Whether a text tells of a recorded call of one of these tools, or of its answer."""
        words = words_in(text)
        return any(
            _has_answer(words, asked) or words >= {asked.call.name, *words_in(asked.arguments)}
            for name in names
            for asked, _ in self._calls.get(name, ())
        )

    @cached_property
    def _readers(self) -> dict[_Reader, list[tuple[Step, RecordingData]]]:
        readers: dict[_Reader, list[tuple[Step, RecordingData]]] = {}
        for recording, steps in self._steps:
            for step in (each for each in steps if each.observation.type == GENERATION):
                reader = _reader(messages_of(step.setup), step.setup.request)
                readers.setdefault(reader, []).append((step, recording))
        return readers


def _reader(messages: list[Message], request: dict[str, Any] | None) -> _Reader:
    return frozenset(offered_tools(request)), frozenset(re.findall(r"[^\W\d]+", system_prompt(messages)))


def _likeness(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / len(one | other) if one or other else 1


def _form(asked: AskedCall, message: ChatMessage) -> Form | None:
    if message.role == "tool":
        return "calls" if message.content == asked.shown else None
    return "words" if message.role == "user" and _has_answer(words_in(message.text), asked) else None


def _has_answer(words: set[str], asked: AskedCall) -> bool:
    answer = words_in(asked.stub.observation.output if asked.shown is None and asked.stub else asked.shown)
    is_telling = (
        sum(map(len, answer - words_in(asked.arguments))) >= _TELLING_LENGTH or asked.call.name in words
    )
    return bool(answer) and is_telling and words >= answer


def _is_held(asked: AskedCall) -> bool:
    """The provider keeps the conversation, so every reply must be its own."""
    return is_held((asked.shown_to or asked.asker).observation.request or {})
