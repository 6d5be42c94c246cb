"""Which recorded reply answers a model request, in a replay and behind `relive model` alike."""

import heapq
from collections import Counter
from typing import Any, Literal

from msgspec import Struct

from relive.messages.apis.api import Api, Body
from relive.messages.apis.native import native_of
from relive.stubs.models.replies import RecordedReplies, Reply
from relive.stubs.models.request_diff import RequestChange, differences
from relive.stubs.models.requests import ComparedMessage, ModelRequest

# More than the sub-agents that run at once; a bound keeps a long drifted turn from growing cubic.
_NEAREST_AMONG = 32


class Match(Struct):
    kind: Literal["equal", "repeated", "past_the_end", "interrupted", "nearest", "none"]
    session: RecordedReplies | None = None
    reply: Reply | None = None
    """Past the end, it is the session's last."""
    differences: list[RequestChange] = []


class Matcher:
    """Requests are matched by content, so they may come in any order. The caller holds a lock.

    `is_shared` is for many clients that play the same sessions over and over. Otherwise one agent plays its
    session once.
    """

    def __init__(self, sessions: list[RecordedReplies], *, is_shared: bool) -> None:
        self.sessions = sessions
        self._is_shared = is_shared
        self._ids: dict[Reply, str] = {}
        self._by_id: dict[str, tuple[RecordedReplies, Reply]] = {}
        homes = [(session, reply) for session in sessions for reply in session.all] if is_shared else []
        own = [native_of(reply.generation, reply.generation.name).get("id") for _, reply in homes]
        times = Counter(own)
        for number, (home, given) in enumerate(zip(homes, own, strict=True), 1):
            self._ids[home[1]] = given if given and times[given] == 1 else f"resp_recorded_{number}"
            self._by_id[self._ids[home[1]]] = home

    def match(self, asked: ModelRequest, turn: int | None = None, previous_id: Any = None) -> Match:
        home, previous = self._by_id.get(previous_id, (None, None))
        # Of sessions that start alike, the first answers until it has been played to its end.
        sessions = [home] if home else sorted(self.sessions, key=lambda each: each.times_played)
        repeated = None
        for session in sessions:
            equal = list(session.equal_to(asked))
            if unmatched := [reply for reply in equal if self._is_shared or not reply.matched]:
                reply = min(unmatched, key=lambda each: each.turn != turn)
                reply.matched = True
                return Match("equal", session, reply)
            repeated = repeated or (Match("repeated", session, equal[0]) if equal else None)
        ends = [
            Match("past_the_end", session, session.last, found)
            for session in sessions
            if (self._is_shared or session.times_played) and previous in (None, session.last)
            if (found := session.past_the_end(asked)) is not None
        ]
        if ends and not (self._is_shared and all(each.differences for each in ends)):
            return min(ends, key=_distance)
        if turn is not None and any(session.was_interrupted(asked, turn) for session in sessions):
            return Match("interrupted")
        return repeated or min(ends + self._near(asked, sessions, turn), key=_distance, default=Match("none"))

    def id_field(self, api: Api, body: Body, reply: Reply | None) -> Body:
        """Where the provider would hold the conversation, an id says which session a request goes on with."""
        is_held = api.name == "responses" or "thread" in body
        return {"id": self._ids[reply]} if is_held and reply in self._ids else {}

    def _near(self, asked: ModelRequest, sessions: list[RecordedReplies], turn: int | None) -> list[Match]:
        known = [(session, reply) for session in sessions for reply in session.all]
        if self._is_shared:
            captured = (each for each in known if each[1].generation.stored_input is not None)
            keys = _keys(asked.messages)
            known = heapq.nsmallest(
                _NEAREST_AMONG, captured, key=lambda each: _apart(keys, each[0].request_of(each[1]))
            )
        else:
            known = [each for each in known if each[1].is_due(turn)][:_NEAREST_AMONG]
        return [
            Match(
                "nearest", session, reply, list(differences(session.request_of(reply), asked, session.bind))
            )
            for session, reply in known
        ]


def _distance(match: Match) -> float:
    return sum(difference.weight for difference in match.differences)


def _keys(messages: list[ComparedMessage] | None) -> list[set[Any]]:
    """What was said, and that with the tool traffic, which a history of text leaves out."""
    messages = messages or []
    return [{each.key for each in messages if not each.is_tool_traffic}, {each.key for each in messages}]


def _apart(keys: list[set[Any]], recorded: ModelRequest) -> list[int]:
    return [len(mine ^ its) for mine, its in zip(keys, _keys(recorded.messages), strict=True)]
