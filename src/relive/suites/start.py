"""Where in a recording a case starts, and what it is sent from there."""

import json
from typing import Any

from relive.data import times
from relive.data.errors import FormatError, SuiteError
from relive.data.history import Message
from relive.data.recording import Turn
from relive.formats.recording import Recording
from relive.values.display import as_text
from relive.values.plain import freeze, fresh


def resolve_start(recording: Recording, start_at: int | str | None, place: str) -> tuple[int, Any]:
    """The index of the first turn to run, and the checkpoint state that holds there."""
    turns = recording.traces
    if start_at is None:
        return 0, None
    if isinstance(start_at, str):
        for key in ("id", "title"):
            for checkpoint in recording.checkpoints:
                if checkpoint.get(key) == start_at:
                    return _turn_after(turns, checkpoint), checkpoint.get("state")
        index = next((number for number, turn in enumerate(turns) if turn.id == start_at), None)
        if index is None:
            known = ", ".join(str(each.get("id") or each.get("title")) for each in recording.checkpoints[:10])
            raise SuiteError(
                f"{place}: start_at names no checkpoint {start_at!r}; the recording has: {known or 'none'}"
            )
    elif -len(turns) <= start_at < len(turns):
        index = start_at % len(turns)
    else:
        raise SuiteError(f"{place}: start_at is {start_at}; the recording has turns 0 to {len(turns) - 1}")
    earlier = {turn.id for turn in turns[:index]}
    states = [
        each["state"] for each in recording.checkpoints if each.get("turnId") in earlier and "state" in each
    ]
    return index, states[-1] if states else None


def _turn_after(turns: list[Turn], checkpoint: dict[str, Any]) -> int:
    """An agent cannot be entered in mid-turn, so a checkpoint with work after it restarts its turn."""
    try:
        moment = times.normalise(str(checkpoint["createdAt"]))
    except (KeyError, FormatError):
        moment = None
    index = next((number for number, turn in enumerate(turns) if turn.id == checkpoint.get("turnId")), None)
    if index is None:
        return sum((turn.start_time or "") < moment for turn in turns) if moment else 0
    later = moment and any((each.start_time or "") > moment for each in turns[index].observations)
    return index if later else index + 1


def prompt_of(turn: Turn) -> Any:
    message = turn.user_message()
    return fresh(turn.input) if message is None else message


def turns_to_send(recording: Recording, start: int) -> range:
    stop = len(recording.traces)
    while stop > start and not recording.traces[stop - 1].answered:
        stop -= 1
    return range(start, stop)


def turn_messages(prompt: Any, reply: Any) -> list[Message]:
    """One turn as chat messages. Text alone is what every provider takes, and is the same in every mode."""
    messages: list[Message] = [{"role": "user", "content": prompt}]
    if reply is not None:
        messages.append(
            {"role": "assistant", "content": reply if type(reply) is str else _text(freeze(reply))}
        )
    return messages


def _text(reply: Any) -> str:
    """A structured reply goes back to the model as the JSON that it wrote."""
    if isinstance(reply, dict) and "role" not in reply:
        return json.dumps(reply, ensure_ascii=False, skipkeys=True, default=str)
    return as_text(reply)
