"""Released routes keep their query parameters and the fields of their replies, as OpenAPI describes them."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from jsonschema import Draft202012Validator

from tests.support.otlp_requests import ok, span
from tests.support.server import Server
from tests.surface.pinned import assert_is_pinned

DATABASE = Path(__file__).parents[1] / "data" / "v1" / "database.sql"
# What is under these keys is the user's own data.
FREE_FORM = {
    "input",
    "output",
    "expectedOutput",
    "modelParameters",
    "usageDetails",
    "costDetails",
    "metadata",
}


class OpenApi:
    """Holds real replies to the document. A field that it does not list is a fault here."""

    def __init__(self, api):
        document = ok(api.get("/openapi.json"))
        self.components = document["components"]
        for name, schema in self.components["schemas"].items():
            schema["additionalProperties"] = name == "Fixture"
        self.routes = {
            f"{method.upper()} {path.removeprefix('/api/public')}": operation["responses"]
            for path, methods in document["paths"].items()
            for method, operation in methods.items()
            if path.startswith("/api/public")
        }
        self.unchecked = set(self.routes)

    def check(self, route, response):
        self.unchecked.discard(route)
        described = self.routes[route][str(response.status_code)]
        if response.content:
            schema = described["content"]["application/json"]["schema"]
            Draft202012Validator(schema | {"components": self.components}).validate(response.json())
        return response


def fields(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in FREE_FORM:
                yield from fields(item, f"{path}.{key}")


def replies(api):
    """Each released route with what it answers, on the database of version 1."""

    def ask(route, *values, body=None, **query):
        method, path = route.split()
        for value in values:
            path = path.replace(path[path.index("{") : path.index("}") + 1], value, 1)
        response = api.request(method, path, json=body, params=query)
        document.check(route, response)
        answered.append((route, reply := None if response.status_code == 204 else ok(response)))
        return reply

    answered, document = [], OpenApi(api)
    for path in ("/health", "/projects", "/sessions", "/v2/datasets", "/scores", "/v2/scores", "/v3/scores"):
        ask(f"GET {path}")
    trace = ask("GET /sessions/{id}", "traced")["traces"][0]["id"]
    ask("GET /traces")
    ask("GET /traces/{id}", trace)
    ask("GET /v2/observations", fields="core,basic,io,metadata,model,usage")
    recording = ok(document.check("GET /sessions/{id}/recording", api.get("/sessions/uploaded/recording")))
    ask("PUT /sessions/{id}/recording", "copy", body=recording | {"sessionId": "copy"})
    ask("POST /otel/v1/traces", body={"resourceSpans": [{"scopeSpans": [{"spans": [span(9, 1)]}]}]})
    dataset = ask("GET /v2/datasets/{name}", "refunds")["id"]
    ask("POST /v2/datasets", body={"name": "other"})
    item = ask("POST /dataset-items", body={"datasetName": "refunds", "input": "Hi"})["id"]
    ask("GET /dataset-items", datasetName="refunds")
    ask("GET /dataset-items/{id}", item)
    ask("GET /task-sets")
    ask("GET /task-sets/{id}/tasks", dataset)
    made = ask("POST /task-sets", body={"name": "other"})["datasetId"]
    task = ask("POST /task-sets/{id}/tasks", made, body={"name": "greeting", "prompt": "Hi"})["id"]
    ask("POST /task-sets/{id}/tasks/{task}", made, task, body={"prompt": "Hello"})
    ask("POST /dataset-changes", body={"id": "1", "name": "third", "version": 0, "items": [{"version": 0}]})
    start = {"id": "1", "runName": "nightly", "datasetId": dataset, "datasetItemIds": [item]}
    ask("POST /run-starts", body=start)
    ask("POST /dataset-run-items", body={"runName": "nightly", "datasetItemId": item, "traceId": trace})
    ask("GET /dataset-run-items", datasetId=dataset, runName="nightly")
    ask("GET /datasets/{name}/runs", "refunds")
    ask("GET /datasets/{name}/runs/{run}", "refunds", "nightly")
    ask("GET /experiments")
    ask("GET /experiment-items")
    score = {"id": "s", "name": "quality", "value": 1, "traceId": trace}
    ask("POST /scores", body=score)
    ask("POST /scores", body=[score])
    ask("POST /ingestion", body={"batch": [{"id": "e", "type": "score-create", "body": score}]})
    ask("GET /v2/scores/{id}", "s")
    ask("DELETE /scores/{id}", "s")
    ask("DELETE /datasets/{name}/runs/{run}", "refunds", "nightly")
    ask("DELETE /dataset-items/{id}", item)
    ask("DELETE /v2/datasets/{name}", "other")
    ask("DELETE /sessions/{id}", "copy")
    ask("POST /otel/v1/logs", body={"resourceLogs": [{"scopeLogs": [{"logRecords": [{}]}]}]})
    ask("POST /otel/v1/metrics", body={})
    document.check("POST /scores", api.post("/scores", json=[{}]))
    document.check("POST /otel/v1/traces", api.post("/otel/v1/traces", content=b"?"))
    document.check("GET /traces/{id}", api.get("/traces/absent"))
    document.check("GET /openapi.json", api.get("/openapi.json"))
    assert document.unchecked == set()
    return answered


def http_surface(folder):
    server = Server(folder)
    server.data.mkdir()
    with closing(sqlite3.connect(server.data / "relive.db")) as file:
        file.executescript(DATABASE.read_text(encoding="utf-8"))
    with server:
        for path, methods in json.loads(server.api.get("/openapi.json").content)["paths"].items():
            for method, operation in methods.items():
                yield (route := f"{method.upper()} {path}")
                queries = (each for each in operation.get("parameters", ()) if each["in"] == "query")
                yield from (f"{route} ?{each['name']}" for each in queries)
        for route, reply in replies(server.api):
            yield from (f"{route} -> {field}" for field in fields(reply))


def test_routes_queries_and_reply_fields(tmp_path):
    assert_is_pinned(http_surface(tmp_path), "http.txt")
