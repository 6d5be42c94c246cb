"""Running the application as a process: its socket, its log, retention and a clean stop."""

import gc
import logging
import re
import signal
import socket
import threading
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette
from uvicorn.protocols.http.auto import AutoHTTPProtocol

from relive.data.errors import ReliveError
from relive.server.api.span_worker import start_worker
from relive.server.errors import Unavailable, hint, log
from relive.server.store.database import Database
from relive.server.store.retention import remove_expired

_DAY = 86_400
_SWEEP_SECONDS = 3_600
_GRACE_SECONDS = 20
_GRPC = (
    "an exporter spoke gRPC (HTTP/2), which Relive does not serve; "
    "set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, or use the HTTP exporter"
)


class _HintingProtocol(AutoHTTPProtocol):  # type: ignore[misc,valid-type]
    """Many OpenTelemetry exporters speak gRPC by default, and would see only a broken connection."""

    _is_new = True

    def data_received(self, data: bytes) -> None:
        if self._is_new and data.startswith(b"PRI * HTTP/2.0"):
            hint(_GRPC)
            # RFC 9113: empty SETTINGS, then GOAWAY with no last stream, HTTP_1_1_REQUIRED and a text.
            self.transport.write(_frame(4, b"") + _frame(7, bytes(4) + (13).to_bytes(4) + _GRPC.encode()))
            self.transport.close()
        else:
            self._is_new = False
            super().data_received(data)


def _frame(kind: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3) + bytes([kind]) + bytes(5) + payload


def _hide_sign_in_link(record: logging.LogRecord) -> bool:
    record.msg, record.args = re.sub(r"(?<=[?&]link=)[^& ]+", "...", record.getMessage()), ()
    return True


def listen(host: str, port: int) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        # With its protocol named, asyncio turns off the delay on small writes for each connection.
        return socket.socket(family, kind, protocol, socket.create_server(address, family=family).detach())
    except (OSError, UnicodeError) as error:
        raise ReliveError(
            f"cannot listen on {host}:{port} ({error}); choose another --port or --host"
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(
    app: Starlette,
    listener: socket.socket,
    database: Database,
    retention_days: float | None,
    log_requests: bool,
) -> None:
    """Returns after SIGINT or SIGTERM, once the requests in progress are answered."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    logging.getLogger("uvicorn.access").setLevel(logging.INFO)
    logging.getLogger("uvicorn.access").addFilter(_hide_sign_in_link)
    config = uvicorn.Config(
        app,
        http=_HintingProtocol,
        log_config=None,
        access_log=log_requests,
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    # A batch of spans makes many objects and no cycles, so frequent collections only cost time.
    gc.freeze()
    gc.set_threshold(50_000)
    worker = app.state.span_worker = start_worker(listener)
    stop = threading.Event()
    sweeper = threading.Thread(target=_sweep, args=(database, (retention_days or 0) * _DAY, stop))
    if retention_days:
        sweeper.start()
    # Uvicorn raises the signal again when it has stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
    finally:
        if worker:
            worker.stop()
        stop.set()
        if retention_days:
            sweeper.join()
        database.close()
    log.info("stopped")


def _sweep(database: Database, max_age_seconds: float, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            if removed := remove_expired(database, max_age_seconds, stop):
                log.info("retention removed %d sessions", removed)
        except Unavailable as error:
            log.warning("retention will try again: %s", error, exc_info=error.__cause__)
        stop.wait(max(1, min(max_age_seconds / 2, _SWEEP_SECONDS)))
