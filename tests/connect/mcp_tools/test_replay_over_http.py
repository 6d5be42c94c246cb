import asyncio
import http.client
import json
from types import SimpleNamespace

import httpx
import pytest
from mcp import Client

from relive.data.limits import MAX_REQUEST_BYTES
from tests.connect.mcp_tools.talking import call, request, run, shop_fixture, started


@pytest.fixture
def served(tmp_path):
    path, verdict = shop_fixture(tmp_path), tmp_path / "v.json"

    def statuses():
        return {name: each["status"] for name, each in json.loads(verdict.read_text())["results"].items()}

    def stop():
        process.terminate()
        return process.wait(60)

    with started("replay", path, "--port", 0, "--json", verdict) as process, httpx.Client(timeout=60) as web:
        url = process.stdout.readline().split()[-1].decode()
        yield SimpleNamespace(url=url, path=path, process=process, web=web, statuses=statuses, stop=stop)


async def refund(client, amount):
    status = (await client.call_tool("get_order", {"order_id": "1042"})).structured_content["status"]
    await client.call_tool("refund", {"order_id": "1042", "amount": amount})
    return status


def test_each_client_has_a_fresh_world_and_a_verdict_when_it_leaves(served):
    async def two_clients():
        async with Client(served.url) as outer:
            async with Client(served.url, mode="legacy") as inner:
                assert await refund(inner, 40) == "paid"
            assert served.statuses() == {"shop": "PASS"}
            assert await refund(outer, 4000) == "paid"

    asyncio.run(two_clients())
    assert served.statuses() == {"shop": "PASS", "shop (2)": "FAIL"}
    assert served.stop() == 1


def test_stateless_clients_have_a_world_for_each_url(served):
    async def visit(path, mode):
        async with Client(served.url + path, mode=mode) as client:
            assert (client.protocol_version, await refund(client, 40)) == ("2026-07-28", "paid")

    asyncio.run(visit("/one", "auto"))
    served.web.delete(served.url + "/one")
    assert served.statuses() == {"shop": "PASS"}
    asyncio.run(visit("/one", "auto"))
    asyncio.run(visit("", "2026-07-28"))
    assert served.stop() == 0
    assert list(served.statuses().values()) == ["PASS"] * 3


def test_closing_the_event_stream_gives_a_verdict_that_later_calls_can_change(served):
    web, url = served.web, served.url
    web.headers["Mcp-Session-Id"] = web.post(url, json=request(0, "initialize")).headers["Mcp-Session-Id"]
    with web.stream("GET", url) as stream:
        assert stream.headers["Content-Type"] == "text/event-stream"
    assert served.process.stderr.readline().startswith(b"FAIL")
    web.post(url, json=call(1, "refund", order_id="1042", amount=40))
    web.delete(url)
    assert served.statuses() == {"shop": "PASS"}
    assert web.post(url, json=request(2, "ping")).status_code == 404


def test_requests_that_are_refused(served):
    web, url, ping = served.web, served.url, request(1, "ping")
    for headers in ({"Origin": "http://localhost.shop.test"}, {"Origin": "null"}, {"Host": "shop.test"}):
        assert web.post(url, json=ping, headers=headers).status_code == 403
    assert web.post(url, json=ping, headers={"Origin": "http://localhost:5173"}).status_code == 200
    assert web.post(url, content=iter([json.dumps(ping).encode()])).json()["result"] == {}
    assert web.post(url, content=b"{").json()["error"]["code"] == -32700
    assert web.post(url + "x", json=ping).status_code == 404
    assert web.get(url).status_code == 405
    port = httpx.URL(url).port
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("POST", "/mcp", headers={"Content-Length": str(MAX_REQUEST_BYTES + 1)})
    with connection.getresponse() as response:
        assert response.status == 413
    second = run("replay", served.path, "--port", port)
    assert second.returncode == 2
    assert b"choose another with --port" in second.stderr


def test_an_unknown_method_is_a_404_only_in_the_stateless_revision(served):
    def status(version):
        params = {"_meta": {"io.modelcontextprotocol/protocolVersion": version}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tasks/list", "params": params}
        reply = served.web.post(served.url + "/one", json=message)
        return reply.status_code, reply.json()["error"]["code"]

    assert status("2026-07-28") == (404, -32601)
    assert status("2025-06-18") == (200, -32601)


def test_a_folder_serves_each_case_at_its_own_url_and_waits_for_them_all(tmp_path):
    folder, verdict = tmp_path / "suite", tmp_path / "v.json"
    folder.mkdir()
    fixture = shop_fixture(tmp_path).read_bytes()
    for name in ("first", "second", "third"):
        (folder / f"{name}.recording.json").write_bytes(fixture)
        (folder / f"{name}.case.toml").write_text(f'name = "{name} refund"\neffects = "same"')

    async def visit(url, amount):
        async with Client(url, mode="legacy") as client:
            await refund(client, amount)

    with started("replay", folder, "--port", 0, "--json", verdict) as process:
        url = process.stdout.readline().split()[-1].decode()
        asyncio.run(visit(url.replace("CASE", "first"), 40))
        assert not json.loads(verdict.read_text())["ok"]
        asyncio.run(visit(url.replace("CASE", "second%20refund"), 4000))
        assert httpx.post(url, json=request(1, "initialize")).status_code == 404
        process.terminate()
        assert process.wait(60) == 130
        assert b"no client came for 1 case, such as third refund" in process.stderr.read()
    statuses = {name: each["status"] for name, each in json.loads(verdict.read_text())["results"].items()}
    assert statuses == {"first refund": "PASS", "second refund": "FAIL"}
    assert "serve them all with --port" in run("replay", folder).stderr.decode()
