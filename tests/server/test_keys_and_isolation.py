import re

import pytest
from click.testing import CliRunner

from relive.cli import keys
from relive.data.recording import Turn
from relive.formats.recording import Recording
from relive.server.app import OPERATIONS
from tests.support.commands import relive
from tests.support.otlp_requests import ids, ok, send, span, trace_id
from tests.support.server import ON_SQLITE, Project, Server

MINE = trace_id(1)


def fill(api, word):
    """One of everything, all with one id, and with `word` in their content. Returns the set's id."""
    send(api, span(1, 1, session=MINE, input=word))
    set_id = ok(api.post("/v2/datasets", json={"name": MINE, "description": word}))["id"]
    ok(
        api.post(
            "/dataset-items", json={"datasetName": MINE, "id": MINE, "input": word, "sourceTraceId": MINE}
        )
    )
    ok(api.post("/dataset-run-items", json={"runName": MINE, "datasetItemId": MINE, "metadata": {"w": word}}))
    ok(api.post("/scores", json={"id": MINE, "name": word, "value": 1, "traceId": MINE}))
    return set_id


def ask(project, operation, set_id=MINE, **options):
    path = re.sub(r"\{.*?\}", set_id if "task-sets" in operation.path else MINE, operation.path)
    return project.api.request(operation.method, project.url + operation.prefix + path, **options)


def everything(project, set_id):
    return [ok(ask(project, operation, set_id)) for operation in OPERATIONS if operation.method == "GET"]


def test_every_route_but_health_needs_a_good_key(server, project):
    wrong = [
        None,
        (project.keys[0], "wrong"),
        ("unknown", project.keys[1]),
        (project.keys[0], server.keys[1]),
    ]
    for operation in OPERATIONS:
        for auth in wrong:
            assert ask(project, operation, auth=auth).status_code == 401, operation
    for header in (b"Basic", b"Basic !!!", b"Basic /w==", b"Basic AAA6AA==", b"Basic \xff", b"Bearer abc"):
        assert project.api.get("/sessions", auth=None, headers={"Authorization": header}).status_code == 401
    assert ok(project.api.get("/health", auth=None))["status"] == "OK"


def test_no_route_shows_or_changes_another_projects_data(server, project):
    set_id = fill(project.api, "confidential")
    before = everything(project, set_id)
    stranger = server.project()
    for operation in OPERATIONS:
        if operation.method in ("GET", "DELETE"):
            reply = ask(stranger, operation, set_id)
            assert reply.status_code == (404 if "{" in operation.path else 200), operation
            assert "{" in operation.path or MINE not in reply.text, operation
    for path in ("/traces", "/v2/observations", "/dataset-run-items", "/experiment-items", "/scores"):
        query = {"sessionId": MINE, "traceId": MINE, "datasetId": set_id}
        assert ok(stranger.api.get(path, params=query))["data"] == []
    assert stranger.api.post("/dataset-items", json={"datasetName": MINE}).status_code == 404
    assert (
        stranger.api.post("/dataset-run-items", json={"runName": "r", "datasetItemId": MINE}).status_code
        == 404
    )

    assert "confidential" not in str(everything(stranger, fill(stranger.api, "harmless")))
    ok(stranger.api.put(f"/sessions/{MINE}/recording", json=Recording(MINE, traces=[Turn("t")]).to_dict()))
    for operation in reversed(OPERATIONS):
        if operation.method == "DELETE":
            assert ask(stranger, operation).is_success, operation
    assert everything(project, set_id) == before


@ON_SQLITE
def test_keys_are_created_listed_and_revoked_under_a_running_server(server):
    made = relive("keys", "create", "--project", "shop", "--note", "for CI", *server.database_arguments)
    shop = Project(server.url, tuple(re.findall(r"_KEY=(\S+)", made.stdout)))
    assert [each["name"] for each in ok(shop.api.get("/projects"))["data"]] == ["shop"]
    assert relive("keys", "revoke", shop.keys[0], *server.database_arguments).returncode == 0
    assert shop.api.get("/projects").status_code == 401
    listed = relive("keys", "list", *server.database_arguments).stdout
    assert re.search(rf"{shop.keys[0]} +shop +[\d-]+ +revoked +for CI", listed)
    assert shop.keys[1] not in listed


def test_the_first_start_prints_its_pair_once_and_a_stop_is_clean(tmp_path):
    server = Server(tmp_path, keys=None).start()
    send(server.api, span(1, 1, session="s"))
    assert server.stop() == 0
    assert [file.name for file in server.data.iterdir()] == ["relive.db"]
    assert server.keys[1].encode() not in (server.data / "relive.db").read_bytes()
    assert '"POST /api/public/otel/v1/traces HTTP/1.1" 200' in server.output

    with Server(tmp_path, keys=("pk-other", "sk-other")) as again:
        assert "only a first start takes it" in again.output
        assert "_KEY=" not in again.output
        assert again.api.get("/sessions").status_code == 401
        assert ids(Project(again.url, server.keys).api, "/sessions") == ["s"]


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["serve", "--db", "mysql://db"], {}, "not a database URL"),
        (["serve", "--data", "broken"], {}, "not a database"),
        (["serve", "--port", "0"], {"RELIVE_PUBLIC_KEY": "pk"}, "set both or neither"),
        (["keys", "list"], {}, "no database here"),
    ],
)
def test_a_bad_start_is_one_line(tmp_path, arguments, env, cause):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "relive.db").write_text("This is some other file. " * 40)
    done = relive(*arguments, cwd=tmp_path, env=env)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert cause in done.stderr


@ON_SQLITE
def test_a_port_in_use_is_one_line_and_spends_no_key(server, tmp_path):
    done = relive("serve", "--port", server.port, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "choose another --port" in done.stderr


def test_a_key_is_made_in_a_new_database_only_if_its_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "no database here" in str(CliRunner().invoke(keys.command, ["create"]).exception)
    assert list(tmp_path.iterdir()) == []
    first, second = (CliRunner().invoke(keys.command, ["create", "--data", "named"]) for _ in range(2))
    assert "in a new one" in first.output and "in a new one" not in second.output
    assert "RELIVE_SECRET_KEY" in second.output
