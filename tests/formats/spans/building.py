"""OTLP documents for tests."""

import json

from relive.formats.spans import assemble, otlp

START = 1_750_000_000_123_456_789
TOOL = {"gen_ai.operation.name": "execute_tool"}
CHAT = {"gen_ai.operation.name": "chat"}


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    kinds = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
    return {kinds[type(value)]: value} if value is not None else {}


def pairs(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items()]


def span(number, attributes=None, *, parent=None, trace=1, name="step", events=(), at=None, **fields):
    """Spans start in the order of their numbers."""
    start = START + (trace * 1000 + number if at is None else at) * 1000
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": start + 500,
        "attributes": pairs(attributes or {}),
        "events": [{"name": event, "attributes": pairs(values)} for event, values in events],
        **fields,
    }


def document(*spans, resource=None):
    group = {"resource": {"attributes": pairs(resource or {})}, "scopeSpans": [{"spans": list(spans)}]}
    return {"resourceSpans": [group]}


def recording(*spans, resource=None):
    [only] = assemble.recordings(otlp.read_spans(document(*spans, resource=resource)))
    return only


def calls(recorded):
    return [(call.name, call.input, call.output) for call in recorded.tool_calls()]


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def asks(*requests):
    """Each request is an id, a name and the arguments."""
    listed = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for call_id, name, arguments in requests
    ]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def told(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def chat(number, messages, reply, extra=None, **fields):
    payloads = {"input.value": json.dumps({"messages": messages}), "output.value": json.dumps(reply)}
    return span(number, CHAT | payloads | (extra or {}), **fields)


def tool(number, name, arguments=None, answer=None, extra=None, **fields):
    payloads = {"input.value": arguments, "output.value": answer}
    return span(number, TOOL | payloads | (extra or {}), name=name, **fields)
