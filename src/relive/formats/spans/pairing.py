"""The tool calls of a turn, from its tool spans and from what its model asked for and was told."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from msgspec import structs

from relive.data.recording import APPROVAL_KEY, GENERATION, REJECTED, TOOL, Observation, ToolInfo
from relive.formats.handoffs import retype_handoffs
from relive.formats.spans.approvals import decide, join_paused
from relive.formats.spans.dispatchers import unwrap_dispatchers
from relive.formats.spans.guardrails import screening
from relive.formats.spans.requests import Request, decoded_arguments, requests_of
from relive.formats.spans.tools import (
    ENVELOPE,
    POSITIONAL,
    UNREADABLE,
    bag,
    bare_values,
    drop_markers,
    envelope_content,
    plain_name,
    request_signature,
    set_arguments,
    signature,
    unwrap_call,
)
from relive.messages.asked.roles import OUTPUT_TOOLS_KEY
from relive.messages.envelopes import messages_in
from relive.values.decoding import json_text, label, table
from relive.values.keys import contains, same, value_key
from relive.values.names import name_words

_PLAIN_TYPES = ("SPAN", "CHAIN")
_RESPONSE_CONFIRMED = "Returning structured response"


def reconcile(
    observations: list[Observation],
    wrappers: list[Observation],
    tools: dict[str, ToolInfo],
    response: Any,
) -> list[Observation]:
    """Complete the tool spans in place, and add the calls that only messages show.

    `response` is the structured response with which a graph ended, if any.
    """
    screens = screening(observations)
    generations = [each for each in observations if each.type == GENERATION and each.id not in screens]
    requests = requests_of(generations or _transcript(wrappers))
    if response is not None and requests and _gives(response, requests[-1], generations):
        _mark_reply_tool(requests, observations)
    # A guardrail or an evaluator may be shown the agent's calls, and may give its verdict as a call.
    checks = requests_of([each for each in observations if each.type == GENERATION and each.id in screens])
    requests += [request for request in checks if request.answer and not request.in_history]
    _adopt_plain_spans(observations, requests)
    unwrap_dispatchers(observations, requests)
    _learn_from_parents(observations)
    join_paused(observations)
    spans = [each for each in observations if each.type == TOOL]
    if not spans and not requests:
        return observations  # With no call there is nothing to pair, hand off or decide.
    for call in spans:
        drop_markers(call)  # Before pairing too, since the model's messages may have what the span lacks.
    _pair(spans, requests)
    observations = _in_asked_order(observations, requests)
    for call in spans:
        _apply_schema(call, tools.get(call.name))
    before: dict[str, list[Observation]] = defaultdict(list)
    after: dict[str, list[Observation]] = defaultdict(list)
    # A final answer may have been turned down and given again, so a tool's last call speaks for all.
    is_reply = {request.name: request.is_reply for request in requests}
    for number, request in enumerate(requests, 1):
        if not (request.paired or is_reply[request.name]) and _was_made(request, traced=bool(spans)):
            side = before if request.in_history and generations else after
            side[request.generation.id].append(_call(request, number))
    steps = [each for it in observations for each in (*before.pop(it.id, ()), it, *after.pop(it.id, ()))]
    retype_handoffs(steps)
    decide(steps)
    return steps


def _transcript(wrappers: list[Observation]) -> list[Observation]:
    """With no model call traced, the messages that the agent's own span ends with stand in for one's."""
    agent = next((each for each in wrappers if each.output is not None), None)
    return [structs.replace(agent, input=messages_in(agent.output), output=None)] if agent else []


def _gives(response: Any, request: Request, generations: list[Observation]) -> bool:
    """A graph may get its structured response as the model's last call, of a tool that nothing runs."""
    if request.answer:
        return json_text(request.answer["content"]).startswith(_RESPONSE_CONFIRMED)
    is_final = bool(generations) and request.generation is generations[-1] and not request.in_history
    return is_final and all(str(field) in json_text(response) for field in table(request.arguments))


def _mark_reply_tool(requests: list[Request], steps: list[Observation]) -> None:
    name = requests[-1].name
    if not any(step.type == TOOL and step.name == name for step in steps):
        for asker in (request.generation for request in requests if request.name == name):
            asker.request = (asker.request or {}) | {OUTPUT_TOOLS_KEY: [name]}


def _in_asked_order(observations: list[Observation], requests: list[Request]) -> list[Observation]:
    """An export's clock may be too coarse to order quick calls, and its own order may be newest first."""
    tied: dict[Hashable, deque[Observation]] = defaultdict(deque)
    for call in filter(None, (request.paired for request in requests)):
        if call.start_time and call.start_time == call.end_time:
            tied[call.parent_id, call.start_time].append(call)
    moved = {id(call): calls for calls in tied.values() if len(calls) > 1 for call in calls}
    return [moved[id(each)].popleft() if id(each) in moved else each for each in observations]


def _adopt_plain_spans(observations: list[Observation], requests: list[Request]) -> None:
    """A span is a tool call if it has the name of one that a model asked for, and no tool span has."""
    if not requests:
        return
    untraced = {request.name for request in requests} - {it.name for it in observations if it.type == TOOL}
    for observation in observations if untraced else ():
        if observation.type in _PLAIN_TYPES and plain_name(observation.name) in untraced:
            observation.type = TOOL
            observation.captured = observation.output is not None or observation.error is not None
            unwrap_call(observation, enveloped=True)


def _learn_from_parents(observations: list[Observation]) -> None:
    by_id = {each.id: each for each in observations}
    # For each span, the tool call that it is part of, with only plain spans between them.
    hosts: dict[str | None, Observation] = {}
    for each in observations:
        host, parent = hosts.get(each.parent_id), by_id.get(each.parent_id or "")
        if each.type == TOOL and host and _is_same_call(host, each):
            _merge(each, into=host)
        if each.type != TOOL:
            if host and each.type in _PLAIN_TYPES:
                hosts[each.id] = host
            continue
        hosts[each.id] = each
        if parent and "." in each.name and (name := label(parent.metadata.get("tool.name"))):
            # The span bears the path of the tool's code. The step that chose the tool has its name.
            each.name, each.input = name, table(parent.metadata.get("tool.parameters")) or each.input


def _is_same_call(outer: Observation, inner: Observation) -> bool:
    """Two tracers, or a framework's two layers, give one call a span inside a span."""
    if outer.call_id and inner.call_id:
        return outer.call_id == inner.call_id
    if outer.name != inner.name or outer.input is None or inner.input is None:
        return outer.name == inner.name
    return _overlap(outer.input, inner.input) or bare_values(outer) == bare_values(inner)


def _merge(inner: Observation, into: Observation) -> None:
    into.call_id = into.call_id or inner.call_id
    if into.input is None or (POSITIONAL in into.metadata and inner.input is not None):
        into.metadata.pop(POSITIONAL, None)
        into.input = inner.input
        into.metadata |= {key: inner.metadata[key] for key in (POSITIONAL, ENVELOPE) if key in inner.metadata}
    if not into.captured:
        into.output, into.error, into.level = inner.output, inner.error, inner.level
        into.captured = inner.captured
    inner.type, inner.captured = "SPAN", True


def _overlap(left: Any, right: Any) -> bool:
    """One may spell out defaults that the other leaves out."""
    return contains(left, right) or contains(right, left)


def _readings(call: Observation) -> Iterator[Any]:
    """Each way in which a span's input may be the arguments."""
    if call.input is not None:
        yield call.input
        if (inside := envelope_content(call.input)) is not None:
            yield inside
        if key := label(call.metadata.get(ENVELOPE)):
            yield {key: call.input}


def _words(name: str) -> Hashable:
    return tuple(name_words(name))


# What a request and its span have in common, from the surest evidence to the weakest.
_EVIDENCE: list[tuple[Callable[[Request], Hashable], Callable[[Observation], Iterable[Hashable]]]] = [
    (lambda it: (it.id, value_key(it.arguments)), lambda call: [(call.call_id or "", value_key(call.input))]),
    (lambda it: it.id, lambda call: [call.call_id or ""]),
    (
        lambda it: (it.name, value_key(it.arguments)),
        lambda call: ((call.name, value_key(reading)) for reading in _readings(call)),
    ),
    (
        lambda it: (it.name, bag(table(it.arguments).values())),
        lambda call: [] if call.input is None else [(call.name, bare_values(call))],
    ),
    (
        lambda it: request_signature(it.name, it.arguments),
        lambda call: [] if call.input is None else [signature(call)],
    ),
    (lambda it: _words(it.name), lambda call: [_words(call.name)]),
    (lambda it: value_key(it.arguments), lambda call: map(value_key, _readings(call)) if call.input else []),
]
_BY_NAME_ALONE = _EVIDENCE[5][0]


def _pair(spans: list[Observation], requests: list[Request]) -> None:
    """Give each span its request. Those with equal evidence pair in order."""
    for request_key, span_keys in _EVIDENCE:
        unpaired = [request for request in requests if not request.paired]
        if not spans or not unpaired:
            return
        queues: dict[Hashable, deque[Request]] = defaultdict(deque)
        for request in unpaired:
            queues[request_key(request)].append(request)
        by_name = unpaired if request_key is _BY_NAME_ALONE else ()
        rivals = Counter((id(it.generation), it.name) for it in by_name) if by_name else None
        left = []
        for call in spans:
            if queue := next(filter(None, map(queues.get, span_keys(call))), None):
                request = queue.popleft()
                request.paired, call.name = call, request.name
                # Calls of one reply may start in any order, so one's arguments must not get another's answer.
                has_rivals = rivals and rivals[id(request.generation), request.name] > 1
                if not has_rivals or (call.input is None and not call.captured):
                    _complete(call, request)
            else:
                left.append(call)
        spans = left


def _complete(call: Observation, request: Request) -> None:
    asked = request.arguments
    same_id = call.call_id is not None and call.call_id == request.id
    call.call_id = call.call_id or request.id
    if type(asked) is dict and (
        call.input is None
        or any(same(reading, asked) for reading in _readings(call))
        or bare_values(call) == bag(asked.values())
        or (call.input and same(call.input, decoded_arguments(envelope_content(asked))))
        or (same_id and asked and not asked.keys() & call.input.keys())
    ):
        set_arguments(call, asked)
    if request.answer and not call.captured and (same_id or _overlap(call.input, asked)):
        _take_answer(call, request.answer)
    drop_markers(call)


def _apply_schema(call: Observation, tool: ToolInfo | None) -> None:
    """Where no request shows the arguments' names, the tool's schema may."""
    schema = (tool.parameters if tool else None) or {}
    properties = schema.get("properties")
    takes_none = properties == {} and not schema.get("additionalProperties")
    if takes_none and call.input is None and UNREADABLE not in call.metadata:
        call.input = {}
    if type(properties) is not dict or not call.input:
        return
    if POSITIONAL in call.metadata and type(values := call.input.get("args")) is list:
        named = {name: value for name, value in call.input.items() if name != "args"}
        names = [name for name in properties if name not in named]
        if len(values) <= len(names):
            set_arguments(call, dict(zip(names, values, strict=False)) | named)
        return
    for reading in _readings(call):
        if type(reading) is dict and reading.keys() <= properties.keys():
            set_arguments(call, reading)
            return


def _was_made(request: Request, traced: bool) -> bool:
    """With no span, an answer proves the call. Where tools are never traced, so does asking for it."""
    if request.in_history and traced:
        return False
    return request.answer is not None or not traced


def _call(request: Request, number: int) -> Observation:
    generation = request.generation
    call = Observation(f"{generation.id}-call-{number}", TOOL, request.name, generation.id, request.id)
    call.input, call.captured = request.arguments if type(request.arguments) is dict else None, False
    if request.answer:
        _take_answer(call, request.answer)
    drop_markers(call)
    return call


def _take_answer(call: Observation, answer: dict[str, Any]) -> None:
    call.output = answer["content"]
    call.captured = call.output is not None
    if answer.get(APPROVAL_KEY) == REJECTED:
        call.metadata[APPROVAL_KEY] = REJECTED
    if answer.get("is_error"):
        call.level, call.error = "ERROR", json_text(call.output)
