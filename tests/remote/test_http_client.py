import gzip
import json
import os
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from urllib3 import HTTPHeaderDict

from relive.capture.offline import prepare_recorded
from relive.remote.http_client import ConnectError, HttpClient, NoReplyError, Response, TimedOutError
from relive.remote.retries import Retries, asked_pause


class Handler(BaseHTTPRequestHandler):
    """A server, and a proxy too."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.seen.append((self.path, self.headers, self.client_address))
        body = gzip.compress(b"hello")
        self.send_response(200)
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body) + (self.path == "/cut")))
        self.end_headers()
        with suppress(OSError):
            for byte in body:
                self.wfile.write(bytes([byte]))
                time.sleep(0.1 if self.path == "/slow" else 0)
        self.close_connection = self.path in ("/cut", "/slow")

    def do_CONNECT(self):
        self.server.seen.append((self.path, self.headers, self.client_address))
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
            threading.Thread(target=pass_on, args=(far, self.connection), daemon=True).start()
            pass_on(self.connection, far)

    def log_message(self, *_):
        pass


def pass_on(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)


@pytest.fixture
def serve(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or "SSL_CERT" in name]:
        monkeypatch.delenv(name)

    def start(certificate=None):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.seen, server.url = [], f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_name("key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture
def certificate(tmp_path):
    if not shutil.which("openssl") and not os.environ.get("CI"):
        pytest.skip("openssl is not installed")
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out own.pem -subj /CN=a"
    for command in (f"{make} -addext subjectAltName=IP:127.0.0.1", "rehash ."):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    return tmp_path / "own.pem"


def post(url, client=None, seconds=30):
    return (client or HttpClient()).send("POST", url, b"{}", {}, seconds=seconds).content


def test_a_reply_is_inflated_and_must_be_whole_and_in_time(serve):
    server, client = serve(), HttpClient()
    with pytest.raises(NoReplyError, match="IncompleteRead"):
        post(server.url + "/cut", client)
    with pytest.raises(TimedOutError):
        post(server.url + "/slow", client, seconds=0.3)
    assert post(server.url, client) == b"hello"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_connection_is_used_again_but_not_by_a_forked_child(serve):
    server, client = serve(), HttpClient()
    post(server.url, client)
    if not (child := os.fork()):
        try:
            post(server.url, client)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    post(server.url, client)
    first, childs, again = (address for _, _, address in server.seen)
    assert first == again != childs


def test_the_proxy_variables_are_followed(serve, monkeypatch):
    server, proxy = serve(), serve()
    monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("http://", "ann:p%40ss@"))
    post(server.url + "/a")
    monkeypatch.setenv("NO_PROXY", "localhost, 127.0.0.1")
    post(server.url + "/b")
    ((path, headers, _),) = proxy.seen
    assert (path, headers["proxy-authorization"]) == (server.url + "/a", "Basic YW5uOnBAc3M=")
    assert [path for path, _, _ in server.seen] == ["/b"]


@pytest.mark.parametrize("form", ["http://ann:hunter2@{}", "http://ann:hunter2@{}x", "ftp://ann:hunter2@{}"])
def test_a_proxy_that_fails_is_named_without_its_password(serve, monkeypatch, form):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ALL_PROXY", form.format(f"127.0.0.1:{deaf.getsockname()[1]}"))
        with pytest.raises(ConnectError, match=r"(?i)proxy") as raised:
            post(serve().url)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("listed", "host", "is_direct"),
    [
        ("a.test, 127.0.0.0/8", "127.0.0.1", True),
        ("127.0.0.9/24", "127.0.0.1", True),
        ("10.0.0.0/8,::1,127.0.0.10,0.0.1/x", "127.0.0.1", False),
        ("127.0.0.1:{}", "127.0.0.1", True),
        ("127.0.0.1:1", "127.0.0.1", False),
        (".LocalHost", "localhost", True),
        ("localhost:{}", "LOCALHOST", True),
        ("host,127.0.0.0/8", "localhost", False),
        ("*", "localhost", True),
    ],
)
@pytest.mark.parametrize("spell", [str.upper, str.lower])
def test_no_proxy_names_hosts_ports_and_networks(serve, monkeypatch, spell, listed, host, is_direct):
    server, proxy = serve(), serve()
    monkeypatch.setenv(spell("http_proxy"), proxy.url)
    monkeypatch.setenv(spell("no_proxy"), listed.format(server.server_port))
    post(f"http://{host}:{server.server_port}")
    assert (len(server.seen), len(proxy.seen)) == (is_direct, not is_direct)


def test_the_systems_certificates_are_trusted_beside_a_variables(serve, certificate, monkeypatch):
    monkeypatch.setattr(
        ssl.SSLContext, "load_default_certs", lambda it, _: it.load_verify_locations(certificate)
    )
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate.with_name("gone.pem")))
    assert post(serve(certificate).url) == b"hello"


def test_a_proxy_may_speak_tls(serve, certificate, monkeypatch):
    server, proxy = serve(certificate), serve(certificate)
    monkeypatch.setenv("CURL_CA_BUNDLE", str(certificate))
    monkeypatch.setenv("https_proxy", proxy.url)
    assert (post(server.url), len(proxy.seen)) == (b"hello", 1)


def refusal(headers=(), body=None):
    return Response(429, "", HTTPHeaderDict(headers), json.dumps(body).encode())


def googles(delay):
    return {"error": {"details": [{"@type": "QuotaFailure"}, {"@type": "RetryInfo", "retryDelay": delay}]}}


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        (refusal({"retry-after": "7"}), 7),
        (refusal({"Retry-After": "0.25"}), 0.25),
        (refusal({"Retry-After": "2", "Retry-After-Ms": "1500"}), 1.5),
        (refusal({"Retry-After": "2", "retry-after-ms": "soon"}), 2),
        (refusal(body=googles("37s")), 38),
        (refusal(body=[googles("1.5s")]), 1.5),
        *((refusal({"Retry-After": text}), None) for text in ("-1", "nan", "inf", "soon")),
        *((refusal(body=body), None) for body in ([], "x", {"error": "x"}, googles(None))),
    ],
)
def test_the_wait_that_a_service_asks_for(reply, seconds):
    assert asked_pause(reply) == seconds


def test_a_wait_may_be_a_date():
    assert 50 < asked_pause(refusal({"Retry-After": formatdate(time.time() + 60, usegmt=True)})) <= 60


@pytest.mark.parametrize(("patience", "pauses"), [(None, [8]), (60, [8, 45])])
def test_no_try_comes_sooner_than_it_was_asked_to(patience, pauses):
    replies, made = (refusal({"Retry-After": asked}) for asked in ("8", "45", "61")), []
    Retries((1, 1, 1), patience).run(lambda _: next(replies), 30, bool, lambda _, wait: made.append(wait))
    assert made == pauses


@pytest.mark.parametrize(
    "variable", ["SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]
)
def test_a_private_certificate_is_trusted_only_when_named(serve, certificate, monkeypatch, variable):
    server, proxy = serve(certificate), serve()
    with pytest.raises(ConnectError, match="certificate verify failed"):
        post(server.url)
    monkeypatch.setenv(variable, str(certificate.parent if variable.endswith("DIR") else certificate))
    assert post(server.url) == b"hello"
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//ann:pass@"))
    assert post(server.url) == b"hello"
    assert ["proxy-authorization" in seen[-1][1] for seen in (proxy.seen, server.seen)] == [True, False]


def test_a_recorded_model_does_not_refuse_our_own_model_calls(serve):
    with prepare_recorded():
        assert post(serve().url + "/v1/chat/completions") == b"hello"
