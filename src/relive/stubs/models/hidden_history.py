"""Putting the calls that were answered at the model back into the agent's later requests."""

from collections.abc import Hashable, Iterator
from typing import Any

from msgspec import Struct

from relive.messages.apis.api import Api, Body
from relive.messages.apis.traffic import ChatRequest
from relive.messages.message import ChatMessage, joined_reply
from relive.stubs.models.requests import ComparedMessage, comparable, previous_reply_id


class _Gap(Struct):
    """A place in a conversation, between what the agent sent and the reply that it got."""

    place: int
    before: Hashable
    reply: ComparedMessage


class _Hidden(Struct):
    api: Api
    gap: _Gap
    items: list[Any]
    last_answers: list[Any]
    """To the calls that were taken out of the reply itself."""


class HiddenHistory:
    def __init__(self) -> None:
        self._hidden: list[_Hidden] = []

    def __bool__(self) -> bool:
        return bool(self._hidden)

    def add(self, given: ChatRequest, items: list[Any], shown: Body, last_answers: list[Any]) -> None:
        """`items` came between the agent's request and the response `shown`."""
        api, sent = given.api, given.api.items_of(given.body)
        reply = comparable(api.read_message(shown).message)
        gap = _Gap(len(sent), _key(api.read_items(sent[-1:])), reply)
        self._hidden.append(_Hidden(api, gap, items, last_answers))

    def restored(self, given: ChatRequest) -> ChatRequest:
        api = given.api
        hidden = [each for each in self._hidden if each.api is api]
        # A provider may refuse calls in a request that offers no tools.
        if not hidden or not given.rest.get("tools"):
            return given
        items = api.items_of(given.body)
        if previous_reply_id(given.body) or given.body.get("conversation"):
            # The provider holds the calls, and waits for the answers to those of its last reply.
            answered = {each.tool_call_id for each in api.read_items(items)}
            owed = (each for each in hidden if not answered.isdisjoint(each.gap.reply.call_ids))
            added = {0: [answer for each in owed for answer in each.last_answers]}
        else:
            added = _placed(hidden, list(_gaps(api, items)))
        if not any(added.values()):
            return given
        whole = [each for place, item in enumerate(items) for each in (*added.get(place, ()), item)]
        return ChatRequest.of(api, given.body | {api.history: whole})


def _placed(hidden: list[_Hidden], gaps: list[_Gap]) -> dict[int, list[Any]]:
    """An agent may drop old messages, or reword the user's or the model's, so the best fit wins."""
    added: dict[int, list[Any]] = {}
    for each in reversed(hidden):
        fits = (
            (
                _is_alike(gap.reply, each.gap.reply),
                gap.before == each.gap.before,
                gap.place == each.gap.place,
                gap.place,
            )
            for gap in gaps
            if gap.place not in added
        )
        best = max(fits, default=None)
        if best and (best[0] or best[1]):
            added[best[-1]] = each.items
    return added


def _gaps(api: Api, items: list[Any]) -> Iterator[_Gap]:
    """An item that reads as no message, such as reasoning, is the model's."""
    read = [api.read_items([item]) for item in items]
    is_models = [all(each.role == "assistant" for each in messages) for messages in read]
    for place in range(1, len(items)):
        if is_models[place] and not is_models[place - 1]:
            end = next((at for at in range(place, len(items)) if not is_models[at]), len(items))
            reply = joined_reply([each for messages in read[place:end] for each in messages])
            yield _Gap(place, _key(read[place - 1]), comparable(reply))


def _key(messages: list[ChatMessage]) -> Hashable:
    return tuple(comparable(each.stored()).key for each in messages)


def _is_alike(sent: ComparedMessage, shown: ComparedMessage) -> bool:
    if "calls" in shown.value:
        return bool(sent.value.get("calls") == shown.value["calls"])
    text = sent.value.get("text", "").strip()
    return sent.key == shown.key or bool(text and text in shown.value.get("text", ""))
