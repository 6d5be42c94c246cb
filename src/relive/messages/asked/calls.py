"""Each call that a model asked for, with the answer that it was shown and the stub that saw the call."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from msgspec import UNSET, Struct

from relive.data.history import History, Message
from relive.data.recording import FRAMEWORK_KEY, GENERATION, NATIVE_KEY, TOOL, Observation, Turn, ids_within
from relive.messages.asked.offers import thread_setup_id
from relive.messages.message import ChatMessage, ToolCall, calls_in
from relive.messages.table import is_chat
from relive.values.decoding import label, table


class Step(Struct, eq=False):
    """A model call or a tool call that is inside no tool. `place` counts through the session."""

    observation: Observation
    turn: int
    place: int
    previous: "Step | None" = None
    """The model call whose calls this one was shown the answers to."""
    opener: Observation | None = None
    """The call that opened its thread, if it leaves its instructions and tools to that."""

    @property
    def setup(self) -> Observation:
        """The call that shows this one's instructions and tools."""
        return self.opener or self.observation


class AskedCall(Struct, eq=False):
    call: ToolCall
    asker: Step
    answer: ChatMessage | None = None
    shown_to: Step | None = None
    stub: Step | None = None

    @property
    def name(self) -> str:
        return self.call.qualified_name

    @property
    def arguments(self) -> dict[str, object]:
        return self.call.logged_input

    @property
    def shown(self) -> Any:
        """The answer as a model was shown it, or None."""
        return None if self.answer is None or self.answer.content is UNSET else self.answer.content

    @property
    def is_attached(self) -> bool:
        """An attached framework's agent asked for it."""
        return FRAMEWORK_KEY in (self.asker.observation.request or {})

    @property
    def was_answered_in_turn(self) -> bool:
        return self.shown_to is not None and self.shown_to.turn == self.asker.turn


def outer_steps(turns: Iterable[Turn]) -> list[Step]:
    steps: list[Step] = []
    setups: dict[object, Observation] = {}
    for number, turn in enumerate(turns):
        inside = ids_within(turn, lambda step: step.type == TOOL)
        for each in turn.observations:
            if each.type in (TOOL, GENERATION) and each.parent_id not in inside:
                steps.append(step := Step(each, number, len(steps)))
                if each.request and "thread" in each.request:
                    step.opener = setups.get(thread_setup_id(each.request))
                    if reply_id := label(table(each.metadata.get(NATIVE_KEY)).get("id")):
                        setups[reply_id] = step.setup
    return steps


def asked_calls(steps: list[Step], renames: Mapping[str, str] = {}) -> list[AskedCall]:
    asked: list[AskedCall] = []
    waiting: list[AskedCall] = []
    for step in steps:
        if step.observation.type == GENERATION:
            # A call that waits for the user's approval is answered in the next turn.
            waiting = [each for each in waiting if not each.answer and each.asker.turn >= step.turn - 1]
            if waiting:
                _find_answers(waiting, step)
            new = [AskedCall(call, step) for call in calls_in(step.observation.output)]
            asked += new
            waiting += new
    _find_stubs(asked, steps, renames)
    return asked


def messages_of(generation: Observation) -> list[Message]:
    return list(stored_messages(generation))


def stored_messages(generation: Observation) -> History | list[Message]:
    """For a look at either end. To list each call's history would be quadratic in a session's turns."""
    sent = generation.stored_input
    return sent if isinstance(sent, History) or is_chat(sent) else []


def was_answered(asker: Observation, later: Observation) -> bool:
    """Whether the later model call was shown an answer to the other's tool calls."""
    calls = calls_in(asker.output)
    shown = _latest_answers(later, len(calls))
    return any(_is_same(call, *each) for each in shown for call in calls)


def _find_answers(waiting: list[AskedCall], step: Step) -> None:
    for call, answer in _latest_answers(step.observation, len(waiting)):
        fitting = [
            each for each in reversed(waiting) if not each.answer and _is_same(each.call, call, answer)
        ]
        if found := next((each for each in fitting if each.call.id == answer.tool_call_id), None) or next(
            iter(fitting), None
        ):
            found.answer, found.shown_to, step.previous = answer, step, found.asker


def _is_same(asked: ToolCall, sent: ToolCall | None, answer: ChatMessage) -> bool:
    """Some APIs give a call no id, and some clients give it a new one."""
    has_its_id = asked.id is not None and asked.id == answer.tool_call_id
    if sent is None:
        return has_its_id
    return asked.name == sent.name and (has_its_id or asked.input == sent.input)


def _latest_answers(generation: Observation, replies: int) -> Iterator[tuple[ToolCall | None, ChatMessage]]:
    """From the last backwards, each with its call unless the provider holds that."""
    answers: list[ChatMessage] = []
    for stored in reversed(stored_messages(generation)):
        if stored.get("role") in ("tool", "function"):
            answers.append(ChatMessage.of(stored))
        elif calls := calls_in(stored):
            for call in reversed(calls):
                if answer := next((each for each in answers if _answers(each, call)), None):
                    answers = [each for each in answers if each is not answer]
                    yield call, answer
            if not (replies := replies - 1):
                return
    yield from ((None, answer) for answer in answers if answer.content is not UNSET)


def _answers(answer: ChatMessage, call: ToolCall) -> bool:
    is_named = answer.name in (None, call.name)
    return answer.tool_call_id == call.id if answer.tool_call_id and call.id else is_named


def _find_stubs(asked: list[AskedCall], steps: list[Step], renames: Mapping[str, str]) -> None:
    """A stub's call belongs to a call of its name that was asked for before it."""
    by_place: defaultdict[int, list[AskedCall]] = defaultdict(list)
    for each in asked:
        by_place[each.asker.place].append(each)
    waiting: defaultdict[str, list[AskedCall]] = defaultdict(list)
    for step in steps:
        for each in by_place.get(step.place, ()):
            for name in {renames.get(name, name) for name in (each.name, each.call.name)}:
                waiting[name].append(each)
        if (call := step.observation).type == TOOL and call.name in waiting:
            free = waiting[call.name] = [each for each in waiting[call.name] if not each.stub]
            # One that the model has had its answer to went another way.
            due = [each for each in free if not each.shown_to or each.shown_to.place > step.place][::-1]
            by_id = (each for each in due if call.call_id and each.call.id == call.call_id)
            alike = (each for each in due if _has_arguments(call, each))
            if found := next(chain(by_id, alike, due), None):
                found.stub = step


def _has_arguments(call: Observation, asked: AskedCall) -> bool:
    given = call.stored_input
    return type(given) is dict and all(given.get(name) == value for name, value in asked.arguments.items())
