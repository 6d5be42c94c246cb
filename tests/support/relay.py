"""A loopback relay in front of a real server, which can fail the way networks and other servers do."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

DROP = "drop the connection"
LOSE_REPLY = "pass the request on, then drop the connection"
HANG = "never answer"


class Relay:
    """`fault(method, path)` gives None, a constant above, a status, or `(status, headers, body)`."""

    def __init__(self, project):
        self.fault = lambda method, path: None
        self.requests = []
        self.bodies = []
        self._upstream = httpx.Client(base_url=project.url, timeout=120, trust_env=False, verify=False)
        self._closing = threading.Event()
        relay = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                relay._handle(self)

            do_POST = do_PUT = do_DELETE = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.connection = {**project.connection, "host": self.url}
        self.env = {**project.env, "RELIVE_HOST": self.url}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        self._upstream.close()

    def fail(self, part, *faults):
        """Meet the next requests whose line holds `part` with these faults, one each."""
        pending, earlier = list(faults), self.fault
        self.fault = lambda method, path: (
            pending.pop(0) if pending and part in f"{method} {path}" else earlier(method, path)
        )

    def hide_own_routes(self):
        """Look like Gateway's platform."""
        self.fault = lambda method, path: 404 if path.partition("?")[0].endswith("/recording") else None

    def count(self, part):
        return sum(part in line for line in self.requests)

    def _handle(self, request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        self.requests.append(f"{request.command} {request.path}")
        self.bodies.append(body)
        fault = self.fault(request.command, request.path)
        if fault == HANG:
            self._closing.wait()
        if fault in (None, LOSE_REPLY):
            reply = self._upstream.request(
                request.command, request.path, content=body, headers=dict(request.headers)
            )
            fault = fault or (reply.status_code, {}, reply.content)
        if not isinstance(fault, str):
            status, headers, content = (fault, {}, b"") if isinstance(fault, int) else fault
            request.send_response(status)
            for name, value in {**headers, "Content-Length": len(content)}.items():
                request.send_header(name, str(value))
            request.end_headers()
            request.wfile.write(content)
