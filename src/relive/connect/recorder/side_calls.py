"""Calls that look like a conversation of their own, but were made for a turn of another.

A guardrail or a title quotes the turn's words. A sub-agent gets a tool's arguments, or gives its answer.
"""

from collections import deque

from relive.connect.recorder.calls import ModelCall, TurnNode, quotes, words_of
from relive.connect.recorder.linking import RECENT
from relive.data import times
from relive.messages.message import ChatMessage
from relive.values.paths import leaves

_MOST_NANOS_APART = 60 * 10**9


class SideCalls:
    def __init__(self) -> None:
        self._turns: deque[TurnNode] = deque(maxlen=RECENT)
        self._first_turns: deque[TurnNode] = deque(maxlen=RECENT)
        self._fits: dict[TurnNode, tuple[int, ...]] = {}

    def add(self, call: ModelCall, messages: list[ChatMessage]) -> list[TurnNode]:
        """Gives the turns that have gained or lost a host or a guest."""
        turn, pairs = call.turn, []
        if len(turn.calls) == 1:
            self._turns.append(turn)
        if len(turn.calls) == 1 and turn.parent is None:
            self._first_turns.append(turn)
            pairs = [(turn, host) for host in self._turns]
        # A chat with no tools shows that it is one only with its second turn.
        pairs += [(guest, host) for guest in self._first_turns for host in (turn, turn.parent) if host]
        changed = []
        for guest, host in pairs:
            if guest.next_turns or _is_within(host, guest):
                continue
            fit = self._fit_as_tool(guest, call, messages) if host is turn else ()
            if (fit := fit or self._fit_as_aside(guest, host)) > self._fits.get(guest, ()):
                changed += [guest, host, guest.host or host]
                if guest.host:
                    guest.host.guests.remove(guest)
                guest.host, self._fits[guest] = host, fit
                host.guests.append(guest)
        return changed

    def _fit_as_tool(self, guest: TurnNode, call: ModelCall, messages: list[ChatMessage]) -> tuple[int, ...]:
        asker, first, last = call.parent, guest.calls[0], guest.calls[-1]
        if (
            not asker
            or not asker.reply.tool_calls
            or not asker.end <= first.start <= last.start <= call.start
        ):
            return ()
        answers = [each.content for each in messages if each.role == "tool"][-len(asker.reply.tool_calls) :]
        gave_answer = quotes(" ".join(_texts(answers)), " ".join(_texts(last.reply.text)))
        # An id alone may be in another user's message too.
        given = _texts([each.input for each in asker.reply.tool_calls])
        got_arguments = any(quotes(guest.new_text, each) for each in given if " " in each or not first.tools)
        signs = gave_answer + got_arguments + (not first.is_same_agent(asker))
        return (2, signs) if signs > 1 else ()

    def _fit_as_aside(self, guest: TurnNode, host: TurnNode) -> tuple[int, ...]:
        own, text = guest.calls[0], guest.new_text
        if guest.has_tools or not (host.has_tools or host.parent or host.next_turns):
            return ()
        has_reply = any(
            quotes(text, words_of(each.reply)) for each in host.calls[-1:] if each.end <= own.start
        )
        if not (has_reply or quotes(text, host.words)) or own.is_same_agent(host.calls[0]):
            return ()
        first, last = host.calls[0], host.calls[-1]
        gap = max(_nanos_between(own.end, first.start), _nanos_between(last.end, own.start), 0)
        is_only = all(each is guest or each.calls[0].request_key != own.request_key for each in host.guests)
        return (1, is_only, has_reply, -gap) if gap < _MOST_NANOS_APART else ()


def _is_within(host: TurnNode | None, guest: TurnNode) -> bool:
    while host and host.tree is not guest.tree:
        host = host.host
    return host is not None


def _texts(value: object) -> list[str]:
    return [" ".join(leaf.split()) for _, leaf in leaves(value, opening=True) if isinstance(leaf, str)]


def _nanos_between(earlier: str, later: str) -> int:
    return times.to_nanos(later) - times.to_nanos(earlier)
