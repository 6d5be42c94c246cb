"""Dropping a replay's traces, so that none is exported and no export is drift.

An exporter sends later, from a thread that belongs to no case. So a trace is dropped as it is handed over,
while the scope still tells whose it is.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from relive.capture.network import abandoned_at_the_network, guarded_replay
from relive.capture.patches import Wrapper, patch_by_name
from relive.capture.scope import LIVE, current
from relive.capture.threads import run_in

STAND_IN_KEY = "relive-recorded-model-needs-no-key"


@cache
def drop_traces() -> None:
    for name, wrapper in _HAND_OVERS.items():
        patch_by_name(name, wrapper)


def _in_replay() -> bool:
    return guarded_replay(current.get()) is not None


def _drop(hand_over: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    return None if _in_replay() else hand_over(*args, **named)


def _queue_span(queue: Callable[..., None], processor: Any, span: Any) -> None:
    """The SDK's own exporters, to memory and to the console, send nothing."""
    if not _in_replay() or type(processor.span_exporter).__module__.startswith("opentelemetry.sdk."):
        queue(processor, span)


def _export_now(export: Callable[..., None], /, *args: Any, **named: Any) -> None:
    """Any exporter works until it comes to the network."""
    with abandoned_at_the_network():
        export(*args, **named)


def _start_apart(start: Callable[..., None], /, *args: Any, **named: Any) -> None:
    """Its thread outlives the case, and goes on to send traces that are no replay's."""
    run_in(LIVE, start, *args, **named)


def _start_langsmith(start: Callable[..., None], /, *args: Any, **named: Any) -> None:
    """Its thread would call the server at once, with nothing to send."""
    start(*args, **(named | {"auto_batch_tracing": False} if _in_replay() else named))


def _export_with_real_key(export: Callable[..., None], exporter: Any, /, *args: Any, **named: Any) -> None:
    """Earlier traces may go out during a recorded run, and the exporter keeps any key that it finds."""
    if exporter.api_key == STAND_IN_KEY:
        exporter.set_api_key(None)
    else:
        export(exporter, *args, **named)


_AGENTS, _OTEL = "agents.tracing.processors", "opentelemetry.sdk"
# The module was made public, and `emit` was renamed.
_LOGS = (f"{_OTEL}.logs._internal.export", f"{_OTEL}._logs._internal.export")
_METRICS = f"{_OTEL}.metrics._internal"
_EMIT = ("on_emit", "emit")
_HAND_OVERS: dict[str, Wrapper] = {
    f"{_AGENTS}:BatchTraceProcessor.on_trace_start": _drop,
    f"{_AGENTS}:BatchTraceProcessor.on_span_end": _drop,
    f"{_AGENTS}:BackendSpanExporter.export": _export_with_real_key,
    f"{_AGENTS}:BackendSpanExporter._export_with_deadline": _export_with_real_key,
    "langsmith.client:Client.__init__": _start_langsmith,
    "langsmith.client:Client.create_run": _drop,
    "langsmith.client:Client.update_run": _drop,
    "pydantic_ai._version_check:start_version_check": _drop,
    f"{_OTEL}.trace.export:BatchSpanProcessor.__init__": _start_apart,
    f"{_OTEL}.trace.export:BatchSpanProcessor.on_end": _queue_span,
    f"{_OTEL}.trace.export:SimpleSpanProcessor.on_end": _export_now,
    **{f"{logs}:BatchLogRecordProcessor.__init__": _start_apart for logs in _LOGS},
    **{f"{logs}:BatchLogRecordProcessor.{emit}": _drop for logs in _LOGS for emit in _EMIT},
    **{f"{logs}:SimpleLogRecordProcessor.{emit}": _export_now for logs in _LOGS for emit in _EMIT},
    f"{_METRICS}.export:PeriodicExportingMetricReader.__init__": _start_apart,
    f"{_METRICS}.measurement_consumer:SynchronousMeasurementConsumer.consume_measurement": _drop,
    # gRPC's sockets are in C.
    "opentelemetry.exporter.otlp.proto.grpc.exporter:OTLPExporterMixin._export": _drop,
}
