"""OTLP/HTTP: spans in, as protobuf or JSON."""

from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from msgspec import structs
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.requests import Request
from starlette.responses import Response

from relive.formats.spans.otlp import read_protobuf, read_spans
from relive.formats.spans.span import OnError, Span
from relive.model.limits import MAX_VALUE_BYTES, LimitError
from relive.server.api import payloads
from relive.server.api.routing import Call, Operation, reply
from relive.server.errors import Refusal, TooLarge, Unavailable, UnsupportedMedia, log
from relive.server.store.writing import check_span, store_spans

PROTOBUF, JSON = "application/x-protobuf", "application/json"

# google.rpc.Code for each HTTP status.
_CODES = {400: 3, 401: 16, 413: 8, 415: 3, 503: 14}
_CAUSES_SHOWN = 3


def export_spans(call: Call) -> Response:
    """Store spans sent by OTLP/HTTP. 200 means committed; spans that are not valid are a partial success."""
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
        store_spans(call.database, call.project, spans)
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
    media_type = _media_type(call.request)
    if media_type == PROTOBUF:
        return read_protobuf(call.data, on_error)
    if media_type == JSON:
        return read_spans(payloads.parse_json(call.data or b"{}"), on_error)
    raise UnsupportedMedia(f"Content-Type must be {PROTOBUF} or {JSON}")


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


ROUTES = [
    Operation("POST", "/otel/v1/traces", export_spans, body=dict[str, Any], refuse=_refuse),
    Operation("POST", "/v1/traces", export_spans, body=dict[str, Any], refuse=_refuse, prefix=""),
]
