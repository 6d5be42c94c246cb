"""Which earlier reply a request goes on from, and so which turn it belongs to."""

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from functools import partial
from itertools import chain
from typing import Any

from relive.connect.recorder.calls import ModelCall, Tree, TurnNode, mark_of, quotes, reply_keys, words_of
from relive.messages.asked.offers import thread_setup_id
from relive.messages.content import has_attachment
from relive.messages.message import ChatMessage
from relive.stubs.models.requests import conversation_id, previous_reply_id
from relive.values.decoding import label

RECENT = 64
"""How many calls or turns are tried where no key leads to the right one, so that the time stays linear."""
# An agent may add replies of its own, as a canned one or the first words of the next.
_REPLIES_TRIED = 4
# What frameworks add after a tool's answer, in the user's name.
_ABOUT_AN_ANSWER = re.compile(r"(?i)\btools?\b|^<system|^observation")


class Linker:
    def __init__(self) -> None:
        self._by_key: defaultdict[Hashable, deque[ModelCall]] = defaultdict(partial(deque, maxlen=RECENT))
        self._first_turns: defaultdict[str, deque[TurnNode]] = defaultdict(partial(deque, maxlen=RECENT))
        self._held: dict[Any, ModelCall] = {}
        """By the id under which the provider holds the conversation up to there."""
        self._recent: deque[ModelCall] = deque(maxlen=RECENT)

    def add(self, call: ModelCall, messages: list[ChatMessage], reply_id: Any) -> None:
        """Give the call its parent and its turn."""
        request = call.observation.request or {}
        conversation = conversation_id(request)
        held = self._held.get(label(previous_reply_id(request)) or conversation)
        if held and thread_setup_id(request):
            call.take_setup_of(held)
        call.parent, new = (held, messages) if held else self._parent_of(call, messages)
        call.turn = self._turn_of(call, new)
        call.turn.calls.append(call)
        tree = call.turn.tree
        if not tree.known:
            tree.earlier_replies = sum(each.role == "assistant" for each in messages[1:-1])
        tree.known.update(map(mark_of, [*messages, call.reply]))
        if call.parent:
            call.parent.children.append(call)
        if call.observation.output is not None:
            self._held |= dict.fromkeys(filter(None, (label(reply_id), conversation)), call)
            self._recent.append(call)
            for key in _keys(call.reply, call.users_key, call.last_said):
                self._by_key[key].append(call)

    def _parent_of(
        self, call: ModelCall, messages: list[ChatMessage]
    ) -> tuple[ModelCall | None, list[ChatMessage]]:
        """With the messages that follow its reply."""
        replies = [
            at for at, each in enumerate(messages) if each.role == "assistant" and _says_something(each)
        ]
        for at in reversed(replies[-_REPLIES_TRIED:]):
            if parent := self._author_of(messages[at], messages[:at], messages[at + 1 :], call):
                return parent, messages[at + 1 :]
        text = " ".join([*call.instructions.split(), *map(words_of, messages)])
        for earlier in reversed(self._recent):
            if quotes(text, earlier.turn.words) and earlier.hands_off_to(call):
                return earlier, []
            if _is_told_in(text, earlier, call):
                call.quotes_history = True
                return earlier, [each for each in messages if each.role == "user"][-1:]
        last_said = max((at for at, each in enumerate(messages) if each.role == "user"), default=0)
        return None, messages[max((at + 1 for at in replies if at < last_said), default=0) :]

    def _author_of(
        self, reply: ChatMessage, before: list[ChatMessage], after: list[ChatMessage], call: ModelCall
    ) -> ModelCall | None:
        """An agent may trim or reword its history, or leave the tool traffic out, so the best fit wins."""
        users = [words_of(each) for each in before if each.role == "user"]
        said, users_key, words = users[-1] if users else "", hash(tuple(users)), words_of(reply)
        marks = {
            role: {mark_of(each) for each in before if each.role == role}
            for role in ("user", "assistant", "tool")
        }
        keys, ids = set(reply_keys(reply)), {(each.id, each.name) for each in reply.tool_calls if each.id}
        is_followed = any(each.role == "user" for each in after) and not reply.tool_calls

        def fit(earlier: ModelCall) -> tuple[Any, ...]:
            is_equal = not keys.isdisjoint(reply_keys(earlier.reply))
            has_id = any((each.id, each.name) in ids for each in earlier.reply.tool_calls)
            same_reply = 2 * has_id + (2 if is_equal else _is_part(words, words_of(earlier.reply)))
            same_user = 2 if said == earlier.last_said else not users or _is_part(said, earlier.last_said)
            unknown = {role: len(each - earlier.turn.tree.known) for role, each in marks.items()}
            is_free = not any(each.is_whole and each.is_same_agent(call) for each in earlier.children)
            is_summed_up = same_reply > 1 and not unknown["assistant"]
            is_rewritten = same_user == 2 and is_followed and not unknown["user"] and not earlier.was_acted_on
            if not (same_reply and same_user) and not (
                is_free and (is_summed_up or (users and is_rewritten))
            ):
                return ()
            return (
                same_reply + same_user,
                -unknown["tool"],
                earlier.users_key == users_key,
                is_free,
                -sum(unknown.values()),
                any(each.last_said == call.last_said for each in earlier.children),
                earlier.is_same_agent(call),
                earlier.start,
            )

        found = (self._by_key.get(key, ()) for key in _keys(reply, users_key, said))
        fits = {earlier: fit(earlier) for earlier in {*chain(*found, self._recent)}}
        return max(filter(fits.get, fits), key=fits.__getitem__, default=None)

    def _turn_of(self, call: ModelCall, new: list[ChatMessage]) -> TurnNode:
        turn = call.parent.turn if call.parent else None
        users = _user_messages(new, call.parent)
        # Another agent, or a call that failed, may have begun the turns of these messages.
        for message in list(users):
            is_last, words = message is users[-1], words_of(message)
            begun = reversed(turn.next_turns if turn else self._first_turns.get(words, ()))
            known = (each for each in begun if each.words == words and _takes(each, call, is_last))
            if found := next(known, None):
                turn, users = found, users[users.index(message) + 1 :]
        if turn and (
            not users or any(each.hands_off_to(call) for each in turn.calls[-1:] if each is not call.parent)
        ):
            return turn
        if turn and turn.said is None:
            # What happens before the user speaks belongs to the first turn.
            turn.said = users[-1]
            return turn
        new_turn = TurnNode(users[-1] if users else None, turn.tree if turn else Tree(), turn)
        (turn.next_turns if turn else self._first_turns[new_turn.words]).append(new_turn)
        new_turn.new_text = " ".join(map(words_of, users))
        new_turn.tree.first = new_turn.tree.first or new_turn
        return new_turn


def _takes(turn: TurnNode, call: ModelCall, is_last: bool) -> bool:
    """Whether a call with this turn's message is part of its conversation, or of the turn if it `is_last`."""
    own = [each for each in turn.calls if each.is_same_agent(call)]
    if turn.parent is None:
        return bool(own) and not (is_last and any(each.is_whole for each in own))
    return not is_last or not (turn.next_turns or any(each.was_acted_on for each in own))


def _user_messages(new: list[ChatMessage], parent: ModelCall | None) -> list[ChatMessage]:
    """Without a tool's picture or a framework's words about an answer."""
    users = [each for each in new if each.role == "user"]
    if parent is None or not parent.reply.tool_calls or parent.forced:
        return users
    return [
        each for each in users if not has_attachment(each.content) and not _ABOUT_AN_ANSWER.search(each.text)
    ]


def _is_told_in(text: str, earlier: ModelCall, call: ModelCall) -> bool:
    """Whether a prompt spells out the turn that this call ended."""
    reply = words_of(earlier.reply)
    if earlier.children or not quotes(text, reply) or reply in f"{earlier.instructions} {earlier.last_said}":
        return False
    return (earlier.quotes_history or quotes(text, earlier.last_said)) and earlier.is_same_agent(call)


def _keys(reply: ChatMessage, users_key: int, said: str) -> Iterable[Hashable]:
    yield from ((each.id, each.name) for each in reply.tool_calls if each.id)
    yield users_key
    for key in reply_keys(reply):
        yield from (key, (key, said), (key, users_key))


def _says_something(reply: ChatMessage) -> bool:
    return bool(reply.tool_calls or reply.text.strip())


def _is_part(one: str, other: str) -> bool:
    """As when an agent cuts a text short, or puts words around it."""
    short, long = sorted((one, other), key=len)
    return bool(short := short.rstrip(".… ")) and short in long
