"""What a provider gets by way of Relive, and what the client gets back."""

import gzip
import os
import threading
from contextlib import ExitStack

import botocore.auth
import httpx
import pytest
import websockets.sync.client
import websockets.sync.server
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from relive.connect.listener import Listener
from relive.connect.proxy.providers import BEDROCK, Providers
from relive.connect.recorder.fixtures import Fixtures
from relive.connect.recorder.server import RecordingServer
from tests.support.loopback import Host, server_tls


@pytest.fixture
def through(tmp_path):
    """Gives the base URLs that a program with some environment would get."""
    with ExitStack() as stack:

        def base_urls(**env):
            providers = Providers(env)
            server = RecordingServer(providers, Fixtures(tmp_path, (), pytest.fail), pytest.fail)
            stack.callback(server.stop)
            return providers.base_urls(server.url)

        yield base_urls


@pytest.fixture
def provider():
    """`reply` answers each request, and `seen` keeps what came."""

    def serve(request):
        server.seen.append((request.command, request.path, request.headers, request.read_body()))
        server.clients.add(request.client_address)
        server.reply(request)

    with Listener(serve) as server:
        server.seen, server.clients, server.reply = [], set(), lambda request: request.send(200, {}, b"{}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_any_request_is_passed_on_over_one_connection(through, provider):
    url = through(OPENAI_BASE_URL=f"{provider.url}/gate")["OPENAI_BASE_URL"]
    headers = {"Authorization": "Bearer k", "Connection": "X-Hop", "X-Hop": "1", "Proxy-Authorization": "p"}
    with httpx.Client(headers=headers) as client:
        for method in ("GET", "HEAD", "PATCH", "DELETE"):
            reply = client.request(method, f"{url}/a%2Fb?c=%20", content=iter([b"in ", b"pieces"]))
            assert (reply.status_code, reply.text) == (200, "" if method == "HEAD" else "{}")
    method, path, got, body = provider.seen[-1]
    assert (method, path, body, len(provider.clients)) == ("DELETE", "/gate/a%2Fb?c=%20", b"in pieces", 1)
    assert [got[name] for name in ("Authorization", "X-Hop", "Proxy-Authorization")] == [
        "Bearer k",
        None,
        None,
    ]
    assert got["Host"] == provider.url.removeprefix("http://")


def test_each_key_goes_to_its_own_provider_only(through, provider):
    with Host() as other:
        urls = through(OPENAI_BASE_URL=provider.url, ANTHROPIC_BASE_URL=other.url)
        httpx.post(urls["OPENAI_BASE_URL"] + "/threads/t/messages", headers={"Authorization": "first"})
        httpx.post(urls["ANTHROPIC_BASE_URL"] + "/messages", headers={"X-Api-Key": "second"})
    assert (len(provider.seen), other.requests, b"first" in other.bodies[0]) == (1, ["/v1/messages"], False)
    assert httpx.get(httpx.URL(urls["OPENAI_BASE_URL"]).join("/v1/models")).status_code == 404


def test_an_error_comes_back_once_and_unpacked(through, provider):
    headers = {"Content-Encoding": "gzip", "Retry-After": "3", "Set-Cookie": "a=b"}
    provider.reply = lambda request: request.send(503, headers, gzip.compress(b"busy"))
    reply = httpx.get(through(OPENAI_BASE_URL=provider.url)["OPENAI_BASE_URL"] + "/models")
    assert (reply.status_code, reply.text, reply.headers["Retry-After"]) == (503, "busy", "3")
    assert (len(provider.seen), dict(reply.cookies)) == (1, {})


def test_a_link_to_the_provider_leads_through_relive(through, provider):
    provider.reply = lambda request: request.send(200, {"X-Goog-Upload-Url": f"{provider.url}/up?id=1"}, b"")
    url = through(GOOGLE_GEMINI_BASE_URL=provider.url)["GOOGLE_GEMINI_BASE_URL"]
    assert httpx.post(f"{url}/upload").headers["X-Goog-Upload-Url"] == f"{url}/up?id=1"


def test_a_stream_is_not_held_back_and_a_cut_one_stays_cut(through, provider):
    has_first = threading.Event()

    def stream(request):
        with request.streaming(200, {}, None) as write:
            write(b"data: first\n\n")
            assert has_first.wait(20)
            raise ConnectionAbortedError

    provider.reply = stream
    url = through(OPENAI_BASE_URL=provider.url)["OPENAI_BASE_URL"]
    with httpx.stream("POST", f"{url}/chat/completions", json={"messages": []}) as reply:
        pieces = reply.iter_bytes()
        assert next(pieces) == b"data: first\n\n"
        has_first.set()
        with pytest.raises(httpx.RemoteProtocolError):
            next(pieces)


def test_a_web_socket_is_carried(through):
    def echo(connection):
        connection.send(connection.request.path)
        connection.send(connection.recv())

    with websockets.sync.server.serve(echo, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = through(OPENAI_BASE_URL=f"http://127.0.0.1:{server.socket.getsockname()[1]}")["OPENAI_BASE_URL"]
        with websockets.sync.client.connect(f"ws{url[4:]}/realtime") as client:
            client.send(long := os.urandom(200_000))
            assert (client.recv(20), client.recv(20)) == ("/realtime", long)


def test_a_bedrock_request_is_signed_for_its_real_host(through, provider):
    signer = botocore.auth.SigV4Auth(Credentials("id", "secret"), "bedrock", "eu-west-3")
    urls = through(**{BEDROCK: provider.url}, AWS_ACCESS_KEY_ID="id", AWS_SECRET_ACCESS_KEY="secret")
    signer.add_auth(sent := AWSRequest("POST", urls[BEDROCK] + "/model/a%3A0/converse", data=b"{}"))
    httpx.post(sent.url, headers=dict(sent.headers), content=b"{}")
    _, path, headers, body = provider.seen[0]
    names = headers["Authorization"].partition("SignedHeaders=")[2].partition(",")[0].split(";")
    got = AWSRequest("POST", provider.url + path, {name: headers[name] for name in names}, body)
    got.context["timestamp"] = headers["X-Amz-Date"]
    signature = signer.signature(signer.string_to_sign(got, signer.canonical_request(got)), got)
    assert headers["Authorization"].endswith(f"Signature={signature}")


def test_the_environments_proxy_and_certificates_are_used(through, tmp_path_factory, monkeypatch):
    tls = server_tls(folder := tmp_path_factory.mktemp("tls"))
    with (
        Host(tls=tls) as untrusted,
        Host(tls=tls) as trusted,
        Host() as proxy,
        httpx.Client(trust_env=False) as client,
    ):

        def get(url):
            return client.get(through(OPENAI_BASE_URL=url)["OPENAI_BASE_URL"] + "/models")

        refused = get(untrusted.url)
        assert (refused.status_code, "certificate" in refused.text) == (502, True)
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(folder / "certificate.pem"))
        monkeypatch.setenv("ALL_PROXY", proxy.url)
        assert get(trusted.url).status_code == get("http://provider.test").status_code == 200
    assert proxy.requests == ["http://provider.test/models"]
