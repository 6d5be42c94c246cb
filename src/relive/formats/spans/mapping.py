"""Reading one span of any dialect."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from relive.data.limits import MAX_VALUE_BYTES, LimitError
from relive.data.recording import GENERATION, TOOL, Observation
from relive.formats.json_text import is_too_large
from relive.formats.spans import dialects
from relive.formats.spans.added_dialects import translated
from relive.formats.spans.events import EVENTS_KEY, event_messages, transcript, unread_events
from relive.formats.spans.exact import EXACT, read_exact
from relive.formats.spans.flattened import unflatten
from relive.formats.spans.markers import is_marker
from relive.formats.spans.mlflow_dialect import from_mlflow
from relive.formats.spans.model_calls import read_model_call, read_usage
from relive.formats.spans.raw import Attributes, RawSpan
from relive.formats.spans.span import Span
from relive.formats.spans.status import read_status
from relive.formats.spans.tool_spans import read_tool
from relive.values.decoding import first_of, from_json_text, from_payload, label, structured

_SURELY_SMALL = MAX_VALUE_BYTES // 4
_TRACE_KEYS = frozenset().union(
    *(dialects.SESSION, dialects.USER, dialects.ENVIRONMENT, dialects.TRACE_NAME),
    *(dialects.TRACE_INPUT, dialects.TRACE_OUTPUT, dialects.TRACE_TAGS, dialects.TRACE_METADATA),
)
_PAYLOAD_KEYS = frozenset({*dialects.INPUT, *dialects.OUTPUT})
_NOISE = ("input.mime_type", "output.mime_type", "logfire.json_schema", "logfire.msg", "logfire.msg_template")

model_call_check: ContextVar[Callable[[Span, RawSpan], None] | None] = ContextVar("check", default=None)
"""Gets each model call beside what it was read from. Files are read with one; it would slow the server."""


def to_span(raw: RawSpan) -> Span | None:
    """None for a placeholder that only announces a span."""
    if raw.attributes.get("logfire.span_type") == "pending_span":
        return None
    _check_sizes(raw.attributes)
    for name, fields in raw.events:
        _check_sizes(fields)
        if name in dialects.DETAIL_EVENTS:
            raw.attributes = fields | raw.attributes
    if EXACT in raw.attributes:
        return read_exact(raw)
    from_mlflow(raw)
    attributes = Attributes(translated(raw))
    kind = _type(attributes)
    if _is_framework_step(raw):
        kind = "EVENT"
    elif raw.name == dialects.LOGFIRE_GUARDRAIL:
        kind = "GUARDRAIL"
    observation = Observation(
        raw.id, kind, raw.name, raw.parent_id, start_time=raw.start_time, end_time=raw.end_time
    )
    span = Span(raw.trace_id, observation)
    _read_trace(span, attributes, raw.resource)
    read_status(observation, attributes, raw)
    if observation.type == TOOL:
        read_tool(span, attributes, raw)
    else:
        if any(is_marker(attributes.left[key]) for key in _PAYLOAD_KEYS.intersection(attributes.left)):
            span.warnings.append("the tracer hid or cut an input or an output, so messages may be missing")
        observation.model = label(attributes.take(dialects.MODEL))
        observation.usage = read_usage(attributes)
        if observation.type == GENERATION:
            span.left_out = sorted(read_model_call(observation, attributes, raw))
        else:
            _read_step(observation, attributes, raw)
    attributes.take_all(_NOISE)
    observation.metadata |= _metadata(attributes, dialects.METADATA, "metadata") | attributes.left
    if raw.events and (events := unread_events(raw.events, failed=observation.error is not None)):
        observation.metadata[EVENTS_KEY] = events
    if raw.dropped:
        span.warnings.append(
            f"the tracer dropped {raw.dropped} attributes of {observation.name!r}; "
            "raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and record again"
        )
    if observation.type == GENERATION and (check := model_call_check.get()):
        check(span, raw)
    return span


def _check_sizes(attributes: dict[str, Any]) -> None:
    for key, value in attributes.items():
        if (type(value) is not str or len(value) > _SURELY_SMALL) and is_too_large(value):
            raise LimitError(f"{key[:60]!r} is larger than 32 MiB; record a reference to the value instead")


def _is_framework_step(raw: RawSpan) -> bool:
    """BeeAI names a step's class, and gives a tool's error a span of its own inside the call's."""
    name, given = raw.name.removesuffix(".__call__").rpartition(".")[2], raw.attributes
    if name == "error" and str(given.get("metadata.path")).startswith("tool."):
        return "tool.name" not in given
    return name in dialects.FRAMEWORK_STEPS or given.get("metadata.class_name") in dialects.FRAMEWORK_STEPS


def _type(attributes: Attributes) -> str:
    left = attributes.left
    is_plain = left.pop(dialects.EXPORTED_AS_PLAIN, False)
    declared = attributes.take_all(dialects.TYPES)
    for key, value in declared.items():
        if found := dialects.TYPES[key].get(str(value).strip().lower()):
            return found
    operation = str(first_of(left, *dialects.VERCEL_OPERATION))
    if operation.startswith("ai."):
        return dialects.VERCEL_TYPES.get(operation.partition(" ")[0].rpartition(".")[2], "SPAN")
    if first_of(left, *dialects.TOOL_MARKS):
        return TOOL
    shows_model = first_of(left, *dialects.MODEL, *dialects.MODEL_MARKS) or attributes.has_group("reply")
    return GENERATION if shows_model and not is_plain else "SPAN"


def _read_trace(span: Span, attributes: Attributes, resource: dict[str, Any]) -> None:
    def fact(keys: tuple[str, ...]) -> str | None:
        return label(attributes.take(keys) or (first_of(resource, *keys) if resource else None))

    span.experiment = attributes.group("experiment")
    # Most spans say nothing of their trace.
    is_silent = _TRACE_KEYS.isdisjoint(attributes.left) and _TRACE_KEYS.isdisjoint(resource)
    if is_silent and not attributes.has_group("trace_metadata"):
        return
    span.session_id, span.user_id = fact(dialects.SESSION), fact(dialects.USER)
    span.environment, span.trace_name = fact(dialects.ENVIRONMENT), fact(dialects.TRACE_NAME)
    span.trace_input = from_payload(attributes.take(dialects.TRACE_INPUT))
    span.trace_output = from_payload(attributes.take(dialects.TRACE_OUTPUT))
    tags = structured(attributes.take(dialects.TRACE_TAGS))
    span.trace_tags = [tag for tag in map(label, tags if type(tags) is list else [tags]) if tag]
    span.trace_metadata = _metadata(attributes, dialects.TRACE_METADATA, "trace_metadata")


def _metadata(attributes: Attributes, keys: tuple[str, ...], group: str) -> dict[str, Any]:
    whole = attributes.take(keys)
    if whole is None and not attributes.has_group(group):
        return {}
    whole = from_json_text(whole)
    if type(whole) is not dict:
        whole = {} if whole is None else {"metadata": whole}
    return whole | {key: from_json_text(value) for key, value in attributes.group(group).items()}


def _read_step(observation: Observation, attributes: Attributes, raw: RawSpan) -> None:
    """Any span that is neither a tool call nor a model call."""
    written = attributes.take(dialects.TRANSCRIPT)
    conversation = transcript(written) if written else []
    asked, replied = event_messages(raw.events)
    sent, received = attributes.take(dialects.INPUT), attributes.take(dialects.OUTPUT)
    flat_input, flat_output = attributes.group("messages"), attributes.group("reply")
    said = [message for message in conversation if message["role"] == "user"][-1:]
    ending = [message for message in conversation[-1:] if message["role"] == "assistant"]
    observation.input = _either(sent, flat_input and unflatten(flat_input), asked, said)
    observation.output = _either(received, flat_output and unflatten(flat_output), replied, ending)


def _either(payload: Any, *others: Any) -> Any:
    return next(filter(None, others), None) if payload is None else from_payload(payload)
