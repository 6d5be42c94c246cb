"""Servers on loopback that count whatever reaches them."""

import socket
import ssl
import subprocess
import threading
from contextvars import Context
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        self.server.connections += 1
        super().setup()

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self.path)
        self.server.bodies.append(f"{self.headers}".encode() + body)
        onward = parse_qs(urlsplit(self.path).query).get("redirect")
        self.send_response(302 if onward else 200)
        self.send_header("Location", onward[0] if onward else "")
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    do_POST = do_PATCH = do_GET

    def do_CONNECT(self):
        """The tunnel ends here, whichever host it names."""
        self.send_response(200)
        self.end_headers()
        self.request = self.server.tunnel.wrap_socket(self.request, server_side=True)
        self.close_connection = False
        self.setup()

    def log_message(self, *_):
        pass


class Host(ThreadingHTTPServer):
    """It answers any request with `{}`, also as a proxy that forwards nothing."""

    def __init__(self, address="127.0.0.1", *, tls=None, tunnel=None):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.port, self.tunnel = self.server_port, tunnel
        self.url = f"{'https' if tls else 'http'}://localhost:{self.port}"
        self.connections, self.requests, self.bodies = 0, [], []

    def __enter__(self):
        Context().run(threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start)
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass


def server_tls(folder):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context
