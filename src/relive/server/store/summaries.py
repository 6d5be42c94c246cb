"""The columns that lists show and filter by, worked out when a trace is written."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Row

from relive.data.errors import FormatError
from relive.data.recording import REPLAY_ENVIRONMENT, TOOL, RecordingData, Turn, own_steps, total_usage
from relive.data.text import text_of, user_text
from relive.reports.session_steps import count_errors, failures_of
from relive.server.store.codec import to_nanos
from relive.values.decoding import label
from relive.values.display import show

DEFAULT_ENVIRONMENT = "default"
PREVIEW_LENGTH = 300

_SUMS = ("observations", "errors", "input_tokens", "output_tokens", "total_tokens")
_MOST = 2**53


def as_lines(names: Iterable[str]) -> str:
    """Names spelled so that `contains(as_lines([name]))` finds exactly that name."""
    lines = dict.fromkeys(name[:PREVIEW_LENGTH].replace("\n", " ") for name in names if name)
    return "\n".join(("", *lines, ""))


def from_lines(text: str) -> list[str]:
    return text.split("\n")[1:-1]


def environment_columns(environment: str | None) -> dict[str, Any]:
    return {"environment": environment or DEFAULT_ENVIRONMENT, "hidden": environment == REPLAY_ENVIRONMENT}


def trace_summary(turn: Turn, default_time: int) -> dict[str, Any]:
    usage = total_usage(turn.generations)
    timestamp = nanos_or(turn.start_time, default_time)
    steps, failures = own_steps(turn), failures_of(turn)
    return {
        "name": turn.name and turn.name[:PREVIEW_LENGTH],
        "timestamp": timestamp,
        "end_time": nanos_or(turn.end_time, timestamp),
        "observations": len(steps),
        "errors": len(failures) or int(turn.error is not None),
        **{f"{kind}_tokens": _bounded(usage.get(kind, 0)) for kind in ("input", "output", "total")},
        "input_preview": _preview(turn.input, user_text(turn.input)),
        "output_preview": _preview(turn.output, text_of(turn.output)),
        "tools": as_lines(each.name for each in steps if each.type == TOOL),
        "failed_tools": as_lines(each.name for each in failures if each.type == TOOL) if failures else None,
        "tags": as_lines(turn.tags),
    }


def user_of(recording: RecordingData) -> str | None:
    named = _first(label(recording.metadata.get(key)) for key in ("userId", "user_id"))
    return named and named[:PREVIEW_LENGTH]


def session_summary(traces: Sequence[Row[Any]]) -> dict[str, Any]:
    """`traces` are the summaries of a session's turns, in order."""
    # A replay that reuses a production session's id must not hide it.
    shown = [trace.environment for trace in traces if not trace.hidden] or [t.environment for t in traces]
    failed = [name for trace in traces if trace.failed_tools for name in from_lines(trace.failed_tools)]
    return {
        **environment_columns(next((name for name in shown if name != DEFAULT_ENVIRONMENT), None)),
        "implicit": bool(traces) and all(trace.implicit for trace in traces),
        "timestamp": min((trace.timestamp for trace in traces), default=0),
        "end_time": max((trace.end_time for trace in traces), default=0),
        "turns": len(traces),
        **{name: _bounded(sum(getattr(trace, name) for trace in traces)) for name in _SUMS},
        "user_id": _first(trace.user_id for trace in traces),
        "input_preview": _first(trace.input_preview for trace in traces),
        "output_preview": _first(trace.output_preview for trace in reversed(traces)),
        "tools": as_lines(name for trace in traces for name in from_lines(trace.tools)),
        "failed_tools": as_lines(failed) if failed else None,
    }


def turn_totals(turns: Sequence[Turn]) -> dict[str, int]:
    """For the row of the trace that these turns begin in."""
    return {
        "turns": len(turns),
        "turn_observations": sum(len(own_steps(turn)) for turn in turns),
        "turn_errors": sum(map(count_errors, turns)),
    }


def nanos_or(text: str | None, default: int) -> int:
    """A fixture's times are any text, which is kept even if it is no time."""
    with suppress(FormatError):
        return to_nanos(text) if text else default
    return default


def _preview(value: Any, words: str | None) -> str | None:
    return None if value is None else (words or show(value, PREVIEW_LENGTH))[:PREVIEW_LENGTH]


def _first(texts: Iterable[str | None]) -> str | None:
    return next(filter(None, texts), None)


def _bounded(count: int) -> int:
    return max(0, min(count, _MOST))
