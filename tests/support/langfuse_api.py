"""`GET /api/public/v2/observations` on loopback, as Langfuse's API definition describes it."""

import base64
import json
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

PUBLIC_KEY, SECRET_KEY = "pk-lf-mock", "sk-lf-mock"
GROUPS = {
    "core": ("id", "traceId", "startTime", "endTime", "projectId", "parentObservationId", "type"),
    "basic": ("name", "level", "statusMessage", "environment", "userId", "sessionId", "isRootObservation"),
    "io": ("input", "output"),
    "metadata": ("metadata",),
    "model": ("model", "modelParameters"),
    "usage": ("usageDetails",),
    "prompt": ("promptName",),
    "trace_context": ("tags", "traceName"),
}
PARAMETERS = {"fields", "expandMetadata", "limit", "cursor", "sessionId", "traceId", "filter"}
PARAMETERS |= {"fromStartTime", "toStartTime"}
PAGE_SIZE = 2
"""A page may hold fewer rows than its limit."""


class MockLangfuse(ThreadingHTTPServer):
    """`intercept` sees each query first, and may give a status, headers and a body in its place."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.rows, self.intercept = [], lambda query: None

    def page(self, query):
        assert query.keys() <= PARAMETERS and int(query["limit"]) <= 1000
        rows = sorted((row for row in self.rows if matches(row, query)), key=lambda row: row["startTime"])[
            ::-1
        ]
        if "cursor" not in query:
            return {"data": [], "meta": {"cursor": "0", "comment": "Continue until the cursor is absent."}}
        start = int(query["cursor"])
        meta = {"cursor": str(start + PAGE_SIZE)} if start + PAGE_SIZE < len(rows) else {}
        return {"data": [selected(row, query) for row in rows[start : start + PAGE_SIZE]], "meta": meta}


def matches(row, query):
    start = datetime.fromisoformat(row["startTime"])
    tests = [row[key] == query[key] for key in ("sessionId", "traceId") if key in query]
    if "fromStartTime" in query:
        tests.append(start >= datetime.fromisoformat(query["fromStartTime"]))
    if "toStartTime" in query:
        tests.append(start < datetime.fromisoformat(query["toStartTime"]))
    for condition in json.loads(query.get("filter", "[]")):
        by_kind = {
            ("stringOptions", "traceId", "any of"): row["traceId"] in condition["value"],
            ("stringOptions", "environment", "any of"): row.get("environment") in condition["value"],
            ("arrayOptions", "traceTags", "all of"): set(row.get("tags", ())) >= set(condition["value"]),
        }
        tests.append(by_kind[condition["type"], condition["column"], condition["operator"]])
    return all(tests)


def selected(row, query):
    fields = {
        name: row.get(name) for group in ("core", *query["fields"].split(",")) for name in GROUPS[group]
    }
    if fields.get("metadata"):
        whole = query.get("expandMetadata", "").split(",")
        fields["metadata"] = {
            key: text if key in whole else text[:200] for key, text in row["metadata"].items()
        }
    return fields


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        token = base64.b64encode(f"{PUBLIC_KEY}:{SECRET_KEY}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {token}":
            status, headers, body = 401, {}, {"message": "Invalid credentials"}
        elif url.path != "/api/public/v2/observations":
            status, headers, body = 404, {}, {}
        else:
            status, headers, body = self.server.intercept(query) or (200, {}, self.server.page(query))
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(data)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
