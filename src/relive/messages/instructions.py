"""What a model was told besides the conversation: its system prompts and tool definitions."""

from collections.abc import Iterable, Iterator
from typing import Any

from relive.data.history import History
from relive.data.recording import PROMPTS_KEY, Observation, RecordingData
from relive.data.text import text_of


def instructions(generations: Iterable[Observation]) -> Iterator[Any]:
    """Each different system prompt and list of tools that a model was given."""
    seen: set[str] = set()
    read: dict[tuple[int, int], int] = {}
    tools = None
    for generation in generations:
        request = generation.request or {}
        texts = [text_of(request.get(key)) for key in ("system", "instructions")]
        for message in _unread(generation.stored_input, read):
            if isinstance(message, dict) and message.get("role") in ("system", "developer"):
                texts.append(text_of(message))
        for text in texts:
            if text and text not in seen:
                seen.add(text)
                yield text
        if request.get("tools") and request["tools"] != tools:
            yield (tools := request["tools"])


def _unread(messages: Any, read: dict[tuple[int, int], int]) -> list[Any]:
    """Each call repeats the conversation so far. `read` says how far each run of it has been read."""
    if not isinstance(messages, History):
        return messages if isinstance(messages, list) else []
    unread = []
    for start, stop in messages.runs:
        done = read.get((id(messages.table), start), start)
        unread += messages.table[done:stop]
        read[id(messages.table), start] = max(done, stop)
    return unread


def recorded_instructions(recording: RecordingData) -> list[Any]:
    tools = ([each.description, each.parameters] for each in recording.tools.values())
    kept = recording.metadata.get(PROMPTS_KEY)
    return [*instructions(recording.generations()), *tools, *(kept if isinstance(kept, list) else ())]
