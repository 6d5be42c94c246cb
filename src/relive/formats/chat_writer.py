"""A recording as an OpenAI chat log."""

from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import Any

from relive.data.history import Message
from relive.data.recording import APPROVAL_KEY, TOOL, Observation, ToolInfo, Turn
from relive.data.text import text_of
from relive.formats.chats.turns import TurnReader
from relive.formats.json_text import to_json_text
from relive.formats.recording import Recording
from relive.messages.asked.calls import outer_steps
from relive.messages.message import ChatMessage, ToolCall, assistant_reply
from relive.messages.table import is_chat


def to_chat(recording: Recording) -> dict[str, Any]:
    """The messages that the model last saw, if they tell the whole session; else ones made from its turns."""
    generations = recording.generations()
    sent: Any = generations[0].input if generations else None
    system = takewhile(
        lambda each: each.get("role") in ("system", "developer"), sent if is_chat(sent) else ()
    )
    made = [*system, *(message for turn in recording.traces for message in _turn_messages(turn))]
    seen = _as_the_model_saw(recording)
    log: dict[str, Any] = {"id": recording.session_id}
    if generations and generations[-1].model:
        log["model"] = generations[-1].model
    log["messages"] = seen if seen and _story(seen) == _story(made) else made
    if schemas := [_schema(name, info) for name, info in recording.tools.items() if info.parameters]:
        log["tools"] = schemas
    log |= (generations[-1].request or {}) if generations else {}
    if recording.metadata:
        log["metadata"] = recording.metadata
    return {
        **log,
        **{key: value for key, value in recording.extras.get("chat", {}).items() if key not in log},
    }


def _schema(name: str, info: ToolInfo) -> dict[str, Any]:
    described = {"description": info.description} if info.description else {}
    return {"type": "function", "function": {"name": name, **described, "parameters": info.parameters}}


def _as_the_model_saw(recording: Recording) -> list[Message] | None:
    index = max((index for index, turn in enumerate(recording.traces) if turn.generations), default=None)
    if index is None:
        return None
    turn = recording.traces[index]
    last = turn.generations[-1]
    messages = [*last.input, last.output] if isinstance(last.input, list) else None
    if messages is None or not is_chat(messages):
        return None
    messages += _answers([call for call in turn.tool_calls if call.parent_id == last.id])
    return messages + [
        message for later in recording.traces[index + 1 :] for message in _turn_messages(later)
    ]


def _story(messages: list[Message]) -> list[Any] | None:
    """What a replay would make of these messages."""
    try:
        turns = TurnReader([*map(ChatMessage.of, messages)], None, None).turns
    except ValueError:
        return None
    return [(turn.user_message(), turn.output, [*map(_call_story, turn.tool_calls)]) for turn in turns]


def _call_story(call: Observation) -> Any:
    return call.name, repr(call.input), call.output, call.metadata.get(APPROVAL_KEY)


def _turn_messages(turn: Turn) -> Iterator[Message]:
    yield {"role": "user", "content": _question(turn)}
    replies = {generation.id for generation in turn.generations}
    # A call that a tool made itself is no part of the conversation.
    outer = (step.observation for step in outer_steps([turn]) if step.observation.type == TOOL)
    batches = groupby(outer, lambda call: call.parent_id if call.parent_id in replies else call.id)
    for _, batch in batches:
        calls = list(batch)
        entries = [ToolCall.new(call.call_id or call.id, call.name, _arguments(call)) for call in calls]
        yield assistant_reply("", entries)
        yield from _answers(calls)
    if turn.output is not None:
        is_message = isinstance(turn.output, dict) and "role" in turn.output
        yield {"role": "assistant", "content": text_of(turn.output) if is_message else _text(turn.output)}


def _question(turn: Turn) -> Any:
    if is_chat(turn.input) and turn.input[-1].get("role") == "user":
        return turn.input[-1].get("content")
    return None if turn.input is None else turn.user_message() or _text(turn.input)


def _arguments(call: Observation) -> str | None:
    return None if call.input is None else _text(call.input)


def _answers(calls: list[Observation]) -> Iterator[Message]:
    for call in calls:
        if call.captured:
            answer = call.error if call.output is None and call.error is not None else call.output
            call_id, failed = call.call_id or call.id, call.error is not None
            decided = {APPROVAL_KEY: call.metadata[APPROVAL_KEY]} if APPROVAL_KEY in call.metadata else {}
            yield ChatMessage("tool", _text(answer), [], call_id, call.name, failed, decided).stored()


def _text(value: Any) -> str:
    return value if isinstance(value, str) else to_json_text(value)
