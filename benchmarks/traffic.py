"""The benchmark conversations as OTLP requests: a trace for each user message, a span for each call."""

import json
import os
import time
from itertools import count, islice

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import trials

BATCH = 500


def spans_of(trial, session_id):
    """(trace id, span id, parent id, name, attributes), children first. A model span has all history."""
    messages, answers = trial["messages"], iter(trials.calls_of(trial))
    starts = [at for at, message in enumerate(messages) if message["role"] == "user"]
    for start, stop in zip(starts, [*starts[1:], len(messages)], strict=True):
        trace, root, reply = os.urandom(16), os.urandom(8), None
        for at in range(start + 1, stop):
            message = messages[at]
            if message["role"] == "assistant":
                reply = message.get("content") or reply
                attributes = attributes_of("generation", json.dumps(messages[:at]), json.dumps(message))
                yield trace, os.urandom(8), root, "chat", attributes | {"gen_ai.request.model": "gpt-4o"}
            for name, arguments, answer in islice(answers, len(message.get("tool_calls") or ())):
                yield trace, os.urandom(8), root, name, attributes_of("tool", json.dumps(arguments), answer)
        attributes = attributes_of("agent", messages[start]["content"], reply or "")
        yield trace, root, b"", "turn", attributes | {"session.id": session_id}


def attributes_of(kind, given, output):
    values = {"type": kind, "input": given, "output": output}
    return {f"langfuse.observation.{key}": value for key, value in values.items()}


def encode(spans):
    request = ExportTraceServiceRequest()
    listed = request.resource_spans.add().scope_spans.add().spans
    for trace, span_id, parent, name, attributes in spans:
        now = time.time_ns()
        span = listed.add(trace_id=trace, span_id=span_id, parent_span_id=parent, name=name)
        span.start_time_unix_nano = span.end_time_unix_nano = now
        for key, value in attributes.items():
            span.attributes.add(key=key).value.string_value = value
    return request.SerializeToString()


def requests(data, batches):
    """That many full batches. The conversations come round again as new sessions."""
    conversations, run = trials.read_trials(data), os.urandom(4).hex()
    spans = (
        span
        for lap in count()
        for trial in conversations
        for span in spans_of(trial, f"{trial['id']}-{run}-{lap}")
    )
    return [encode(islice(spans, BATCH)) for _ in range(batches)]


def send(project, body):
    reply = project.api.post(
        "/otel/v1/traces", content=body, headers={"Content-Type": "application/x-protobuf"}
    )
    assert (reply.status_code, reply.content) == (200, b""), reply.content
