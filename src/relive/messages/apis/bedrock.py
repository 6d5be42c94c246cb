"""What the APIs on Amazon Bedrock share: their URLs, streams and errors."""

import json
from collections.abc import Iterator
from urllib.parse import unquote

from relive.messages.apis.api import Api, Body, is_error, without
from relive.messages.apis.event_stream import from_first_frame, read_frames, write_frame
from relive.values.decoding import table

# The SDKs choose the class of an error by this name. A recording has only the status.
_ERROR_TYPES = {
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    424: "ModelErrorException",
    429: "ThrottlingException",
    500: "InternalServerException",
    503: "ServiceUnavailableException",
}


class BedrockApi(Api):
    """An event is its payload, with its name under `type`."""

    stream_type = "application/vnd.amazon.eventstream"

    def addressed(self, body: Body, path: str, query: str) -> Body:
        # The slash in an ARN is quoted, unless the HTTP client has decoded the path.
        model, _, action = path.rstrip("/").rpartition("/model/")[2].rpartition("/")
        return body | {"model": unquote(model), "stream": action.endswith("-stream")}

    def sendable(self, request: Body) -> Body:
        return without(request, "model", "stream")

    def error_body(self, message: str, code: str, status: int) -> Body:
        return {"message": message}

    def error_headers(self, status: int) -> dict[str, str]:
        kind = _ERROR_TYPES.get(status, "ValidationException" if status < 500 else _ERROR_TYPES[500])
        return super().error_headers(status) | {"x-amzn-errortype": kind}

    def frame(self, events: Iterator[Body]) -> bytes:
        return b"".join(map(_frame, events))

    def events_in(self, stream: bytes) -> list[Body]:
        return [_event(headers, payload) for headers, payload in read_frames(stream)]

    def has_ended(self, stream: bytes) -> bool:
        return super().has_ended(from_first_frame(stream))


def _frame(event: Body) -> bytes:
    if is_error(event):
        error = table(event.get("error"))
        headers = {":message-type": "exception", ":exception-type": str(error.get("type"))}
        payload = without(error, "type")
    else:
        headers, payload = {":message-type": "event", ":event-type": event["type"]}, without(event, "type")
    return write_frame(headers | {":content-type": "application/json"}, json.dumps(payload).encode())


def _event(headers: dict[str, str], payload: bytes) -> Body:
    if headers.get(":message-type") == "error":
        error = {"type": headers.get(":error-code"), "message": headers.get(":error-message")}
        return {"type": "error", "error": error}
    # `p` only pads the frame.
    fields = without(json.loads(payload or b"{}"), "p")
    if headers.get(":message-type") == "exception":
        return {"type": "error", "error": fields | {"type": headers.get(":exception-type")}}
    return fields | {"type": headers.get(":event-type")}
