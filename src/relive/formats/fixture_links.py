"""What keeps a fixture linear: text that a session repeats is written once and pointed to.

`{"@messages": "0:5"}` is a run of the `messages` table. `{"@same": "2/call-1/output"}` is a field of an
observation in turn 2, and `{"@same": "2/input"}` a field of that turn. `{"@value": ...}` wraps a user's
value that would read as one of these. A context may have fields beside its `@same`, which replace those of
the context that it points to.
"""

from collections import Counter
from typing import Any

import msgspec

from relive.data.errors import FormatError
from relive.data.history import History, Message
from relive.data.limits import LimitError
from relive.data.recording import CONTEXT_KEY, GENERATION, RecordingData
from relive.messages.table import MessageTable, is_chat
from relive.values.tagged import to_json

_LINKS = ("@messages", "@same", "@value")
# Shorter text reads better in place and costs about as much as a link.
_SHORTEST_LINKED = 40
_MOST_COPIED_FIELDS = 2**22


def _is_link(value: Any) -> bool:
    return type(value) is dict and len(value) == 1 and next(iter(value)) in _LINKS


class Linker:
    """Replaces repeats with links while a fixture is written."""

    def __init__(self, recording: RecordingData) -> None:
        self._table = MessageTable()
        self._places: dict[str | bytes, str] = {}
        self._contexts: dict[frozenset[Any], tuple[str, dict[Any, Any]]] = {}
        self._ids = Counter(
            (number, observation.id)
            for number, turn in enumerate(recording.traces)
            for observation in turn.observations
        )
        # A system prompt that changes with each call would otherwise split the conversation's run.
        for generation in recording.generations():
            if first := _first_system_message(generation.stored_input):
                self._table.share([first])

    def place(self, turn: int, observation_id: str, field: str) -> str | None:
        return f"{turn}/{observation_id}/{field}" if self._ids[turn, observation_id] == 1 else None

    def original(self, value: Any, place: str | None) -> Any:
        """A value that stays where it is, and that later ones may point to."""
        if place and (key := _link_key(value)):
            self._places.setdefault(key, place)
        return {"@value": value} if _is_link(value) else value

    def repeat(self, value: Any, place: str | None = None) -> Any:
        """A link to an equal value, or the value with a link for its `content`."""
        if found := self._places.get(_link_key(value) or ""):
            return {"@same": found}
        linked = self.original(value, place)
        if type(value) is dict and "content" in value:
            content = value["content"]
            if type(content) is str and content in self._places:
                return {**value, "content": {"@same": self._places[content]}}
            if _is_link(content):
                return {**value, "content": {"@value": content}}
        return linked

    def context(self, fields: dict[Any, Any], place: str | None) -> Any:
        """Only the fields that differ from those of the latest context with the same names."""
        if not fields.keys().isdisjoint(_LINKS):
            return {"@value": fields}
        names = frozenset(fields)
        earlier, old = self._contexts.get(names, (None, fields))
        if place:
            self._contexts[names] = place, fields
        if earlier is None or not _link_key(fields):
            return fields
        return {"@same": earlier} | {
            name: new for name, new in fields.items() if repr(new) != repr(old[name])
        }

    def chat(self, value: Any) -> Any:
        if not (isinstance(value, History) or is_chat(value)):
            return self.original(value, None)
        runs = self._table.share(value).runs
        return {"@messages": " ".join(f"{start}:{stop}" for start, stop in runs)}

    def messages(self) -> list[Any]:
        return [self.repeat(message) for message in self._table.messages]


def _first_system_message(value: Any) -> Message | None:
    if isinstance(value, History):
        value = [value.table[start] for start, stop in value.runs[:1] if start < stop]
    if is_chat(value) and value[0].get("role") in ("system", "developer"):
        return value[0]  # type: ignore[no-any-return]
    return None


def _link_key(value: Any) -> str | bytes | None:
    if type(value) not in (str, dict):
        return None
    key = value if type(value) is str else msgspec.json.encode(to_json(value))
    return key if len(key) >= _SHORTEST_LINKED else None


def _object(value: Any) -> dict[str, Any]:
    if type(value) is not dict:
        raise ValueError("a message or request is no object")
    return value


class Links(msgspec.Struct):
    """What a fixture's links came to, counted as they are followed."""

    table: list[Message] = []
    """The messages that histories are runs of."""
    repeats: int = 0
    history_entries: int = 0
    copied_fields: int = 0
    runs_in_turn_inputs: int = 0


def resolve_links(recording: RecordingData, messages: list[Message]) -> Links:
    """Follow every link of a recording that was just decoded, in place."""
    places: dict[str, Any] = {}
    links = Links()

    def follow(value: dict[str, Any]) -> Any:
        if len(value) == 1:
            if "@same" in value:
                links.repeats += 1
                return places[str(value["@same"])]
            if "@messages" in value:
                raise ValueError("only an input may be a list of messages")
            if "@value" in value:
                return value["@value"]
        return value

    def follow_input(value: dict[str, Any]) -> Any:
        if len(value) == 1 and "@messages" in value:
            return History(links.table, tuple(map(read_run, value["@messages"].split())))
        return follow(value)

    def follow_message(value: dict[str, Any]) -> Any:
        if type(content := value.get("content")) is dict:
            value["content"] = follow(content)
            return value
        return follow(value)

    def follow_context(value: dict[Any, Any]) -> Any:
        if "@same" not in value:
            return follow(value)
        earlier = _object(places[str(value["@same"])])
        links.repeats += 1
        links.copied_fields += len(earlier)
        if links.copied_fields > _MOST_COPIED_FIELDS:
            raise LimitError("its contexts stand for too many fields; split the session")
        return earlier | {name: item for name, item in value.items() if name != "@same"}

    def read_run(text: str) -> tuple[int, int]:
        start, _, stop = text.partition(":")
        run = int(start), int(stop)
        if not 0 <= run[0] <= run[1] <= len(messages):
            raise ValueError(text)
        links.history_entries += run[1] - run[0]
        return run

    try:
        for number, turn in enumerate(recording.traces):
            if type(turn.input) is dict:
                turn.input = follow_input(turn.input)
            if type(turn.output) is dict:
                turn.output = follow(turn.output)
            if type(turn.input) is History:
                links.runs_in_turn_inputs += len(turn.input.runs)
            else:
                places[f"{number}/input"] = turn.input
            places[f"{number}/output"] = turn.output
            for observation in turn.observations:
                if type(value := observation.stored_input) is dict:
                    observation.input = follow_input(value)
                if type(value := observation.output) is dict:
                    is_reply = observation.type == GENERATION
                    observation.output = value = follow_message(value) if is_reply else follow(value)
                places[f"{number}/{observation.id}/output"] = value
                if type(context := observation.metadata.get(CONTEXT_KEY)) is dict:
                    observation.metadata[CONTEXT_KEY] = context = follow_context(context)
                    places[f"{number}/{observation.id}/context"] = context
                if observation.request is not None:
                    observation.request = _object(follow_message(observation.request))
                    places[f"{number}/{observation.id}/request"] = observation.request
        links.table += map(_object, map(follow_message, messages))
    except LimitError:
        raise
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise FormatError(f"a link to repeated text leads nowhere ({error})") from None
    return links
