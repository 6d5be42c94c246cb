"""OTLP/HTTP: spans in, as protobuf or JSON. Logs and metrics are answered, and not stored."""

from functools import reduce
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError, Message
from msgspec import structs
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceRequest,
    ExportMetricsServiceResponse,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.requests import Request
from starlette.responses import Response

from relive.data.limits import MAX_VALUE_BYTES, LimitError
from relive.formats.spans.otlp import read_protobuf, read_spans
from relive.formats.spans.span import OnError, Span
from relive.server import payloads
from relive.server.api.replies.common import Exported, Status
from relive.server.api.routing import PREFIX, Call, Operation, reply
from relive.server.api.span_worker import Export
from relive.server.errors import Refusal, TooLarge, Unavailable, UnsupportedMedia, hint, log
from relive.server.store.writing import check_span, store_spans

PROTOBUF, JSON = "application/x-protobuf", "application/json"

# google.rpc.Code for each HTTP status.
_CODES = {400: 3, 401: 16, 413: 8, 415: 3, 503: 14}
_CAUSES_SHOWN = 3
_NOT_STORED = "Relive stores spans, and drops {}; set OTEL_{}_EXPORTER=none to stop sending them"
_GENAI_LOGS = (
    "GenAI events came as log records, which Relive drops, so model calls may lack their messages; to put "
    "them on the spans, set OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"
)


def export_spans(call: Call) -> Response:
    """Store spans sent by OTLP/HTTP. 200 means committed; spans that are not valid are a partial success."""
    worker = getattr(call.request.app.state, "span_worker", None)
    database = call.for_writing()
    if worker and worker.store(database, Export(call.project, call.data, _is_protobuf(call.request))):
        return _answer(call.request, ExportTraceServiceResponse())
    # Texts, since an exception's traceback would hold this list, and with it the whole request.
    faults: list[str] = []
    spans, past_limit = [], []

    def refuse(error: Exception, place: str = "") -> None:
        faults.append(f"{place}{error}")
        past_limit.append(isinstance(error, LimitError | TooLarge))

    for span in _read(call, refuse):
        try:
            _check(span, len(call.data))
            spans.append(span)
        except Refusal as refusal:
            refuse(refusal, f"span {span.observation.id}: ")
    if faults and not spans and all(past_limit):
        raise TooLarge(_causes(faults))
    _store(call, spans, faults)
    answer = ExportTraceServiceResponse()
    if faults:
        answer.partial_success.rejected_spans = len(faults)
        answer.partial_success.error_message = _causes(faults)
    return _answer(call.request, answer)


def _store(call: Call, spans: list[Span], faults: list[str]) -> None:
    """An exporter drops a batch that gets a 500, so a span that cannot be stored is found by halving."""
    try:
        store_spans(call.for_writing(), call.project, spans)
    except (Unavailable, MemoryError):
        raise
    except Exception as error:
        if len(spans) == 1:
            log.exception("span %s of trace %s was refused", spans[0].observation.id, spans[0].trace_id)
            faults.append(f"span {spans[0].observation.id}: cannot be stored ({type(error).__name__})")
        else:
            _store(call, spans[: len(spans) // 2], faults)
            _store(call, spans[len(spans) // 2 :], faults)


def _causes(faults: list[str]) -> str:
    return "; ".join(faults[:_CAUSES_SHOWN]).encode(errors="backslashreplace").decode()


def _read(call: Call, on_error: OnError) -> list[Span]:
    if _is_protobuf(call.request):
        return read_protobuf(call.data, on_error)
    return read_spans(payloads.parse_json(call.data or b"{}"), on_error)


def _is_protobuf(request: Request) -> bool:
    if _media_type(request) not in (PROTOBUF, JSON):
        raise UnsupportedMedia(f"Content-Type must be {PROTOBUF} or {JSON}")
    return _media_type(request) == PROTOBUF


def _check(span: Span, request_size: int) -> None:
    check_span(span)
    if request_size > MAX_VALUE_BYTES:
        values = [*structs.astuple(span), span.observation.input, *structs.astuple(span.observation)]
        payloads.check_limits(values, request_size, allowance=4)


def _media_type(request: Request) -> str:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    return PROTOBUF if media_type == "application/protobuf" else media_type


def _answer(request: Request, message: Message) -> Response:
    if _media_type(request) == PROTOBUF:
        return Response(message.SerializeToString(), media_type=PROTOBUF)
    return reply(MessageToDict(message))


def _refuse(request: Request, refusal: Refusal) -> Response:
    """A `google.rpc.Status` in the request's own type."""
    code = _CODES.get(refusal.status, 2)
    if _media_type(request) != PROTOBUF:
        return reply({"code": code, "message": str(refusal)}, refusal.status)
    # Its fields, a number and a text, have the wire form of a partial success: no package is needed for it.
    status = ExportTraceServiceResponse().partial_success
    status.rejected_spans, status.error_message = code, _causes([str(refusal)])
    return Response(status.SerializeToString(), refusal.status, media_type=PROTOBUF)


def drop_logs(call: Call) -> Response:
    """Answer an exporter of logs. Relive stores none, and the reply says so."""
    records = _records(call, ExportLogsServiceRequest(), "resourceLogs", "scopeLogs", "logRecords")
    answer = ExportLogsServiceResponse()
    if records:
        why = _GENAI_LOGS if b"gen_ai." in call.data else _NOT_STORED.format("logs", "LOGS")
        answer.partial_success.rejected_log_records = len(records)
        answer.partial_success.error_message = why
        hint(why)
    return _answer(call.request, answer)


def drop_metrics(call: Call) -> Response:
    """Answer an exporter of metrics. Relive stores none, and the reply says so."""
    metrics = _records(call, ExportMetricsServiceRequest(), "resourceMetrics", "scopeMetrics", "metrics")
    kinds = [kind for metric in metrics if isinstance(metric, dict) for kind in metric.values()]
    answer = ExportMetricsServiceResponse()
    if points := _inside(kinds, "dataPoints"):
        answer.partial_success.rejected_data_points = len(points)
        answer.partial_success.error_message = _NOT_STORED.format("metrics", "METRICS")
        hint(answer.partial_success.error_message)
    return _answer(call.request, answer)


def _records(call: Call, request: Message, *path: str) -> list[Any]:
    """What the lists at the end of the path hold, as OTLP's JSON spells it."""
    if _is_protobuf(call.request):
        try:
            request.ParseFromString(call.data)
        except DecodeError as error:
            raise Refusal(f"the body is not OTLP protobuf ({error})") from None
        document = MessageToDict(request)
    else:
        document = payloads.parse_json(call.data or b"{}")
    return reduce(_inside, path, [document])


def _inside(parents: list[Any], key: str) -> list[Any]:
    lists = (parent.get(key) for parent in parents if isinstance(parent, dict))
    return [child for listed in lists if isinstance(listed, list) for child in listed]


ROUTES = [
    Operation(
        "POST", path, handler, Exported, body=dict[str, Any], refuse=_refuse, refusal=Status, prefix=prefix
    )
    for signal, handler in (("traces", export_spans), ("logs", drop_logs), ("metrics", drop_metrics))
    for prefix, path in ((PREFIX, f"/otel/v1/{signal}"), ("", f"/v1/{signal}"))
]
