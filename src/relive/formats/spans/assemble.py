"""From spans to turns and sessions. All that takes more than one span to know is decided here."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import filterfalse
from typing import Any

from msgspec import Struct, structs

from relive.data.history import History
from relive.data.recording import GENERATION, TOOL, Observation, ToolInfo, Turn
from relive.formats.recording import Recording
from relive.formats.spans.approvals import RAN_THOUGH_REJECTED
from relive.formats.spans.continuations import group_into_turns
from relive.formats.spans.exchange import graph_response, turn_input, turn_output
from relive.formats.spans.guardrails import (
    EVALUATOR,
    GUARDRAIL,
    is_evaluation,
    mark_guardrails,
    only_looks,
    was_stopped,
    within,
)
from relive.formats.spans.markers import lacks_a_part
from relive.formats.spans.pairing import reconcile
from relive.formats.spans.pauses import PAUSED, RESUMED, resumption
from relive.formats.spans.requests import newest_first, requests_in
from relive.formats.spans.side_calls import answered_replies, has_rival_replies, without_asides
from relive.formats.spans.span import TRACE, Span
from relive.formats.spans.tools import POSITIONAL
from relive.messages.asked.in_text import recorded_text_calls
from relive.messages.asked.roles import is_output_tool
from relive.messages.left_out import left_out_warnings
from relive.messages.table import MessageTable, is_chat

_WRAPPERS = ("SPAN", "AGENT", "CHAIN")
_UNKNOWN = ToolInfo()


def session_of(spans: Iterable[Span]) -> str | None:
    return stated(spans, "session_id")


def stated(spans: Iterable[Span], fact: str) -> str | None:
    """What the spans of one trace say of it. The root's word wins, then that of the earliest span."""
    stating = [span for span in spans if getattr(span, fact)]
    return getattr(min(stating, key=authority), fact) if stating else None


def authority(span: Span) -> tuple[bool, bool, str, str]:
    """Where spans disagree about their trace, the lowest is right. Arrival order plays no part."""
    observation = span.observation
    return (
        observation.type != TRACE,
        bool(observation.parent_id),
        observation.start_time or "~",
        observation.id,
    )


def turn_of(spans: Iterable[Span]) -> Turn:
    """The turn that one trace's spans make. The spans are left as they are."""
    trace = unique(spans)
    return _turn([trace], _tools(trace), [])


def is_one_turn(trace: list[Span]) -> bool:
    """False for an evaluator's trace, which is no turn, and for one that holds a whole chat."""
    return not is_evaluation([span.observation for span in trace]) and len(_cut_at_messages(trace, [])) == 1


def recordings(spans: Iterable[Span]) -> list[Recording]:
    """One recording for each session. A trace that names no session is a session of its own."""
    traces: dict[str, list[Span]] = defaultdict(list)
    for span in unique(spans):
        traces[span.trace_id].append(span)
    sessions: dict[str, list[list[Span]]] = defaultdict(list)
    for trace_id, trace in traces.items():
        sessions[session_of(trace) or trace_id].append(trace)
    return [_recording(session_id, its_traces) for session_id, its_traces in sessions.items()]


def unique(spans: Iterable[Span]) -> list[Span]:
    """A span that was sent again counts once. The later copy may be the more complete."""
    return list(
        {(s.trace_id, s.observation.id, s.observation.type == TRACE, s.position): s for s in spans}.values()
    )


def _recording(session_id: str, traces: list[list[Span]]) -> Recording:
    rated, traces = _without_evaluations(traces)
    spans = [span for trace in traces for span in trace]
    if all(span.position is not None for span in spans):
        traces.sort(key=lambda trace: min(trace, key=authority).position or 0)
    else:
        traces.sort(key=lambda trace: _start(span.observation for span in trace) or "~")
    recording = Recording(session_id, tools=_tools(spans))
    doubts: list[str] = []
    parts = [part for trace in traces for part in _cut_at_messages(trace, doubts)]
    recording.traces = [_turn(group, recording.tools, doubts) for group in group_into_turns(parts)]
    _forget_output_tools(recording)
    opening = sorted(traces[0], key=authority)
    recording.environment = _first([*opening, *spans], "environment")
    if user_id := _first([*opening, *spans], "user_id"):
        recording.metadata["userId"] = user_id
    share_histories(recording)
    found = [*(warning for span in spans for warning in span.warnings), *_gaps(recording)]
    found += [*_missing_parents(spans), *rated, *doubts]
    found += left_out_warnings({name for span in spans for name in span.left_out})
    recording.warnings = list(dict.fromkeys(found))
    return recording


def _without_evaluations(traces: list[list[Span]]) -> tuple[list[str], list[list[Span]]]:
    """An evaluator's own trace is about the session, and is no turn of it. The warnings come first."""
    warnings, kept = [], []
    for trace in traces:
        if len(traces) > 1 and is_evaluation([span.observation for span in trace if span.position is None]):
            warnings.append(
                f"left out: the trace of the evaluator {min(trace, key=authority).observation.name}"
            )
        else:
            kept.append(trace)
    return (warnings, kept) if kept else ([], traces)


def _cut_at_messages(trace: list[Span], warnings: list[str]) -> list[list[Span]]:
    """Under a span with no input or output, such as a script's `main`, a trace may hold a whole chat."""
    steps = [span.observation for span in trace if span.position is None]
    if sum(step.type == GENERATION for step in steps) < 2 or _first(trace, "trace_input") is not None:
        return [trace]
    steps = _in_starting_order(steps)
    wrappers, generations = _outer_steps([step for step in steps if step.type != TRACE])
    wrappers += [step for step in steps if step.type == TRACE]
    if any(each.type == "AGENT" or (each.input, each.output) != (None, None) for each in wrappers):
        return [trace]
    places = {step.id: at for at, step in enumerate(steps) if step.type != TRACE}
    cuts = []
    for reply, generation in answered_replies(generations):
        after, cut = places[reply.id], places[generation.id]
        while after < (parent := places.get(steps[cut].parent_id or "", -1)) < cut:
            cut = parent
        around = steps[places[parent_id]] if (parent_id := steps[cut].parent_id or "") in places else None
        # Within one run of an agent, or after a tool, the next message is the program's own.
        is_own = around is not None and (around.type == "AGENT" or around.input is not None)
        if not is_own and all(step.type != TOOL for step in steps[after : places[generation.id]]):
            cuts.append(cut)
    # A model that calls its tools in text gets their answers in the user's role.
    is_all_text = not any(requests_in(each.output, each) for each in generations)
    if not cuts or (is_all_text and recorded_text_calls(Recording("", traces=[turn_of(trace)]))):
        return [trace]
    trace_id = trace[0].trace_id
    warnings.append(f"trace {trace_id} has {len(cuts) + 1} user messages, and each was read as a turn")
    parts: list[list[Span]] = [[] for _ in range(len(cuts) + 1)]
    for span in trace:
        part = bisect_right(cuts, places.get(span.observation.id, 0))
        parts[part].append(structs.replace(span, trace_id=f"{trace_id}-{part + 1}") if part else span)
    return parts


def share_histories(recording: Recording) -> None:
    """Keep each message once, however many model calls repeat it."""
    table = MessageTable()
    for generation in recording.generations():
        if isinstance(messages := generation.stored_input, History) or is_chat(messages):
            generation.input = table.share(messages)


def _turn(traces: list[list[Span]], tools: dict[str, ToolInfo], warnings: list[str]) -> Turn:
    """The first of a turn's traces has the user's message, and the last the reply."""
    rankings = [sorted(trace, key=authority) for trace in traces]
    ranked = [span for ranking in rankings for span in ranking]
    tags = list(dict.fromkeys(tag for span in ranked for tag in span.trace_tags))
    if any(span.position is not None for span in ranked):
        head = ranked[0].observation
        whole = head if head.type == TRACE else Observation(ranked[0].trace_id, TRACE)
        return _written_turn(whole, [span for span in traces[0] if span.observation.type != TRACE], tags)
    runs = [_run(trace, its_ranking) for trace, its_ranking in zip(traces, rankings, strict=True)]
    first, last = runs[0], runs[-1]
    agent_spans = [step for step in last.wrappers if step.type != TRACE]
    response = graph_response([last.declared_output, *(each.output for each in last.wrappers)])
    steps = [step for run in runs for step in run.steps]
    observations = reconcile(steps, agent_spans, tools, response)
    mark_guardrails(observations)
    everything = [span.observation for span in ranked]
    turn = Turn(ranked[0].trace_id, tags=tags, observations=observations, start_time=_start(everything))
    turn.end_time = max(filter(None, (each.end_time for each in everything)), default=None)
    turn.name = _first(ranked, "trace_name") or ranked[0].observation.name or None
    known = {each.id for each in last.steps}
    roots = [each for each in last.steps if each.parent_id not in known and each.type != EVALUATOR]
    turn.error = next((root.error for root in roots[-1:] if root.type != TOOL), None)
    for span in reversed(ranked):
        turn.metadata |= span.trace_metadata
    # Pairing may have shown that a plain span is a tool call, whose model calls are not the agent's.
    outer = [each for run in runs for each in _outer_steps(run.steps)[1]]
    generations = without_asides(outer)
    inputs = [each.input for each in first.wrappers if each.type != TOOL]
    outputs = [each.output for each in last.wrappers if each.type != TOOL]
    # Text that answers a question of the graph's own is the user's message.
    answer = first.resumed_with
    turn.input = answer if type(answer) is str else turn_input(first.declared_input, inputs, generations)
    is_stated = any(each is not None for each in (last.declared_output, *outputs))
    speaking = [] if was_stopped(observations) else outer if is_stated else generations
    if speaking and not is_stated and (speaking[-1] is not outer[-1] or has_rival_replies(speaking)):
        warnings.append(
            f"trace {turn.id} does not say which model call gave the reply, so it was taken from span "
            f"{speaking[-1].id}; if that is wrong, set the output of the root span"
        )
    turn.output = turn_output(last.declared_output, outputs, speaking, response)
    return turn


class _Run(Struct):
    """One trace of a turn. `wrappers` are the spans around all of its work, outermost first."""

    steps: list[Observation]
    wrappers: list[Observation]
    declared_input: Any
    declared_output: Any
    resumed_with: Any


def _run(trace: list[Span], ranked: list[Span]) -> _Run:
    steps = _in_starting_order([_copy(span) for span in trace if span.observation.type != TRACE])
    _retype_wrappers(steps)
    whole = [span.observation for span in ranked[:1] if span.observation.type == TRACE]
    resumed = resumption(trace)
    if resumed is not None and steps:
        steps[0].metadata[RESUMED] = resumed
    wrappers = [*whole, *_outer_steps(steps)[0]]
    return _Run(steps, wrappers, _first(ranked, "trace_input"), _first(ranked, "trace_output"), resumed)


def _written_turn(whole: Observation, parts: list[Span], tags: list[str]) -> Turn:
    turn = Turn(whole.id, whole.name or None, whole.input, whole.output, whole.error, tags=tags)
    turn.start_time, turn.end_time, turn.metadata = whole.start_time, whole.end_time, dict(whole.metadata)
    turn.observations = [_copy(span) for span in sorted(parts, key=lambda span: span.position or 0)]
    return turn


def _copy(span: Span) -> Observation:
    return structs.replace(span.observation, metadata=dict(span.observation.metadata))


def _in_starting_order(observations: list[Observation]) -> list[Observation]:
    """Of spans that began together, a parent is first, and then one that ended at once."""
    by_start = {each.start_time or "~": each for each in observations}
    if len(by_start) == len(observations):
        return [by_start[start] for start in sorted(by_start)]
    by_id = {each.id: each for each in observations}
    depths: dict[str, int] = {}
    for observation in observations:
        chain, link = [], observation
        while link.id not in depths:
            depths[link.id] = 0
            parent = by_id.get(link.parent_id or "")
            if not parent or parent.start_time != link.start_time:
                break
            chain.append(link.id)
            link = parent
        for depth, each in enumerate(reversed(chain), depths[link.id] + 1):
            depths[each] = depth
    return sorted(
        observations, key=lambda it: (it.start_time or "~", depths[it.id], it.end_time != it.start_time)
    )


def _retype_wrappers(observations: list[Observation]) -> None:
    """A model call directly around model calls repeats them, and their tokens."""
    generations = {each.id: each for each in observations if each.type == GENERATION}
    inside: dict[str, list[Observation]] = defaultdict(list)
    for generation in generations.values():
        if generation.parent_id in generations and generation.parent_id != generation.id:
            inside[generation.parent_id].append(generation)
    for outer_id, inner in inside.items():
        outer = generations[outer_id]
        outer.type = "SPAN"
        if len(inner) == 1:
            _fill(inner[0], outer)


def _fill(inner: Observation, outer: Observation) -> None:
    """Of two tracers around one model call, either may have seen more."""
    for name in ("input", "output", "model", "usage"):
        if getattr(inner, name) is None:
            setattr(inner, name, getattr(outer, name))
    if len([*newest_first(outer)]) > len([*newest_first(inner)]):
        inner.input = outer.input
    if requests_in(outer.output, outer) and not requests_in(inner.output, inner):
        inner.output = outer.output
    inner.request = (outer.request or {}) | (inner.request or {}) or None


def _outer_steps(observations: list[Observation]) -> tuple[list[Observation], list[Observation]]:
    """The spans around the agent's whole work, outermost first, and the model calls that are its own."""
    known = {each.id for each in observations}
    children: dict[str | None, list[Observation]] = defaultdict(list)
    for each in filterfalse(only_looks, observations):
        children[each.parent_id if each.parent_id in known else None].append(each)
    wrappers, level = [], children[None]
    while len(level) == 1 and level[0].type in _WRAPPERS:
        wrappers.append(level[0])
        level = children.pop(level[0].id, [])
    hidden = within(observations, (TOOL, GUARDRAIL, EVALUATOR))
    return wrappers, [each for each in observations if each.type == GENERATION and each.id not in hidden]


def _tools(spans: list[Span]) -> dict[str, ToolInfo]:
    tools = {span.observation.name: span.tool for span in spans if span.tool}
    for request in (span.observation.request or {} for span in spans if span.position is None):
        for schema in request.get("tools", ()):
            name, offered = schema["function"]["name"], schema["function"]
            known = tools.get(name, _UNKNOWN)
            if known.parameters is None:
                tools[name] = ToolInfo(
                    None, offered.get("description", known.description), offered.get("parameters")
                )
    return tools


def _forget_output_tools(recording: Recording) -> None:
    requests = [step.request for step in recording.select() if step.request]
    for name in recording.tools.keys() - {call.name for call in recording.tool_calls()}:
        if any(is_output_tool(name, request) for request in requests):
            del recording.tools[name]


def _missing_parents(spans: list[Span]) -> Iterable[str]:
    known = {(span.trace_id, span.observation.id) for span in spans}
    for span in spans:
        if span.needs_parent and (span.trace_id, span.observation.parent_id) not in known:
            yield f"a part of trace {span.trace_id} is missing: it was still running, or a page was not given"


def _gaps(recording: Recording) -> Iterable[str]:
    for number, turn in enumerate(recording.traces, 1):
        if turn.user_message() is None:
            yield f"turn {number}: no user message was found; give the case a prompt"
        if lacks_a_part(turn.input) or lacks_a_part(turn.output):
            yield f"turn {number}: the user's message or the reply has a marker in place of a file or a text"
        for call in turn.tool_calls:
            if not call.captured and PAUSED in call.metadata:
                yield f"turn {number}: {call.name} paused and was never resumed, so its stub is a miss"
            elif not call.captured:
                yield f"turn {number}: the answer of {call.name} was not captured, so its stub is a miss"
            if RAN_THOUGH_REJECTED in call.metadata:
                yield f"turn {number}: {call.name} was resumed with a no, so it counts as rejected"
            if call.name.endswith(".__call__"):
                yield f"turn {number}: {call.name} was traced without its tool's name, so no call matches it"
            if call.input is None:
                yield f"turn {number}: the arguments of {call.name} were not captured, so no call matches it"
            elif POSITIONAL in call.metadata:
                yield f"turn {number}: {call.name} was traced with unnamed arguments; pass them by keyword"


def _start(observations: Iterable[Observation]) -> str | None:
    return min(filter(None, (each.start_time for each in observations)), default=None)


def _first(spans: list[Span], fact: str) -> Any:
    for span in spans:
        if (value := getattr(span, fact)) is not None:
            return value
    return None
