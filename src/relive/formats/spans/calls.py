"""The tool calls of a turn, from its tool spans and from what its model calls asked for and were told."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import takewhile
from typing import Any

from msgspec import Struct

from relive.formats.spans.decoding import structured
from relive.formats.spans.messages import as_text
from relive.formats.spans.tools import plain_name, positional_values, unwrap_call, without_envelope
from relive.model.history import Message
from relive.model.recording import GENERATION, TOOL, Observation, ToolInfo
from relive.values.keys import same, value_key
from relive.values.names import name_words

_CARRIES_THE_REPLY = ("final_result", "final_answer")
_PLAIN_TYPES = ("SPAN", "CHAIN")


class Request(Struct, eq=False):
    """A call that a model asked for."""

    id: str | None
    name: str
    arguments: Any
    generation: Observation
    answer: Message | None = None
    span: Observation | None = None
    in_history: bool = False
    """It was made before the model call in whose messages it was seen."""


def reconcile(observations: list[Observation], tools: dict[str, ToolInfo]) -> list[Observation]:
    """Complete the tool spans in place, and add the calls that only messages show."""
    requests = _requests([each for each in observations if each.type == GENERATION])
    _adopt_plain_spans(observations, requests)
    _merge_wrappers(observations)
    spans = [each for each in observations if each.type == TOOL]
    _pair(spans, requests)
    for call in spans:
        _name_arguments(call, tools.get(call.name))
    before: dict[int, list[Observation]] = defaultdict(list)
    after: dict[int, list[Observation]] = defaultdict(list)
    for number, request in enumerate(requests, 1):
        if not request.span and _was_made(request, traced=bool(spans)):
            (before if request.in_history else after)[id(request.generation)].append(_call(request, number))
    if not before and not after:
        return observations
    return [each for it in observations for each in (*before.get(id(it), ()), it, *after.get(id(it), ()))]


def calls_in(message: Any) -> list[tuple[str | None, str, Any]]:
    """The id, name and arguments of each call in a message."""
    calls = message.get("tool_calls") if type(message) is dict else None
    return [(call.get("id"), call["function"]["name"], call["function"]["arguments"]) for call in calls or ()]


def messages_of(generation: Observation) -> list[Message]:
    sent = generation.input
    return sent if type(sent) is list and sent and type(sent[-1]) is dict and "role" in sent[-1] else []


def _requests(generations: list[Observation]) -> list[Request]:
    requests: list[Request] = []
    waiting: dict[str, deque[Request]] = defaultdict(deque)

    def note(message: Any, generation: Observation, in_history: bool) -> None:
        for call_id, name, arguments in calls_in(message):
            requests.append(Request(call_id, name, structured(arguments), generation, in_history=in_history))
            waiting[call_id or name].append(requests[-1])

    for generation in generations:
        first = generation is generations[0]
        for message in _news(messages_of(generation), waiting, first):
            if first:
                note(message, generation, in_history=True)
            if message["role"] == "tool":
                _give_answer(message, waiting)
        # An id that is used again belongs to the newer call.
        for call_id, _, _ in calls_in(generation.output):
            waiting.pop(call_id or "", None)
        note(generation.output, generation, in_history=False)
    return requests


def _news(messages: list[Message], waiting: dict[str, deque[Request]], first: bool) -> list[Message]:
    """The end of a history, back to the calls that still wait; for a turn's first, back to the user."""
    if first:
        return [*takewhile(lambda message: message["role"] != "user", reversed(messages))][::-1]
    unseen = {key: len(queue) for key, queue in waiting.items()}
    news = []
    for message in reversed(messages):
        if not unseen:
            break
        if message["role"] == "assistant":
            keys = [call_id or name for call_id, name, _ in calls_in(message)]
            if not any(key in unseen for key in keys):
                break
            for key in keys:
                if key in unseen:
                    unseen[key] -= 1
                    if not unseen[key]:
                        del unseen[key]
        news.append(message)
    return news[::-1]


def _give_answer(message: Message, waiting: dict[str, deque[Request]]) -> None:
    key = next((key for key in (message.get("tool_call_id"), message.get("name")) if key in waiting), None)
    if key is None and not message.get("tool_call_id") and len(waiting) == 1:
        key = next(iter(waiting))
    if key is not None:
        waiting[key].popleft().answer = message
        if not waiting[key]:
            del waiting[key]


def _adopt_plain_spans(observations: list[Observation], requests: list[Request]) -> None:
    """A span is a tool call if it has the name of one that a model asked for, and no tool span has."""
    untraced = {request.name for request in requests} - {it.name for it in observations if it.type == TOOL}
    for observation in observations if untraced else ():
        if observation.type in _PLAIN_TYPES and plain_name(observation.name) in untraced:
            observation.type = TOOL
            observation.captured = observation.output is not None or observation.error is not None
            unwrap_call(observation)


def _merge_wrappers(observations: list[Observation]) -> None:
    """Two tracers, or a framework's two layers, give one call a span inside a span."""
    by_id = {each.id: each for each in observations}
    for inner in reversed(observations):
        outer = by_id.get(inner.parent_id or "") if inner.type == TOOL else None
        if outer and outer is not inner and outer.type == TOOL and _is_same_call(outer, inner):
            inner.type = "SPAN"
            outer.call_id = outer.call_id or inner.call_id
            if outer.input is None:
                outer.input = inner.input
            if not outer.captured:
                outer.output, outer.error, outer.captured = inner.output, inner.error, inner.captured
            inner.captured = True


def _is_same_call(outer: Observation, inner: Observation) -> bool:
    if outer.call_id and inner.call_id:
        return outer.call_id == inner.call_id
    unknown = outer.input is None or inner.input is None
    return outer.name == inner.name and (unknown or same(outer.input, inner.input))


def _pair(spans: list[Observation], requests: list[Request]) -> None:
    """Give each span its request, by the surest evidence first. Equal ones pair in order."""
    for request_key, span_keys in _EVIDENCE:
        queues: dict[Hashable, deque[Request]] = defaultdict(deque)
        for request in requests if spans else ():
            if not request.span:
                queues[request_key(request)].append(request)
        unpaired = []
        for call in spans:
            if queue := next(filter(None, map(queues.get, span_keys(call))), None):
                _complete(call, queue.popleft())
            else:
                unpaired.append(call)
        spans = unpaired


def _spellings(call: Observation) -> Iterator[Hashable]:
    if call.input is not None:
        yield value_key(call.input)
        if (inside := without_envelope(call.input)) is not None:
            yield value_key(inside)


def _words(name: str) -> Hashable:
    return tuple(name_words(name))


_EVIDENCE: list[tuple[Callable[[Request], Hashable], Callable[[Observation], Iterable[Hashable]]]] = [
    (lambda it: it.id, lambda call: [call.call_id] if call.call_id else []),
    (
        lambda it: (it.name, value_key(it.arguments)),
        lambda call: ((call.name, key) for key in _spellings(call)),
    ),
    (lambda it: _words(it.name), lambda call: [_words(call.name)]),
    (lambda it: value_key(it.arguments), lambda call: _spellings(call) if call.input else []),
]


def _complete(call: Observation, request: Request) -> None:
    request.span = call
    asked = request.arguments
    agrees = value_key(asked) in _spellings(call)
    call.name = request.name
    call.call_id = call.call_id or request.id
    if type(asked) is dict and (call.input is None or agrees):
        call.input = asked
        call.metadata.pop("arguments", None)
    if request.answer and not call.captured:
        _take_answer(call, request.answer)


def _name_arguments(call: Observation, tool: ToolInfo | None) -> None:
    """Where no request shows the arguments' names, the tool's schema may."""
    properties = (tool.parameters or {}).get("properties") if tool else None
    if type(properties) is not dict:
        return
    if call.input is None and "arguments" in call.metadata:
        values, named = positional_values(call.metadata["arguments"])
        names = [name for name in properties if name not in named]
        if len(values) <= len(names):
            call.input = dict(zip(names, values, strict=False)) | named
            del call.metadata["arguments"]
    elif call.input and not call.input.keys() & properties.keys():
        inside = without_envelope(call.input)
        call.input = call.input if inside is None else inside


def _was_made(request: Request, traced: bool) -> bool:
    """With no span, an answer proves the call. Where tools are never traced, so does asking for it."""
    output_tools = (request.generation.request or {}).get("output_tools")
    if request.name in _CARRIES_THE_REPLY or (type(output_tools) is list and request.name in output_tools):
        return False
    return not (request.in_history and traced) and (request.answer is not None or not traced)


def _call(request: Request, number: int) -> Observation:
    generation = request.generation
    call = Observation(f"{generation.id}-call-{number}", TOOL, request.name, generation.id, request.id)
    call.input = request.arguments if type(request.arguments) is dict else None
    if request.arguments == "":
        call.input = {}
    call.captured = False
    if request.answer:
        _take_answer(call, request.answer)
    return call


def _take_answer(call: Observation, answer: Message) -> None:
    call.output = answer.get("content")
    call.captured = call.output is not None
    if answer.get("is_error"):
        call.level, call.error = "ERROR", as_text(call.output)
