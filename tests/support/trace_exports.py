"""One conversation, as each tracing service gives it out."""

import base64
import json

PROMPT, REPLY = "Lend me the atlas", "It is yours until May."
CALLS = [("find_book", {"title": "atlas"}, {"book": "B7"}), ("lend_book", {"book": "B7"}, {"until": "May"})]
SECONDS = 1_770_000_000


def steps():
    """The number, name and GenAI attributes of the agent's span and of its children."""
    yield 1, "desk", {"gen_ai.operation.name": "invoke_agent", "input.value": PROMPT, "output.value": REPLY}
    for number, (name, arguments, answer) in enumerate(CALLS, 2):
        payloads = {
            "gen_ai.tool.call.arguments": json.dumps(arguments),
            "gen_ai.tool.call.result": json.dumps(answer),
        }
        yield number, f"execute_tool {name}", {"gen_ai.tool.name": name} | payloads


def tempo_batches():
    def encoded(number, size):
        return base64.b64encode(number.to_bytes(size)).decode()

    spans = [
        {
            "traceId": encoded(7, 16),
            "spanId": encoded(number, 8),
            **({"parentSpanId": encoded(1, 8)} if number > 1 else {}),
            "name": name,
            "kind": "SPAN_KIND_INTERNAL",
            "startTimeUnixNano": str((SECONDS + number) * 10**9),
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in values.items()],
            "status": {},
        }
        for number, name, values in steps()
    ]
    return [{"resource": {}, "scopeSpans": [{"scope": {"name": "shop"}, "spans": spans}]}]


def jaeger_trace():
    spans = [
        {
            "traceID": "7",
            "spanID": f"{number:016x}",
            "operationName": name,
            "references": [{"refType": "CHILD_OF", "traceID": "7", "spanID": "1"}] if number > 1 else [],
            "startTime": (SECONDS + number) * 10**6,
            "duration": 900,
            "tags": [{"key": key, "type": "string", "value": value} for key, value in values.items()],
            "logs": [],
            "processID": "p1",
            "warnings": None,
        }
        for number, name, values in steps()
    ]
    process = {"serviceName": "shop", "tags": [{"key": "session.id", "type": "string", "value": "s"}]}
    return {"traceID": "7", "spans": spans, "processes": {"p1": process}, "warnings": None}


def langfuse_rows(session="s", trace="t", day=1, **fields):
    """The session's id is on the root alone, and the answers are in the metadata."""
    return [
        {
            "id": f"{trace}-{number}",
            "traceId": trace,
            "projectId": "p",
            "parentObservationId": f"{trace}-1" if number > 1 else None,
            "isRootObservation": number == 1,
            "type": "TOOL" if number > 1 else "AGENT",
            "name": name,
            "startTime": f"2026-03-{day:02}T10:00:0{number}.000Z",
            "endTime": f"2026-03-{day:02}T10:00:0{number}.500Z",
            "sessionId": "" if number > 1 else session,
            "input": values.pop("input.value", None),
            "output": values.pop("output.value", None),
            "metadata": {f"attributes.{key}": value for key, value in values.items()},
            **fields,
        }
        for number, name, values in steps()
    ]


def langsmith_runs():
    """The second tool calls another one, which is not the agent's call."""
    runs = [("CHAIN", "desk", {"input": PROMPT}, {"output": REPLY}, [])]
    runs += [("TOOL", *call, ["r0"]) for call in CALLS]
    runs += [("TOOL", "stamp_card", {"book": "B7"}, {"output": "stamped"}, ["r0", "r2"])]
    return [
        {
            "id": f"r{number}",
            "trace_id": "r0",
            "thread_id": "s",
            "run_type": kind,
            "name": name,
            "start_time": f"2026-03-01T10:00:0{number}Z",
            "inputs": inputs,
            "outputs": outputs,
            "parent_run_ids": ancestors,
            "status": "SUCCESS",
        }
        for number, (kind, name, inputs, outputs, ancestors) in enumerate(runs)
    ]
