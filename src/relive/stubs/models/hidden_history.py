"""Putting the calls that were answered at the model back into the agent's later requests."""

from collections.abc import Hashable, Iterator
from operator import itemgetter
from typing import Any

from msgspec import Struct

from relive.messages.apis.api import Api, Body, answer_text
from relive.messages.apis.stored_items import StoredItems
from relive.messages.apis.traffic import ChatRequest
from relive.messages.asked.offers import offered_tools
from relive.messages.message import ChatMessage, joined_reply
from relive.stubs.models.recorded_use import Form, RecordedUse
from relive.stubs.models.requests import ComparedMessage, comparable, is_held


class _Gap(Struct):
    """A place in a conversation, between what the agent sent and the reply that it got."""

    place: int
    before: Hashable
    reply: ComparedMessage


class _Hidden(Struct, eq=False):
    api: Api
    turn: int | None
    tools: set[str]
    """Those that the request offered."""
    gap: _Gap
    items: list[Any]
    last_answers: list[Any]
    """To the calls that were taken out of the reply itself."""


class HiddenHistory:
    def __init__(self, recorded: RecordedUse) -> None:
        self._recorded = recorded
        self._hidden: list[_Hidden] = []
        self.rewritten = StoredItems()
        """Of replies that Relive wrote or split. The provider does not know such an id, or takes it back
        only with the reasoning that came before it."""

    def __bool__(self) -> bool:
        return bool(self._hidden)

    def add(
        self, given: ChatRequest, turn: int | None, items: list[Any], shown: Body, last_answers: list[Any]
    ) -> None:
        """`items` came between the agent's request and the response `shown`."""
        api, sent = given.api, given.api.items_of(given.body)
        reply = comparable(api.read_message(shown).message)
        gap = _Gap(len(sent), _key(api.read_items(sent[-1:])), reply)
        self._hidden.append(_Hidden(api, turn, set(offered_tools(given.rest)), gap, items, last_answers))

    def restored(self, given: ChatRequest, turn: int | None) -> ChatRequest:
        if not self._hidden:
            return given
        api, items = given.api, given.api.items_of(given.body)
        if is_held(given.body):
            # The provider holds the calls, and waits for the answers to those of its last reply.
            answered = {each.tool_call_id for each in api.read_items(items)}
            owed = (each for each in self._hidden if not answered.isdisjoint(each.gap.reply.call_ids))
            whole = [*(answer for each in owed for answer in each.last_answers), *items]
        else:
            whole = list(items)
            for place, hidden, form in sorted(self._places(given, items, turn), key=itemgetter(0))[::-1]:
                if form == "calls":
                    whole[place:place] = hidden.items
                else:
                    whole = api.with_user_text(whole, place, _in_words(hidden))
        body = self.rewritten.spelled_out(given.body if whole == items else given.body | {api.history: whole})
        return given if body is given.body else ChatRequest.of(api, body)

    def _places(
        self, given: ChatRequest, items: list[Any], turn: int | None
    ) -> Iterator[tuple[int, _Hidden, Form]]:
        """Where no reply marks their place, calls go only to a model that got them in the recording."""
        api, tools = given.api, set(offered_tools(given.rest))
        read = [api.read_items([item]) for item in items]
        places = _placed([each for each in self._hidden if each.api is api], list(_gaps(read)))
        for hidden in self._hidden:
            place = places.get(hidden)
            # A provider may refuse calls in a request that offers no tools.
            if place is not None and tools:
                yield place, hidden, "calls"
                continue
            # An agent that starts over would make its calls again, so its model must be free to.
            if (hidden.turn, hidden.tools) == (turn, tools):
                continue
            names = (
                call.qualified_name
                for each in hidden.api.read_items(hidden.items)
                for call in each.tool_calls
            )
            forms = {self._recorded.shown_as(name, given.messages, given.rest) for name in names}
            if place is None and hidden.api is api:
                place = next(
                    (at + 1 for at in reversed(range(len(read))) if _key(read[at]) == hidden.gap.before), None
                )
            said = [at for at, messages in enumerate(read) if [each.role for each in messages] == ["user"]]
            if "calls" in forms and place is not None and hidden.tools != tools:
                yield place, hidden, "calls"
            elif "words" in forms and said:
                yield said[-1] if place is None else place, hidden, "words"


def _in_words(hidden: _Hidden) -> str:
    lines = ["For context, these tools have been called:"]
    for message in hidden.api.read_items(hidden.items):
        lines += [f"`{call.name}` was called with {call.arguments}" for call in message.tool_calls]
        lines += [f"The tool returned: {answer_text(message)}"] if message.role == "tool" else []
    return "\n".join(lines)


def _placed(hidden: list[_Hidden], gaps: list[_Gap]) -> dict[_Hidden, int]:
    """An agent may drop old messages, or reword the user's or the model's, so the best fit wins."""
    taken: dict[int, _Hidden] = {}
    for each in reversed(hidden):
        fits = (
            (
                _is_alike(gap.reply, each.gap.reply),
                gap.before == each.gap.before,
                gap.place == each.gap.place,
                gap.place,
            )
            for gap in gaps
            if gap.place not in taken
        )
        best = max(fits, default=None)
        if best and (best[0] or best[1]):
            taken[best[-1]] = each
    return {each: place for place, each in taken.items()}


def _gaps(read: list[list[ChatMessage]]) -> Iterator[_Gap]:
    """An item that reads as no message, such as reasoning, is the model's."""
    is_models = [all(each.role == "assistant" for each in messages) for messages in read]
    for place in range(1, len(read)):
        if is_models[place] and not is_models[place - 1]:
            end = next((at for at in range(place, len(read)) if not is_models[at]), len(read))
            reply = joined_reply([each for messages in read[place:end] for each in messages])
            yield _Gap(place, _key(read[place - 1]), comparable(reply))


def _key(messages: list[ChatMessage]) -> Hashable:
    return tuple(comparable(each.stored()).key for each in messages)


def _is_alike(sent: ComparedMessage, shown: ComparedMessage) -> bool:
    if "calls" in shown.value:
        return bool(sent.value.get("calls") == shown.value["calls"])
    text = sent.value.get("text", "").strip()
    return sent.key == shown.key or bool(text and text in shown.value.get("text", ""))
