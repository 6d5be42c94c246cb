import gzip
import http.client
import json
import re
import resource
from base64 import b64encode

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relive.data.recording import Observation, Turn
from relive.formats.recording import Recording
from relive.remote.connection import segment
from relive.server.app import OPERATIONS
from tests.support import link_bombs, strategies
from tests.support.otlp_requests import JSON, as_json, ids, ok, post, span, trace_id
from tests.support.server import ON_SQLITE, Server

MIB = 2**20


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """A server that dies if it takes more than 512 MiB, where the system can enforce that."""
    with Server(tmp_path_factory.mktemp("capped")) as server:
        if hasattr(resource, "prlimit"):
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (512 * MIB, 512 * MIB))
        yield server


@pytest.mark.parametrize("bomb", link_bombs.ALL)
def test_an_upload_whose_links_stand_for_too_much_is_refused(capped, bomb):
    reply = capped.api.put("/sessions/bomb/recording", json=bomb())
    assert (reply.status_code, "512 MiB" in reply.json()["message"]) == (413, True)
    assert capped.api.get("/sessions/bomb").status_code == 404


def test_a_gzip_bomb_is_refused(capped):
    api = capped.api
    bomb = gzip.compress(b" " * 16 * MIB, 1) * 64
    for path in ("/otel/v1/traces", "/scores"):
        reply = api.post(path, content=bomb, headers=JSON | {"Content-Encoding": "gzip"})
        assert (reply.status_code, "64 MiB" in reply.json()["message"]) == (413, True)


def test_a_request_past_the_limit_is_refused_before_it_is_sent(capped):
    connection = http.client.HTTPConnection("127.0.0.1", capped.port, timeout=60)
    key = b64encode(":".join(capped.keys).encode()).decode()
    connection.request(
        "POST", "/v1/traces", headers=JSON | {"Authorization": f"Basic {key}", "Content-Length": 64 * MIB + 1}
    )
    assert connection.getresponse().status == 413
    connection.close()
    assert capped.api.post("/scores", content=(b" " * MIB for _ in range(65))).status_code == 413


def test_a_value_past_the_limit_is_refused_and_its_neighbours_kept(capped):
    api = capped.api
    huge = "x" * (32 * MIB + 1)
    partial = ok(post(api, span(1, 1), span(2, 1, output=huge)))["partialSuccess"]
    assert "32 MiB" in partial["errorMessage"]
    assert ids(api, "/traces") == [trace_id(1)]
    reply = api.post("/v2/datasets", json={"name": "set", "metadata": {"v": "é" * (16 * MIB + 1)}})
    assert (reply.status_code, "32 MiB" in reply.json()["message"]) == (413, True)


def test_refused_requests_leave_no_memory_behind(capped):
    huge = "x" * (32 * MIB + 1)
    bodies = {"/otel/v1/traces": as_json(span(1, 1, output=huge)), "/scores": f'{{"value": "{huge}"}}'}
    for path, body in [*bodies.items()] * 6:
        assert capped.api.post(path, content=body, headers=JSON).status_code == 413


def test_an_integer_too_long_to_read_is_refused_with_its_cure(api):
    reply = api.post("/v2/datasets", content=f'{{"name": "set", "metadata": {"9" * 5000}}}')
    assert (reply.status_code, "$int" in reply.json()["message"]) == (400, True)


@pytest.mark.parametrize("name", ["a//b/", "ü ?#%2F&+", "nul\0", "lone\ud800"])
def test_any_id_can_be_spelled_in_a_path_and_a_query(api, name):
    ok(post(api, span(1, 1, session=name)))
    assert ok(api.get(f"/traces?sessionId={segment(name)}"))["data"][0]["id"] == trace_id(1)
    ok(api.delete(f"/sessions/{segment(name)}"))


def test_nesting_is_kept_up_to_the_limit_and_refused_past_it(api):
    def attempts(value):
        turn = {"id": "t", "observations": [{"id": "c", "type": "TOOL", "output": value}]}
        return [
            post(api, span(1, 1, session="s", type="tool", output=value)),
            api.put("/sessions/u/recording", json={"formatVersion": 1, "sessionId": "u", "turns": [turn]}),
            api.post("/v2/datasets", json={"name": "set", "metadata": value}),
        ]

    assert [reply.status_code for reply in attempts(nested(200))] == [200] * 3
    spans, _, settings = attempts(nested(201))
    assert (spans.status_code, settings.status_code) == (413, 413)
    for reply in (*attempts(nested(210)), api.post("/scores", content=b"[" * 100_000)):
        assert (reply.status_code, "200 deep" in reply.json()["message"]) == (413, True)
    attempts(nested(200))
    for session in ("s", "u"):
        assert ok(api.get(f"/sessions/{session}"))["traces"][0]["observations"][0]["output"] == nested(200)
        ok(api.get(f"/sessions/{session}/recording"))


def places(value, path=()):
    yield path
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield from places(child, (*path, key))


def replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


CHAT = [{"role": "user", "content": "Hi"}]
STEP = Observation(
    "g", "GENERATION", "chat", input=CHAT, output=CHAT[0], usage={"input": 1}, start_time="2025-01-01"
)
SCORE = {
    "id": "a",
    "name": "n",
    "value": 1,
    "traceId": "t",
    "comment": "c",
    "timestamp": "2025-01-01",
    "metadata": {},
}
ITEM = {
    "datasetName": "set",
    "id": "i",
    "input": 1,
    "metadata": {"sourceTraceId": "t", "name": "n", "also": ["s"]},
}
TURN = Turn("t", "n", "Hi", start_time="2025-01-01", tags=["a"], observations=[STEP])
BODIES = {
    "/otel/v1/traces": json.loads(as_json(span(1, 1, session="s", type="generation", input=CHAT))),
    "/sessions/u/recording": Recording("u", "prod", traces=[TURN]).to_dict(),
    "/v2/datasets": {"name": "set", "description": "d", "metadata": {"tools": {"t": {}}}, "inputSchema": {}},
    "/dataset-items": ITEM,
    "/dataset-run-items": {
        "runName": "r",
        "datasetItemId": "i",
        "traceId": "t",
        "metadata": {"status": "PASS"},
    },
    "/scores": [SCORE],
    "/ingestion": {"batch": [{"id": "e", "type": "score-create", "body": SCORE}]},
}
ODD = strategies.nested(strategies.json_scalars) | st.sampled_from(
    [10**30, -1, "x" * 3000, {"$bytes": "AA=="}]
)


def test_no_damaged_body_gives_a_500_or_spoils_a_later_read(api):
    set_id = ok(api.post("/v2/datasets", json={"name": "set"}))["id"]
    ok(api.post("/dataset-items", json=ITEM))

    @settings(max_examples=60)
    @given(st.sampled_from([(path, place) for path, body in BODIES.items() for place in places(body)]), ODD)
    def check(target, odd):
        path, place = target
        body = json.dumps(replaced(BODIES[path], place, odd))
        reply = api.request("PUT" if "recording" in path else "POST", path, content=body, headers=JSON)
        assert reply.status_code < 500
        if reply.is_success:
            for read in (
                "/sessions/s/recording",
                "/sessions/u",
                "/v2/observations",
                f"/task-sets/{set_id}/tasks",
            ):
                assert api.get(read).status_code in (200, 404)

    check()
    for operation in OPERATIONS:
        if operation.method == "GET" and "{" not in operation.path:
            ok(api.get(operation.path))


@pytest.mark.parametrize("odd", ["%00", "%ff", "%ED%A0%80", "x" * 3000, "9" * 30])
def test_no_odd_path_or_query_gives_a_500(api, odd):
    for operation in OPERATIONS:
        if operation.method in ("GET", "DELETE"):
            names = operation.query.__struct_encode_fields__ if operation.query else ()
            texts = [name for name in names if not re.search("page|limit|cursor|Time|errors|IO", name)]
            for query in ([f"{name}={odd}" for name in some] for some in (names, texts)):
                path = re.sub(r"\{.*?\}", odd, operation.path)
                assert api.request(operation.method, f"{path}?{'&'.join(query)}").status_code < 500


@ON_SQLITE
def test_the_openapi_document_describes_every_route_and_fits_real_bodies(api):
    document = ok(api.get("/openapi.json"))
    assert sum(map(len, document["paths"].values())) == len(OPERATIONS) + 1
    assert all(method["summary"] for path in document["paths"].values() for method in path.values())
    schema = document["paths"]["/api/public/dataset-items"]["post"]["requestBody"]["content"][
        "application/json"
    ]
    validator = jsonschema.Draft202012Validator(schema["schema"] | {"components": document["components"]})
    assert validator.is_valid(ITEM)
    assert not validator.is_valid({"id": "i"})
