"""`relive model`: the model replies of recordings, for clients in any language."""

import heapq
import threading
from collections.abc import Callable, Iterable
from typing import Any

from relive.messages.apis.api import Api, Body, Wire
from relive.model.recording import RecordingData
from relive.redaction.bindings import Bindings
from relive.world.models.replies import RecordedReplies, Reply, distance, empty_reply
from relive.world.models.request_diff import Difference, differences
from relive.world.models.requests import ComparedMessage, ModelRequest, comparable, previous_reply_id

_COMPARED_IN_FULL = 8
_SHOWN_DIFFERENCES = 4


class RecordedEndpoint:
    """Requests are matched by content, so clients may come in any order, at once, and again."""

    def __init__(self, recordings: Iterable[RecordingData], on_miss: Callable[[str], None]) -> None:
        self._sessions = {RecordedReplies(each, _fits): each.session_id for each in recordings}
        self._homes = {
            reply: session
            for session in self._sessions
            for reply in session.all
            if reply.generation.stored_input is not None
        }
        self._ids = {reply: f"resp_recorded_{number}" for number, reply in enumerate(self._homes, 1)}
        self._by_id = {response_id: reply for reply, response_id in self._ids.items()}
        self._on_miss = on_miss
        self._lock = threading.Lock()

    @property
    def replies(self) -> int:
        return sum(reply.message is not None for reply in self._homes)

    @property
    def sessions(self) -> int:
        return len(self._sessions)

    def answer(self, api: Api, body: Body) -> Wire:
        messages, rest = api.read_request(body)
        asked = ModelRequest.of(body.get("model"), map(comparable, messages), {"tools": [], **rest}, api.name)
        previous = self._by_id.get(previous_reply_id(body))
        sessions = [self._homes[previous]] if previous else list(self._sessions)
        with self._lock:
            if reply := self._equal(asked, sessions):
                reply.times_served += 1
                return api.replay(
                    reply.generation, reply.message or empty_reply(), body, **self._id(api, body, reply)
                )
            compared: list[tuple[Reply, list[Difference]]] = []
            for session in sessions:
                if session.last and previous in (None, session.last):
                    before_end = session.past_the_end(asked)
                    if before_end == []:
                        return api.replay(None, empty_reply(), body, **self._id(api, body, session.last))
                    compared += [(session.last, before_end)] if before_end else []
            message = self._explain(compared + self._similar(asked, sessions))
        self._on_miss(message)
        return api.refuse(400, message, "not_recorded")

    def _equal(self, asked: ModelRequest, sessions: list[RecordedReplies]) -> Reply | None:
        """Of sessions that start alike, the first answers until it has been played to its end."""
        in_turn = sorted(sessions, key=lambda session: session.last.times_served if session.last else 0)
        return next((reply for session in in_turn for reply in session.equal_to(asked)), None)

    def _id(self, api: Api, body: Body, reply: Reply) -> Body:
        """Where the provider would hold the conversation, it says which session a request goes on with."""
        is_held = api.name == "responses" or "thread" in body
        return {"id": self._ids[reply]} if is_held and reply in self._ids else {}

    def _similar(
        self, asked: ModelRequest, sessions: list[RecordedReplies]
    ) -> list[tuple[Reply, list[Difference]]]:
        words, everything = _keys(asked.messages)

        def apart(reply: Reply) -> tuple[int, int]:
            its_words, its_everything = _keys(self._homes[reply].request_of(reply).messages)
            return len(words ^ its_words), len(everything ^ its_everything)

        known = (reply for session in sessions for reply in session.all if reply in self._homes)
        return [
            (reply, list(differences(self._homes[reply].request_of(reply), asked, _fits)))
            for reply in heapq.nsmallest(_COMPARED_IN_FULL, known, key=apart)
        ]

    def _explain(self, compared: list[tuple[Reply, list[Difference]]]) -> str:
        lines = ["Relive has no recorded reply to this request."]
        compared = [(reply, found) for reply, found in compared if found and reply in self._homes]
        if compared:
            reply, found = min(compared, key=lambda pair: distance(pair[1]))
            name = self._sessions[self._homes[reply]]
            lines[0] += f" The nearest is in session {name}, turn {reply.turn + 1}:"
            for difference in found[:_SHOWN_DIFFERENCES]:
                lines += [
                    difference.summary,
                    *(f"  {line}" for line in difference.detail(_fits).splitlines()),
                ]
            if len(found) > _SHOWN_DIFFERENCES:
                lines.append(f"and {len(found) - _SHOWN_DIFFERENCES} more")
        return "\n".join(lines)


def _fits(recorded: Any, given: Any) -> bool:
    """The endpoint outlives its clients, and each may bring other secrets, so none stays bound."""
    return Bindings().bind(recorded, given)


def _keys(messages: list[ComparedMessage] | None) -> tuple[set[Any], set[Any]]:
    """What was said, and that with the tool traffic, which a history of text leaves out."""
    messages = messages or []
    return {each.key for each in messages if not each.is_tool_traffic}, {each.key for each in messages}
