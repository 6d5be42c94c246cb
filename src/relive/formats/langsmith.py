"""LangSmith's runs, as its SDK and its API give them: one by one, or a root with its `child_runs`."""

import json
from typing import Any

from relive.formats.spans.exports import listed, present, required_id, time_of
from relive.formats.spans.mapping import to_span
from relive.formats.spans.raw import RawSpan
from relive.formats.spans.span import OnError, Span, read_each
from relive.values.decoding import first_of, label, named, table
from relive.values.plain import check_depth

# A run's own `session_id` is its project. A conversation is named in its metadata.
_THREAD_KEYS = ("session_id", "thread_id", "conversation_id")
_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")


def recognises(document: Any) -> bool:
    run = next(iter(_runs(document)), None)
    return type(run) is dict and run.keys() >= {"id", "run_type"}


def read_spans(document: Any, on_error: OnError = None) -> list[Span]:
    check_depth(document, allowance=50)
    found = []
    stack: list[tuple[Any, dict[str, Any]]] = [(run, {}) for run in reversed(_runs(document))]
    while stack:
        run, inherited = stack.pop()
        if type(run) is dict:
            run = inherited | present(run)
            if run.get("run_type") == "chat_model":
                run["run_type"] = "llm"
            family = {"trace_id": _trace_id(run), "parent_run_id": run.get("id")}
            stack += [(child, family) for child in reversed(listed(run, "child_runs"))]
        found.append(run)
    return read_each(found, _read, "run", on_error)


def _runs(document: Any) -> list[Any]:
    runs = document.get("runs") if type(document) is dict else None
    return runs if type(runs) is list else [document]


def _trace_id(run: dict[str, Any]) -> str | None:
    """`dotted_order` lists a run's ancestors, the root first, each as its start time and id."""
    root = str(run.get("dotted_order", "")).partition(".")[0].partition("Z")[2]
    return label(run.get("trace_id")) or root or label(first_of(run, "parent_run_id", "id"))


def _read(run: Any) -> Span | None:
    run_id = required_id(run, "id")
    extra = table(run.get("extra"))
    metadata = named(extra.get("metadata"))
    parent_id = label(run.get("parent_run_id"))
    attributes = {
        "langsmith.span.kind": run.get("run_type"),
        "input": run.get("inputs") if metadata.get("ls_method") == "traceable" else _input(run),
        "output": _output(run),
        "session.id": first_of(metadata, *_THREAD_KEYS),
        "user.id": metadata.get("user_id"),
        "metadata": metadata,
        "tag.tags": None if parent_id else run.get("tags"),
        "tool_call.id": extra.get("tool_call_id"),
    }
    if run.get("run_type") == "llm":
        parameters = table(extra.get("invocation_params"))
        counts = {name: run[name] for name in _COUNTS if run.get(name)}
        attributes |= {
            "llm.model_name": metadata.get("ls_model_name") or first_of(parameters, "model", "model_name"),
            "llm.invocation_parameters": parameters,
            "langfuse.observation.usage_details": counts or _reported_usage(table(run.get("outputs"))),
        }
    start, end = time_of(run, "start_time"), time_of(run, "end_time")
    name, error = label(run.get("name")) or "", label(run.get("error"))
    return to_span(
        RawSpan(
            _trace_id(run) or run_id, run_id, parent_id, name, start, end, present(attributes), error=error
        )
    )


def _reported_usage(outputs: dict[str, Any]) -> Any:
    """The service adds a run's counts. A run straight from the SDK has only the model's."""
    return outputs.get("usage_metadata") or table(outputs.get("llm_output")).get("token_usage")


def _input(run: dict[str, Any]) -> Any:
    """LangChain may keep a tool's arguments as one text under `input`. `@traceable` never does."""
    match run:
        case {"run_type": "tool", "inputs": {"input": str(text), **others}} if not others:
            return table(text) or ({} if text == "{}" else run["inputs"])
    return run.get("inputs")


def _output(run: dict[str, Any]) -> Any:
    """Outputs must be a table, so any other value is kept under `output`. As JSON, text stays text."""
    outputs = run.get("outputs")
    if type(outputs) is dict and outputs.keys() == {"output"}:
        value = outputs["output"]
        is_ambiguous = run.get("run_type") != "llm" and (value is None or type(value) is str)
        return json.dumps(value) if is_ambiguous else value
    return outputs or None
