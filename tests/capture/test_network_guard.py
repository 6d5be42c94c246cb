"""The agent's own code reaches only what the user allows. Each server is the test's own, on loopback."""

import asyncio
import http.server
import multiprocessing
import os
import socket
import ssl
import threading
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from subprocess import PIPE
from unittest import mock

import aiohttp
import httpx
import httpx2
import openai
import pydantic_ai
import pytest
import requests
import uvloop
from pydantic_ai.models.function import FunctionModel

import relive
from relive.capture.hosts import AllowedHosts, Place
from relive.data.errors import SuiteError
from tests.support.loopback import Host, server_tls
from tests.support.scripted_model import ScriptedModel, says

pytestmark = pytest.mark.filterwarnings("ignore:Unverified HTTPS")

TRUSTING = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
TRUSTING.check_hostname, TRUSTING.verify_mode = False, ssl.CERT_NONE
GET = b"GET / HTTP/1.1\r\n\r\n"


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    """The names that reached the resolver, which knows only loopback."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    names = []

    def resolve(host, port, family=0, type=0, proto=0, flags=0):
        name = os.fsdecode(host).lower().rstrip(".")
        names.append(name)
        if ":" in name or name == "six.test":
            return [(socket.AF_INET6, socket.SOCK_STREAM, 6, "", ("::1", port or 0, 0, 0))]
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port or 0))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


@pytest.fixture
def host():
    with Host() as server:
        yield server


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return server_tls(tmp_path_factory.mktemp("tls"))


def chat(name="chat", **keys):
    recording = relive.Recording(name, traces=[relive.Turn("t0", input=name, output="Hello")])
    return relive.ReplayCase.from_recording(recording, **keys)


def swallowing(act):
    def agent(prompt):
        with suppress(Exception):
            act()
        return "Hello"

    return agent


def doing(act):
    return lambda prompt: (act(), "Hello")[1]


def assert_refused(check, place):
    refusals = [each.message for each in check.findings if each.code == "refused_connection"]
    assert (check.status, refusals) == ("DRIFT", [f"the agent tried to reach {place}, which was refused"])


def assert_passed(check):
    assert (check.status, check.findings) == ("PASS", []), check.explain()


@contextmanager
def sync_client(make):
    with make() as client:
        yield client.get


def requests_session():
    session = requests.Session()
    session.get = partial(session.get, verify=False)
    return session


@contextmanager
def async_client(make, loop=asyncio.new_event_loop):
    async def opened():
        return make()

    async def get(url):
        response = await client.get(url)
        await (response.read() if isinstance(client, aiohttp.ClientSession) else response.aread())

    loop = loop()
    client = loop.run_until_complete(opened())
    try:
        yield lambda url: loop.run_until_complete(get(url))
    finally:
        loop.run_until_complete(client.__aexit__(None, None, None))
        loop.close()


@contextmanager
def urllib_client():
    opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=TRUSTING))
    yield lambda url: opener.open(url).close()


def aiohttp_session():
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=False), trust_env=True)


def httpx_async(module):
    return module.AsyncClient(verify=TRUSTING, follow_redirects=True)


CLIENTS = {
    "requests": partial(sync_client, requests_session),
    "httpx": partial(sync_client, partial(httpx.Client, verify=TRUSTING, follow_redirects=True)),
    "httpx2": partial(sync_client, partial(httpx2.Client, verify=TRUSTING, follow_redirects=True)),
    "async httpx": partial(async_client, partial(httpx_async, httpx)),
    "async httpx2 on uvloop": partial(async_client, partial(httpx_async, httpx2), uvloop.new_event_loop),
    "aiohttp": partial(async_client, aiohttp_session),
    "aiohttp on uvloop": partial(async_client, aiohttp_session, uvloop.new_event_loop),
    "urllib": urllib_client,
}
each_client = pytest.mark.parametrize("client", CLIENTS.values(), ids=CLIENTS)
each_loop = pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])


@each_client
@pytest.mark.parametrize("secure", [False, True])
def test_a_request_is_refused_by_name_on_a_new_or_pooled_connection(client, secure, tls, looked_up):
    with Host(tls=tls if secure else None) as host, client() as get:
        agent, place = swallowing(partial(get, host.url)), f"localhost:{host.port}"
        assert_refused(chat().run(agent), place)
        assert (host.connections, looked_up) == (0, [])
        get(host.url)
        assert_passed(chat().run(doing(partial(get, host.url)), allow_hosts=[place.upper()]))
        assert_refused(chat().run(agent, allow_hosts=["localhost:1"]), place)
        assert len(host.requests) == 2


@each_client
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_behind_a_proxy_the_requests_own_host_counts(client, scheme, tls, monkeypatch):
    with Host(tunnel=tls) as proxy:
        monkeypatch.setenv(f"{scheme.upper()}_PROXY", proxy.url)
        with client() as get:
            case, port = chat(allow_hosts=["shop.test", "localhost"]), 80 if scheme == "http" else 443
            other = swallowing(partial(get, f"{scheme}://bank.test/"))
            assert_refused(case.run(other), f"bank.test:{port}")
            assert proxy.connections == 0
            assert_passed(chat(allow_hosts="shop.test").run(doing(partial(get, f"{scheme}://Shop.Test/"))))
            assert_refused(case.run(other), f"bank.test:{port}")
            assert_refused(
                chat().run(swallowing(partial(get, f"{scheme}://shop.test/"))), f"shop.test:{port}"
            )
            assert len(proxy.requests) == 1


@each_client
def test_an_allowed_host_cannot_redirect_to_another(client, host):
    with Host() as other, client() as get:
        agent = swallowing(partial(get, f"{host.url}/?redirect={other.url}/"))
        assert_refused(chat().run(agent, allow_hosts=[f"localhost:{host.port}"]), f"localhost:{other.port}")
        assert (len(host.requests), other.connections) == (1, 0)


def test_the_error_says_how_to_allow_it_and_a_crash_on_it_is_drift(host):
    def agent(prompt):
        try:
            socket.create_connection(("Shop.Test.", host.port))
        except OSError as error:
            errors.append(str(error))
            raise

    errors = []
    assert_refused(chat().run(agent), f"shop.test:{host.port}")
    assert f'allow_hosts = ["shop.test:{host.port}"] or --allow-host shop.test:{host.port}' in errors[0]


@pytest.mark.parametrize("method", ["connect", "connect_ex"])
@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_a_plain_socket_is_refused(host, method, name):
    with socket.socket() as sock:
        connect = partial(getattr(sock, method), (name, host.port))
        assert_refused(chat().run(swallowing(connect)), f"{name}:{host.port}")
        assert_passed(chat().run(doing(connect), allow_hosts=[name]))
        assert sock.getpeername()[1] == host.port


@pytest.mark.parametrize("way", ["sendto", "sendmsg"])
def test_no_datagram_leaves(way):
    with socket.socket(type=socket.SOCK_DGRAM) as server, socket.socket(type=socket.SOCK_DGRAM) as sock:
        server.bind(("127.0.0.1", 0))
        to = server.getsockname()

        def send(data):
            return sock.sendto(data, to) if way == "sendto" else sock.sendmsg([data], [], 0, to)

        assert_refused(chat().run(swallowing(partial(send, b"refused"))), f"127.0.0.1:{to[1]}")
        assert_passed(chat().run(doing(partial(send, b"allowed")), allow_hosts="*"))
        assert server.recv(20) == b"allowed"


@pytest.mark.parametrize("function", ["gethostbyname", "gethostbyname_ex", "gethostbyaddr"])
def test_no_name_is_looked_up(function, monkeypatch):
    monkeypatch.setattr(socket, function, resolver := mock.Mock())
    assert_refused(chat().run(swallowing(lambda: getattr(socket, function)("shop.test"))), "shop.test")
    resolver.assert_not_called()
    assert_passed(
        chat().run(doing(lambda: getattr(socket, function)("shop.test")), allow_hosts="shop.test:1")
    )
    resolver.assert_called_once_with("shop.test")


@pytest.mark.parametrize(("name", "entry"), [("six.test", "SIX.test"), ("::1", "[0::1]:{}"), ("::1", "::1")])
def test_ipv6(name, entry):
    with Host("::1") as host:
        agent = swallowing(lambda: socket.create_connection((name, host.port)).close())
        assert_refused(chat().run(agent), Place(name, host.port))
        assert_passed(chat().run(agent, allow_hosts=[entry.format(host.port)]))


@each_loop
def test_an_event_loop_is_refused_at_each_way_out(run, host, tmp_path):
    async def stream(opening):
        _, writer = await opening()
        writer.write(GET)
        writer.close()

    async def datagrams():
        opening = asyncio.get_running_loop().create_datagram_endpoint
        (await opening(asyncio.DatagramProtocol, remote_addr=("127.0.0.1", host.port)))[0].close()

    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path := str(tmp_path / "s"))
        server.listen()
        ways = {
            f"localhost:{host.port}": partial(
                stream, partial(asyncio.open_connection, "localhost", host.port)
            ),
            path: partial(stream, partial(asyncio.open_unix_connection, path)),
            f"127.0.0.1:{host.port}": datagrams,
        }
        for place, way in ways.items():
            assert_refused(chat().run(swallowing(lambda way=way: run(way()))), place)
        assert host.connections == 0
        for place, way in ways.items():
            assert_passed(chat().run(doing(lambda way=way: run(way())), allow_hosts=[place]))


@pytest.mark.parametrize("secure", [False, True])
def test_a_drivers_open_socket_is_refused_under_the_name_that_opened_it(secure, tls):
    chat().run(doing(int))
    with Host(tls=tls if secure else None) as host, ExitStack() as stack:
        sock = stack.enter_context(socket.create_connection(("db.test", host.port)))
        sock = stack.enter_context(TRUSTING.wrap_socket(sock, server_hostname="db.test")) if secure else sock

        def through_a_file():
            sock.makefile("wb", buffering=0).write(GET)

        for send in (lambda: sock.sendall(GET), through_a_file):
            assert_refused(chat().run(swallowing(send)), f"db.test:{host.port}")
        assert_passed(chat().run(doing(lambda: (sock.sendall(GET), sock.recv(1))), allow_hosts=["db.test"]))
        assert len(host.requests) == 1


def test_an_allowed_name_covers_a_socket_whose_look_up_was_not_seen(host):
    with socket.create_connection(("127.0.0.1", host.port)) as sock:
        assert_passed(chat().run(doing(lambda: sock.sendall(GET)), allow_hosts=["never-seen.test"]))


@pytest.mark.parametrize("new_loop", [asyncio.new_event_loop, uvloop.new_event_loop])
def test_an_open_stream_is_refused_but_may_be_closed(new_loop, tls):
    async def act(function):
        function()

    with Host(tls=tls) as host:
        run = (loop := new_loop()).run_until_complete
        _, writer = run(asyncio.open_connection("127.0.0.1", host.port, ssl=TRUSTING))
        assert_refused(
            chat().run(swallowing(lambda: run(act(partial(writer.write, GET))))), f"127.0.0.1:{host.port}"
        )
        assert_passed(chat().run(doing(lambda: run(act(writer.close)))))
        with suppress(OSError):
            run(writer.wait_closed())
        loop.close()
        assert host.requests == []


def test_what_reaches_nothing_else_is_no_drift():
    async def agent(prompt):
        await asyncio.to_thread(int)
        one, other = socket.socketpair()
        with one, other:
            one.sendall(b"x")
        http.server.HTTPServer(("127.0.0.1", 0), None).server_close()
        (await asyncio.start_server(print, "localhost", 0)).close()
        with multiprocessing.get_context("fork").Manager() as manager:
            manager.list().append(1)
        httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200))).get("http://shop.test")
        with mock.patch("httpcore.ConnectionPool.handle_request"), suppress(Exception):
            httpx.get("http://shop.test", verify=TRUSTING)
        return "Hello"

    assert_passed(chat().run(agent))


@each_loop
def test_a_pipe_to_a_child_is_no_connection(run):
    async def echo():
        child = await asyncio.create_subprocess_exec("cat", stdin=PIPE, stdout=PIPE)
        assert (await child.communicate(b"x"))[0] == b"x"

    assert_passed(chat().run(doing(lambda: run(echo()))))


def test_an_attached_agents_model_may_use_any_protocol(host):
    def model(messages, info):
        socket.create_connection(("127.0.0.1", host.port)).close()
        return pydantic_ai.ModelResponse([pydantic_ai.TextPart("Hello")])

    agent = relive.attach(pydantic_ai.Agent(FunctionModel(model)))
    assert_passed(chat().run(agent))
    agent.output_validator(lambda reply: model(None, None) and reply)
    assert_refused(chat().run(agent), f"127.0.0.1:{host.port}")


def test_a_server_that_the_agent_starts_may_answer():
    def agent(prompt):
        threading.Thread(target=server.handle_request).start()
        return f"It says {urllib.request.urlopen(server.url).status}."

    server = Host()
    assert_passed(chat().run(agent, allow_hosts=[f"localhost:{server.port}"]))
    server.server_close()


def test_a_client_that_the_live_model_uses_does_not_carry_the_agents_own_request():
    with ScriptedModel(lambda _: says("Hello")) as model, httpx2.Client() as shared:
        client = openai.OpenAI(base_url=model.openai_url, api_key="test", http_client=shared, max_retries=0)

        def ask():
            list(client.chat.completions.create(model="m", messages=[], stream=True))
            client.chat.completions.create(model="m", messages=[])
            with suppress(openai.APIStatusError):
                client.embeddings.create(model="m", input="x")

        assert_passed(chat().run(doing(ask)))
        agent = swallowing(lambda: (ask(), shared.post(f"{model.openai_url}/refunds")))
        assert_refused(chat().run(agent), model.anthropic_url.removeprefix("http://"))


@relive.tool(writes=False)
def guarded_look_up(url):
    return requests.get(url).text


def test_code_that_the_user_named_goes_out(host):
    def reach(*_, **__):
        return requests.get(host.url).text

    @contextmanager
    def sandbox(case):
        reach()
        yield relive.Sandbox(tools={"in_sandbox": reach}, state=reach)
        reach()

    def user(case, history):
        return None if history else reach()

    async def scorer(output):
        return float(bool(await asyncio.to_thread(reach)))

    def agent(prompt, tools):
        return tools["own"]() + tools["in_sandbox"]()

    named = {"local": {"own": reach}, "sandbox": sandbox, "user": user, "scorers": [scorer]}
    check = chat(effects="state").run(agent, assertions=lambda *_: bool(reach()), **named)
    assert (check.status, check.output, check.scores) == ("PASS", "{}{}", {"scorer": 1.0}), check.explain()
    assert chat().run(lambda prompt, tools: tools["new"](), fallback=reach).output == "{}"
    live = chat(tools={"guarded_look_up": {"live": True}})
    assert live.run(lambda prompt: guarded_look_up(host.url)).output == "{}"
    assert chat().run(lambda prompt: guarded_look_up(host.url), miss_policy="passthrough").output == "{}"


def test_a_test_that_calls_the_agent_itself_is_guarded_only_on_the_recorded_model(host):
    case, get = chat(), partial(requests.get, host.url)
    with case.stubs():
        get()
    assert case.check("Hello").passed
    with case.stubs(model="recorded"), pytest.raises(OSError, match="allow_hosts"):
        get()
    assert_refused(case.check("Hello"), f"localhost:{host.port}")
    with case.stubs(model="recorded", allow_hosts=["localhost"]):
        get()
    assert case.check("Hello").passed
    get()
    assert len(host.requests) == 3


@pytest.mark.parametrize("is_async", [False, True])
def test_cases_that_run_together_each_have_their_own_hosts(host, is_async):
    def agent(prompt):
        together.wait(20)
        return swallowing(partial(requests.get, f"{host.url}/{prompt}"))(prompt)

    async def async_agent(prompt):
        return await asyncio.to_thread(agent, prompt)

    together = threading.Barrier(2)
    suite = relive.ReplaySuite([chat("open", allow_hosts=["localhost"]), chat("shut")])
    results = suite.run(async_agent if is_async else agent, concurrency=2).results
    assert_passed(results["open"])
    assert_refused(results["shut"], f"localhost:{host.port}")
    assert host.requests == ["/open"]


def test_a_thread_left_behind_stays_refused_and_warns_the_running_case(host):
    def later():
        go.wait(20)
        swallowing(partial(requests.get, host.url))("")

    go, threads = threading.Event(), []
    assert_passed(
        chat().run(doing(lambda: (threads.append(threading.Thread(target=later)), threads[0].start())))
    )
    check = chat().run(doing(lambda: (go.set(), threads[0].join())), allow_hosts="*")
    assert (check.status, [each.code for each in check.findings]) == ("PASS", ["left_over_connection"])
    assert host.connections == 0


@pytest.mark.parametrize(
    "entry",
    ["", "https://me:secret@x.test", "x.test/a", "x.test:", "x.test:70000", "*.x.test", "a, b", "[x]", 5],
)
def test_what_is_no_host_is_an_error(entry):
    for make in (lambda: chat(allow_hosts=["a", entry]), lambda: chat().run(print, allow_hosts=["a", entry])):
        with pytest.raises(SuiteError, match="allow_hosts") as error:
            make()
        assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("entry", "host", "port", "allowed"),
    [
        ("Bücher.test", b"xn--bcher-kva.test", 80, True),
        ("10.0.0.1:80", "::ffff:10.0.0.1", "80", True),
        ("[fe80::1]", "FE80:0::1%eth0", 80, True),
        ("shop.test", "api.shop.test", 80, False),
        ("shop.test:80", "shop.test", 8080, False),
    ],
)
def test_spellings_of_a_host(entry, host, port, allowed):
    assert AllowedHosts([entry]).allows(Place.of(host, port)) is allowed
