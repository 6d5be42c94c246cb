"""LangSmith's runs, as its SDK and its API give them: one by one, or a root with its `child_runs`."""

import json
from typing import Any

from relive.formats.spans.exports import listed, present, required_id, time_of, unread_fields
from relive.formats.spans.mapping import to_span
from relive.formats.spans.pauses import PAUSED
from relive.formats.spans.raw import RawSpan
from relive.formats.spans.span import OnError, Span, read_each
from relive.values.decoding import first_of, items, label, named, table
from relive.values.plain import check_depth

# A run's own `session_id` is its project. A conversation is named in its metadata.
_THREAD_KEYS = ("session_id", "thread_id", "conversation_id")
_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")
_KNOWN_FIELDS = {
    # These are read.
    *("id", "trace_id", "parent_run_id", "parent_run_ids", "dotted_order", "name", "run_type"),
    *("start_time", "end_time", "inputs", "outputs", "error", "status", "extra", "metadata", "tags"),
    *("thread_id", "child_runs", "prompt_tokens", "completion_tokens", "total_tokens"),
    # LangSmith derives these, or keeps them for itself.
    *("session_id", "session_name", "project_id", "app_path", "child_run_ids", "direct_child_run_ids"),
    *("is_root", "inputs_preview", "outputs_preview", "error_preview", "events", "serialized", "manifest"),
    *("manifest_id", "first_token_time", "latency_seconds", "inserted_at", "last_queued_at", "prompt_cost"),
    *("completion_cost", "total_cost", "prompt_cost_details", "completion_cost_details"),
    *("prompt_token_details", "completion_token_details", "price_model_id", "execution_order"),
    *("attachments", "s3_urls", "share_token", "share_url", "trace_tier", "ttl_seconds"),
}
_NO_PAYLOADS = "the runs have no inputs or outputs; ask LangSmith for INPUTS and OUTPUTS in `selects`"


def recognises(document: Any) -> bool:
    runs = _runs(document)
    if not runs:
        return "next_cursor" in document or "cursors" in document
    return type(runs[0]) is dict and runs[0].keys() >= {"id", "run_type"}


def has_next_page(document: dict[str, Any]) -> bool | None:
    """None unless the document is a page of a list."""
    if _runs(document) == [document]:
        return None
    return bool(document.get("next_cursor") or table(document.get("cursors")).get("next"))


def read_spans(document: Any, on_error: OnError = None) -> list[Span]:
    check_depth(document, allowance=50)
    found = []
    stack: list[tuple[Any, dict[str, Any]]] = [(run, {}) for run in reversed(_runs(document))]
    while stack:
        run, inherited = stack.pop()
        if type(run) is dict:
            run = inherited | _in_older_spelling(present(run))
            family = {"trace_id": _trace_id(run), "parent_run_id": run.get("id")}
            stack += [(child, family) for child in reversed(listed(run, "child_runs"))]
        found.append(run)
    spans = read_each(found, _read, "run", on_error)
    if len(found) > 1 and not any(type(run) is dict and run.keys() & {"inputs", "outputs"} for run in found):
        for span in spans:
            span.warnings = [_NO_PAYLOADS, *span.warnings]
    return spans


def _runs(document: Any) -> list[Any]:
    runs = first_of(document, "runs", "items") if type(document) is dict else None
    return runs if type(runs) is list else [document]


def _in_older_spelling(run: dict[str, Any]) -> dict[str, Any]:
    """The newer API writes a run's type in capitals, and lists its ancestors from the root down."""
    kind = str(run.get("run_type")).lower()
    implied: dict[str, Any] = {}
    if ancestors := items(run.get("parent_run_ids")):
        implied = {"parent_run_id": ancestors[-1], "trace_id": ancestors[0]}
    elif len(path := str(run.get("dotted_order", "")).split(".")) > 1:
        implied = {"parent_run_id": path[-2].partition("Z")[2]}
    return implied | run | {"run_type": "llm" if kind == "chat_model" else kind}


def _trace_id(run: dict[str, Any]) -> str | None:
    """`dotted_order` lists a run's ancestors, the root first, each as its start time and id."""
    root = str(run.get("dotted_order", "")).partition(".")[0].partition("Z")[2]
    return label(run.get("trace_id")) or root or label(first_of(run, "parent_run_id", "id"))


def _read(run: Any) -> Span | None:
    run_id = required_id(run, "id")
    extra = table(run.get("extra"))
    metadata = named(extra.get("metadata")) | named(run.get("metadata"))
    status = str(run.get("status")).lower()
    if unread := unread_fields(run, _KNOWN_FIELDS):
        metadata["langsmith"] = unread
    if status == "interrupted":
        metadata[PAUSED] = True
    parent_id = label(run.get("parent_run_id"))
    attributes = {
        "langsmith.span.kind": run.get("run_type"),
        "input": run.get("inputs") if metadata.get("ls_method") == "traceable" else _input(run),
        "output": _output(run),
        "session.id": first_of(metadata, *_THREAD_KEYS) or run.get("thread_id"),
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
    if error is None and status in ("error", "cancelled"):
        error = label(run.get("error_preview")) or status
    span = to_span(
        RawSpan(
            _trace_id(run) or run_id, run_id, parent_id, name, start, end, present(attributes), error=error
        )
    )
    if span:
        span.needs_parent = bool(run.get("parent_run_ids"))
    return span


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
